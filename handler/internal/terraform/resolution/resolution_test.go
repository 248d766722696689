package resolution

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

func sample() Resolution {
	return Resolution{
		Providers: []Provider{
			{Source: "registry.opentofu.org/hashicorp/azurerm", Version: "4.74.0", Hashes: []string{"h1:a", "zh:b"}},
			{Source: "example.test/acme/thing", Version: "1.0.0", Hashes: []string{"h1:c"}},
		},
		Modules: []Module{
			{Call: "net", Source: "acme/net/any", Constraint: "~> 8.0", Version: "8.1.0", Digest: "d1"},
			{Call: "net.dns", Source: "git::https://example.test/dns?ref=v1", Commit: strings.Repeat("a", 40), Digest: "d2"},
			{Call: "zip", Source: "https://example.test/a.zip", Digest: "d3"},
		},
	}
}

func TestWhateverInstallsOtherCodeIsDescribedAndChangesTheFingerprint(t *testing.T) {
	for want, change := range map[string]func(r *Resolution){
		"azurerm 4.74.0 → 4.81.0":              func(r *Resolution) { r.Providers[0].Version = "4.81.0" },
		"azurerm 4.74.0 has other checksums":   func(r *Resolution) { r.Providers[0].Hashes = []string{"h1:x"} },
		"azurerm 4.74.0 has further checksums": func(r *Resolution) { r.Providers[0].Hashes[1] = "zh:x" },
		"azure/azapi 1.0.0 is new": func(r *Resolution) {
			r.Providers[1].Source = "registry.terraform.io/azure/azapi"
		},
		"other.test/hashicorp/azurerm 4.74.0 is new": func(r *Resolution) {
			r.Providers[0].Source = "other.test/hashicorp/azurerm"
		},
		"module net: 8.1.0 → 8.2.0":                           func(r *Resolution) { r.Modules[0].Version = "8.2.0" },
		"module net: 8.1.0 has other content":                 func(r *Resolution) { r.Modules[0].Digest = "x" },
		"module web is new: acme/net/any 8.1.0":               func(r *Resolution) { r.Modules[0].Call = "web" },
		"module net: acme/net/any 8.1.0 → fork/net/any 8.1.0": func(r *Resolution) { r.Modules[0].Source = "fork/net/any" },
		"module zip: content d3 → content x":                  func(r *Resolution) { r.Modules[2].Digest = "x" },
		"module net.dns: commit aaaaaaaaaaaa → commit bbbbbbbbbbbb": func(r *Resolution) {
			r.Modules[1].Commit, r.Modules[1].Digest = strings.Repeat("b", 40), "x"
		},
	} {
		after := sample()
		change(&after)
		assert.Equal(t, []string{want}, after.Changes(sample()))
		assert.NotEqual(t, sample().Fingerprint(), after.Fingerprint(), want)
	}
}

func TestOrderAndConstraintsAreNoChange(t *testing.T) {
	after := sample()
	after.Providers[0].Hashes, after.Providers[0].Constraints = []string{"zh:b", "h1:a"}, ">= 4.0"
	after.Providers[0], after.Providers[1] = after.Providers[1], after.Providers[0]
	after.Modules[0].Constraint = ">= 8.0"
	after.Modules[0], after.Modules[2] = after.Modules[2], after.Modules[0]
	assert.Empty(t, after.Changes(sample()))
	assert.Equal(t, sample().Fingerprint(), after.Fingerprint())
}

func TestBothEnginesBuildsOfAProviderChangeAsOne(t *testing.T) {
	both := func(version string) Resolution {
		return Resolution{Providers: []Provider{
			{Source: "registry.opentofu.org/hashicorp/random", Version: version, Hashes: []string{"h1:a" + version}},
			{Source: "registry.terraform.io/hashicorp/random", Version: version, Hashes: []string{"h1:b" + version}},
		}}
	}
	assert.Empty(t, both("3.8.0").Changes(both("3.8.0")))
	assert.Equal(t, []string{"random 3.8.0 → 3.9.0"}, both("3.9.0").Changes(both("3.8.0")))

	tofu := Resolution{Providers: both("3.8.0").Providers[:1]}
	terraform := Resolution{Providers: both("3.9.0").Providers[1:]}
	assert.Equal(t, []string{"random 3.8.0 → 3.9.0"}, terraform.Changes(tofu))
}

func TestWhatALockFileDecidedAddsNothingToTheFingerprint(t *testing.T) {
	locked := Resolution{Providers: sample().Providers[:1]}
	assert.NotEmpty(t, locked.Fingerprint())
	locked.Providers[0].Locked = true
	assert.Empty(t, locked.Fingerprint())
}

func TestAResolutionThatPinsTooLittleOrHoldsTooMuchIsRefused(t *testing.T) {
	assert.NoError(t, sample().Check())
	for _, c := range []struct {
		code string
		Resolution
	}{
		{"invalid_resolution", Resolution{Providers: []Provider{{Source: "a/b/c", Version: "1.0.0"}}}},
		{"invalid_resolution", Resolution{Providers: []Provider{{Source: "a/b/c", Hashes: []string{"h1:a"}}}}},
		{"resolution_too_large", Resolution{Providers: make([]Provider, MaxProviders+1)}},
		{"resolution_too_large", Resolution{Modules: make([]Module, MaxModules+1)}},
	} {
		assert.Equal(t, c.code, problem.Code(c.Check()))
	}
}
