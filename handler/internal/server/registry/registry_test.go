package registry_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/server/registry"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

func TestAMemberGetsApprovedAndDeprecatedVersionsOnly(t *testing.T) {
	f := newFixture(t, httptest.NewServer)
	f.stock()
	assert.Equal(t, []string{"1.2.0", "1.1.0"}, f.versions("member"))
	for _, version := range []string{"1.0.0", "1.3.0", "1.4.0"} {
		assert.Equal(t, http.StatusForbidden, f.get("member", "network/any/"+version+"/download").status, version)
	}
	for _, missing := range []string{"network/any/9.0.0/download", "network/any/%00/download", "nothing/any/versions"} {
		assert.Equal(t, http.StatusNotFound, f.get("member", missing).status, missing)
	}
	served, err := archive.Read(f.get("", f.link("1.1.0")).body)
	require.NoError(t, err)
	assert.Equal(t, "# 1.1.0", string(served["main.tf"].Data))

	for token, status := range map[string]int{
		"": http.StatusUnauthorized, "unknown": http.StatusUnauthorized,
		"roleless": http.StatusForbidden, "outsider": http.StatusNotFound,
	} {
		assert.Equal(t, status, f.get(token, "network/any/versions").status, token)
		assert.Equal(t, status, f.get(token, "network/any/1.2.0/download").status, token)
	}
}

func TestALinkEndsWithItsTimeOrWithARevocation(t *testing.T) {
	f := newFixture(t, httptest.NewServer)
	f.stock()
	lasting := f.link("1.2.0")
	revoked := f.link("1.1.0")
	f.revoke("1.1.0")
	assert.Equal(t, http.StatusForbidden, f.get("", revoked).status)
	f.clock.Advance(5*time.Minute - time.Second)
	assert.Equal(t, http.StatusOK, f.get("", lasting).status)
	f.clock.Advance(time.Second)
	assert.Equal(t, http.StatusForbidden, f.get("", lasting).status)
}

func TestAnAlteredLinkOpensNothingAndStoresNothing(t *testing.T) {
	f := newFixture(t, httptest.NewServer)
	f.stock()
	address, ticket, _ := strings.Cut(f.link("1.2.0"), "?ticket=")
	parts := strings.Split(ticket, ".")
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	require.NoError(t, err)
	altered := func(from, to string) string {
		changed := base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(claims), from, to, 1)))
		return strings.Replace(address, from, to, 1) + "?ticket=" + parts[0] + "." + changed + "." + parts[2]
	}
	require.Equal(t, http.StatusOK, f.get("", altered(acme, acme)).status)
	for _, link := range []string{
		address, altered("1.2.0", "1.4.0"), altered(acme, "stranger"), altered(acme, ""),
		strings.Replace(address, "1.2.0", "1.4.0", 1) + "?ticket=" + ticket,
	} {
		assert.Equal(t, http.StatusForbidden, f.get("", link).status, link)
	}
	assert.Equal(t, http.StatusUnauthorized, f.get(ticket, "network/any/versions").status, "a ticket is no token")
	rows, err := f.store.Table.List(t.Context(), catalog.Partition("stranger"), store.Range{})
	require.NoError(t, err)
	assert.Empty(t, rows)
}

func TestAMemberGetsTheModulesFilesAndNotItsWholeCommit(t *testing.T) {
	f := newFixture(t, httptest.NewServer)
	f.publishNested()
	link, _, _ := strings.Cut(f.link("1.0.0"), "//my modules")
	_, ticket, _ := strings.Cut(f.link("1.0.0"), "?")
	served, err := archive.Read(f.get("", link+"?"+ticket).body)
	require.NoError(t, err)
	assert.Equal(t, []string{"common/main.tf", "my modules/réseau/main.tf", "my modules/réseau/sub/main.tf"},
		served.Names())
}

func TestAnAddressHasAHostThatTheEnginesAccept(t *testing.T) {
	for serviceURL, host := range map[string]string{
		"https://Plangate.example.com:443/": "plangate.example.com", "http://127.0.0.1:8080": "127.0.0.1:8080",
		"http://localhost:8080": "plangate.internal", "http://[::1]:8080": "plangate.internal",
	} {
		assert.Equal(t, host+"/library/network/any", registry.Address(serviceURL, "network"))
	}
}
