package scopecheck_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/scopecheck"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// withHub returns a repository's limits with a default Azure connection and one that is passed to the alias "hub".
func withHub(main, hub scopecheck.Alias) scopecheck.Limits {
	main.Name, main.Provider, main.Subscription = "main", "hashicorp/azurerm", subscription
	hub.Name, hub.Provider, hub.Subscription, hub.ProviderAlias = "hub", "hashicorp/azurerm", otherSubscription, true
	return scopecheck.Limits{Handwritten: true, Aliases: []scopecheck.Alias{hub, main}}
}

func TestEachObjectOfARepositoryHasTheLimitsOfTheConnectionThatServesIt(t *testing.T) {
	const group = ".azurerm_resource_group.this"
	ofDefault := []string{
		"azurerm_resource_group.default", "azurerm_resource_group.other", "module.default" + group,
		"module.other_called_hub" + group,
	}
	ofHub := []string{
		"azurerm_resource_group.hub", "module.hub" + group, "module.hub_nested.module.leaf" + group,
		"module.hub_aliased" + group,
	}
	untold := []string{"module.untold_wrapper.module.leaf" + group, "module.untold_empty_block" + group}
	breaking := func(rule string, told []string) map[string]string {
		want := map[string]string{}
		for _, address := range slices.Concat(told, untold) {
			want[address] = rule
		}
		return want
	}
	engines := append(testenv.Engines(t), testenv.OldestTerraform(t))
	onEngines(t, engines, "handwritten", []string{"azurerm"}, func(t *testing.T, w workspace) {
		cloud := cloudtest.New(t)
		principal := cloud.AddPrincipal(cloudtest.Principal{Secret: "made-up"})
		w.env = slices.Concat(w.env, cloud.Env(), []string{
			"ARM_TENANT_ID=" + cloudtest.TenantID, "ARM_CLIENT_ID=" + principal.ClientID, "ARM_CLIENT_SECRET=made-up",
			"ARM_SUBSCRIPTION_ID=" + principal.SubscriptionID,
		})
		p := w.plan()
		free, readOnly := scopecheck.Alias{}, scopecheck.Alias{ReadOnly: true}
		inHub, inApp := scopecheck.Alias{Groups: []string{"rg-hub"}}, scopecheck.Alias{Groups: []string{"rg-app"}}
		for _, defaultName := range []string{"", "main"} {
			check := func(main, hub scopecheck.Alias) map[string]string {
				limits := withHub(main, hub)
				limits.Default = defaultName
				return violations(limits, p)
			}
			assert.Equal(t, breaking("read-only", ofHub), check(free, readOnly))
			assert.Equal(t, breaking("read-only", ofDefault), check(readOnly, free))
			assert.Equal(t, breaking("outside", ofHub), check(inHub, inApp))
			assert.Equal(t, breaking("outside", ofDefault), check(inApp, inHub))
			assert.Empty(t, check(inHub, inHub))
		}
		findings := withHub(free, readOnly).Check(p)
		assert.Contains(t, findings[len(findings)-1].Message, "name the provider in required_providers")
	})
}

func TestAProviderAliasServesTheProvidersOfItsCloud(t *testing.T) {
	for provider, types := range map[string][]string{
		"hashicorp/azurerm":     {"azurerm_subnet", "azapi_resource", "azuread_group"},
		"hashicorp/google-beta": {"google_folder", "google-beta_folder"},
		"hashicorp/aws":         {"aws_vpc"},
		"hashicorp/google":      {"google_folder", "google-beta_folder"},
	} {
		for _, hubIsReadOnly := range []bool{true, false} {
			limits := scopecheck.Limits{Handwritten: true, Aliases: []scopecheck.Alias{
				{Name: "variables"},
				{Name: "hub", Provider: provider, ProviderAlias: true, ReadOnly: hubIsReadOnly},
				{Name: "main", Provider: provider, ReadOnly: !hubIsReadOnly},
			}}
			isBlocked := func(typ, settings string) bool {
				return brokenRule(t, limits, typ, settings, creating(`"name": "a"`)) == "read-only"
			}
			for _, typ := range types {
				for settings, want := range map[string]bool{
					`{"alias": "hub"}`: hubIsReadOnly, `{"alias": "other"}`: !hubIsReadOnly, `{}`: !hubIsReadOnly,
					`{"alias": "hub", "module_address": "module.m", "expressions": {"region": {}}}`: !hubIsReadOnly,
					`{"module_address": "module.m"}`:                                                true, "": true,
				} {
					assert.Equal(t, want, isBlocked(typ, settings), "%s %s", typ, settings)
				}
			}
			assert.False(t, isBlocked("random_pet", `{"alias": "hub"}`))
			if provider == "hashicorp/azurerm" {
				assert.Equal(t, !hubIsReadOnly, isBlocked("msgraph_resource", `{"alias": "hub"}`))
			}
		}
	}
}

func TestARepositorysDeletionIsCheckedAgainstTheConnectionOfItsSubscription(t *testing.T) {
	limits := withHub(scopecheck.Alias{}, scopecheck.Alias{ReadOnly: true})
	for _, typ := range []string{"azurerm_subnet", "azapi_resource"} {
		for id, want := range map[string]string{
			"$APP": "", "/subscriptions/$OTHER/resourceGroups/rg-hub": "read-only", "/subscriptions/third": "read-only",
		} {
			assert.Equal(t, want, brokenRule(t, limits, typ, "", deleting(`"id": "`+id+`"`)), "%s %s", typ, id)
		}
	}
}

func TestAModuleWhoseAliasIsNotShownMayBeInAnySubscriptionOfTheRoot(t *testing.T) {
	limits := limitedTo("rg-app")
	limits.Handwritten = true
	for want, named := range map[string][]string{
		"": {subscription, ""}, "outside": {"", otherSubscription}, "unknown-place": {subscription, otherSubscription},
	} {
		settings := `{"module_address": "module.m"}`
		for i, id := range named {
			settings += fmt.Sprintf(`, "root%d": {"full_name": "registry.terraform.io/hashicorp/azurerm",
				"expressions": {"subscription_id": {"constant_value": %q}}}`, i, id)
		}
		assert.Equal(t, want, brokenRule(t, limits, "azurerm_resource_group", settings, creating(`"name": "rg-app"`)), named)
	}
}
