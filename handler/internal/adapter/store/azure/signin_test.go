package azure_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func (a azurite) testSignIn(t *testing.T) {
	endpoints := "TableEndpoint=" + a.TableURL + ";BlobEndpoint=" + a.BlobURL
	defaultPorts := routes{http.DefaultClient, map[string]string{
		"127.0.0.1:10002": host(t, a.TableURL), "127.0.0.1:10000": host(t, a.BlobURL),
		host(t, a.TableURL): host(t, a.TableURL), host(t, a.BlobURL): host(t, a.BlobURL),
	}}
	for name, connection := range map[string]string{
		"development storage":       "UseDevelopmentStorage=true",
		"a shared access signature": endpoints + ";SharedAccessSignature=" + a.signature(t),
		"only a table endpoint": "AccountName=devstoreaccount1;AccountKey=" + a.Key.Reveal() +
			";TableEndpoint=http://127.0.0.1:10002/devstoreaccount1",
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := env{"": connection}.parse()
			require.NoError(t, err)
			assertWorks(t, open(t, settings, azure.Options{Transport: defaultPorts}))
		})
	}

	t.Run("a user-assigned managed identity", func(t *testing.T) {
		a.assertKeylessWorks(t, env{"__credential": "managedidentity", "__clientId": store.NewID()})
	})
	t.Run("the default chain", func(t *testing.T) { a.assertKeylessWorks(t, env{}) })

	t.Run("a wrong key is not taken for an empty store", func(t *testing.T) {
		settings := a.Settings
		settings.Key = secret.New(marker)
		s := open(t, settings, azure.Options{})
		_, err := s.Table.Get(t.Context(), "p", "k")
		assert.ErrorContains(t, err, "Storage Table Data Contributor")
		_, err = s.Blobs.Get(t.Context(), "b")
		assert.ErrorContains(t, err, "Storage Blob Data Contributor")
	})
}

// assertKeylessWorks has azidentity fetch a token as it does on Functions. A TLS proxy accepts only that token, and
// exchanges it for a signature that Azurite takes.
func (a azurite) assertKeylessWorks(t *testing.T, e env) {
	identity := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "https://storage.azure.com", strings.TrimRight(r.FormValue("resource"), "/"))
		assert.Equal(t, e["__clientId"], r.FormValue("client_id"))
		fmt.Fprintf(w, `{"access_token":"issued","token_type":"Bearer","expires_on":"%d"}`, time.Now().Unix()+3600)
	}))
	defer identity.Close()
	t.Setenv("IDENTITY_ENDPOINT", identity.URL)
	t.Setenv("IDENTITY_HEADER", "header")
	t.Setenv("IDENTITY_SERVER_THUMBPRINT", "")
	t.Setenv("AZURE_CLIENT_ID", "") // To azidentity empty is not unset. Setenv arranges to restore it.
	require.NoError(t, os.Unsetenv("AZURE_CLIENT_ID"))
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential") // The default chain must try nothing else.

	signature := a.signature(t)
	exchange := interceptor(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		assert.Equal(t, "Bearer issued", r.Header.Get("Authorization"))
		r.Header.Del("Authorization")
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+signature, "&")
		forward.ServeHTTP(w, r)
	})
	tables := httptest.NewTLSServer(exchange.before(t, a.TableURL))
	defer tables.Close()
	blobs := httptest.NewTLSServer(exchange.before(t, a.BlobURL))
	defer blobs.Close()

	// Azurite needs the account in the path, even that of each write inside a batch.
	e["__tableServiceUri"], e["__blobServiceUri"] = tables.URL+"/"+a.Account, blobs.URL+"/"+a.Account
	settings, err := e.parse()
	require.NoError(t, err)
	assertWorks(t, open(t, settings, azure.Options{Transport: routes{tables.Client(), map[string]string{
		host(t, tables.URL):   host(t, tables.URL),
		host(t, blobs.URL):    host(t, blobs.URL),
		host(t, identity.URL): host(t, identity.URL),
	}}}))
}

// signature returns an account SAS for both services. Each SDK signs only for its own.
func (a azurite) signature(t *testing.T) string {
	const version, rights, services, kinds = "2019-02-02", "rwdlacu", "bt", "sco"
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	key, err := base64.StdEncoding.DecodeString(a.Key.Reveal())
	require.NoError(t, err)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{a.Account, rights, services, kinds, "", expiry, "", "", version, ""}, "\n")))
	return url.Values{
		"sv": {version}, "sp": {rights}, "ss": {services}, "srt": {kinds}, "se": {expiry},
		"sig": {base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}.Encode()
}

func TestANetworkErrorDoesNotQuoteTheSignature(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(server.Close)
	settings := azure.Settings{TableURL: server.URL, BlobURL: server.URL, SAS: secret.New("sig=" + marker)}
	s := open(t, settings, azure.Options{})
	for name, call := range map[string]func() error{
		"table": func() error { return store.Save(t.Context(), s.Table, "p", "k", 0) },
		"blobs": func() error { return s.Blobs.Put(t.Context(), "b", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // Each waits through the retries.
			err := call()
			require.ErrorContains(t, err, server.URL)
			assert.NotContains(t, err.Error(), marker)
		})
	}
}
