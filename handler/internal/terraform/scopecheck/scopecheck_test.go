package scopecheck_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/terraform/scopecheck"
)

const (
	subscription      = "00000000-0000-0000-0000-000000000001"
	otherSubscription = "00000000-0000-0000-0000-000000000002"
)

func limitedTo(groups ...string) scopecheck.Limits {
	return scopecheck.Limits{Default: "main", Aliases: []scopecheck.Alias{
		{Name: "main", Provider: "hashicorp/azurerm", Connection: "prod", Subscription: subscription, Groups: groups},
	}}
}

func redacted(tb testing.TB, data []byte) *plan.Plan {
	tb.Helper()
	p, err := plan.Read(bytes.NewReader(data))
	require.NoError(tb, err)
	p.Redact(plan.Redaction{Key: []byte("key")})
	return p
}

// violations returns the rule that each change breaks, by address.
func violations(limits scopecheck.Limits, p *plan.Plan) map[string]string {
	found := map[string]string{}
	for _, finding := range limits.Check(p) {
		found[finding.Address] = finding.Rule
	}
	return found
}

func TestWithoutLimitsThePlanIsNotRead(t *testing.T) {
	assert.Empty(t, limitedTo().Check(nil))
}

func TestOnlyTheSubscriptionWideRoleLeavesTheGroupOfARealPlan(t *testing.T) {
	ids := map[string]bool{}
	for _, engine := range plantest.Engines() {
		findings := limitedTo("RG-Billing").Check(redacted(t, plantest.JSON(t, plantest.Create, engine)))
		require.Len(t, findings, 1)
		ids[findings[0].ID] = true
		assert.Equal(t, rules.Finding{
			ID: findings[0].ID, Guardrail: "connection-limits", Rule: "outside", Level: rules.Block,
			Address: "azurerm_role_assignment.wide",
			Message: "The plan creates azurerm_role_assignment.wide at the level of the subscription " + subscription +
				`. The connection "prod" of the alias "main" is limited to RG-Billing. ` +
				"Keep the object inside, or ask an admin to widen the limit.",
		}, findings[0])
	}
	assert.Len(t, ids, 1, "the same finding has the same id")
	assert.NotContains(t, ids, "")
}

func TestEveryChangeButAMoveOrAForgetCountsBeforeAndAfter(t *testing.T) {
	for _, engine := range plantest.Engines() {
		p := redacted(t, plantest.JSON(t, plantest.Change, engine))
		all := func(rule string, names ...string) map[string]string {
			want := map[string]string{}
			for _, name := range names {
				want["azurerm_resource_group."+name] = rule
			}
			return want
		}
		changed := []string{"adopted", "dropped", "hand_tagged", "renamed", "swapped"}
		readOnly := limitedTo()
		readOnly.Aliases[0].ReadOnly = true
		assert.Equal(t, all("read-only", changed...), violations(readOnly, p))
		groups := func(names ...string) scopecheck.Limits {
			for i, name := range names {
				names[i] = "rg-" + engine[:2] + "-" + name
			}
			return limitedTo(names...)
		}
		assert.Equal(t, all("outside", changed...), violations(groups("steady"), p))
		assert.Equal(t, all("outside", "renamed", "swapped"),
			violations(groups("adopted", "dropped", "tagged", "old", "green"), p))
		assert.Empty(t, violations(groups("adopted", "dropped", "tagged", "old", "green", "new", "blue"), p))
	}
}

var shorthand = strings.NewReplacer(
	"$APP", "/subscriptions/"+subscription+"/resourceGroups/rg-app",
	"$HUB", "/subscriptions/"+subscription+"/resourceGroups/rg-hub",
	"$SUB", "/subscriptions/"+subscription, "$OTHER", otherSubscription,
)

// brokenRule returns the rule that one change breaks, if any. If settings is empty, the object is not in the
// configuration.
func brokenRule(t *testing.T, limits scopecheck.Limits, typ, settings, change string) string {
	t.Helper()
	provider, _, _ := strings.Cut(typ, "_")
	configuration := "{}"
	if settings != "" {
		configuration = fmt.Sprintf(`{"provider_config": {"p": %s},
			"root_module": {"resources": [{"address": "%s.x", "provider_config_key": "p"}]}}`, settings, typ)
	}
	var doc map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(plantest.JSON(t, plantest.NoChange, plantest.Terraform), &doc))
	doc["planned_values"] = []byte("{}")
	doc["configuration"] = []byte(shorthand.Replace(configuration))
	doc["resource_changes"] = []byte(shorthand.Replace(fmt.Sprintf(`[
		{"address": "%[1]s.x", "mode": "managed", "type": %[1]q, "name": "x", "change": {%[3]s},
			"provider_name": "registry.terraform.io/hashicorp/%[2]s"},
		{"address": "azurerm_storage_account.old", "mode": "managed", "type": "azurerm_storage_account", "name": "old",
			"provider_name": "registry.terraform.io/hashicorp/azurerm",
			"change": {"actions": ["no-op"], "before": {"id": "$APP/providers/p/t/stold", "name": "stold"}}}
	]`, typ, provider, change)))
	data, err := json.Marshal(doc)
	require.NoError(t, err)
	return violations(limits, redacted(t, data))[typ+".x"]
}

func creating(after string) string { return `"actions": ["create"], "after": {` + after + "}" }

func deleting(before string) string { return `"actions": ["delete"], "before": {` + before + "}" }

func TestAnObjectIsLocatedByItsParentAndNotByWhatItRefersTo(t *testing.T) {
	const group = `"type": "microsoft.resources/resourcegroups@2024-03-01", `
	for _, c := range []struct{ want, typ, change string }{
		{"", "azapi_resource", creating(`"parent_id": "$APP", "name": "a", "body": {"subnet": "$HUB"}`)},
		{"outside", "azapi_resource", creating(`"parent_id": "$APP-2"`)},
		{"outside", "azapi_resource", creating(`"parent_id": "/"`)},
		{"outside", "azapi_resource", creating(`"parent_id": "$SUB", "name": "rg-app"`)},
		{"", "azapi_resource", creating(group + `"parent_id": "$SUB", "name": "rg-app"`)},
		{"", "azapi_resource", creating(group + `"name": "rg-app"`)},
		{"outside", "azapi_resource", creating(group + `"parent_id": "/subscriptions/$OTHER", "name": "rg-app"`)},
		{"unknown-place", "azapi_resource", creating(`"parent_id": "$APP/%2E%2E/rg-hub"`)},
		{"unknown-place", "azapi_resource_action", creating(`"resource_id": "$APP", "action": "../rg-hub"`)},
		{"outside", "azapi_update_resource", creating(`"resource_id": "$HUB/providers/p/t/n"`)},
		{"unknown-place", "azapi_data_plane_resource", creating(`"parent_id": "kv.vault.azure.net"`)},
		{"outside", "azuread_group", creating(`"display_name": "a"`)},
		{"", "aws_s3_bucket", creating(`"bucket": "a"`)},
		{"", "azurerm_virtual_network_peering",
			creating(`"resource_group_name": "rg-app", "remote_virtual_network_id": "$HUB"`)},
		{"outside", "azurerm_eventhub", creating(`"resource_group_name": "rg-app", "namespace_id": "$HUB"`)},
		{"outside", "azurerm_future_link", creating(`"left_id": "$APP", "right_id": "$HUB"`)},
		{"outside", "azurerm_monitor_aad_diagnostic_setting", creating(`"storage_account_id": "$APP"`)},
		{"outside", "azurerm_subscription_policy_assignment",
			creating(`"subscription_id": "$SUB", "policy_definition_id": "$APP"`)},
		{"outside", "azurerm_role_assignment", creating(`"scope": "/subscriptions/$OTHER/resourceGroups/rg-app"`)},
		{"", "azurerm_role_assignment", creating(`"scope": "` + strings.ToUpper(shorthand.Replace("$APP")) + `/"`)},
		{"", "azurerm_storage_blob", creating(`"storage_account_name": "stold"`)},
		{"", "azurerm_role_definition", deleting(`"id": "$SUB/providers/p/roleDefinitions/1|$APP"`)},
		{"", "azurerm_monitor_diagnostic_setting", deleting(`"id": "$APP|logs"`)},
		{"", "azurerm_key_vault_secret", deleting(`"id": "https://kv.example/secrets/a", "key_vault_id": "$APP"`)},
		{"outside", "azurerm_key_vault_secret", deleting(`"id": "https://kv.example/secrets/a", "key_vault_id": "$HUB"`)},
		{"unknown-place", "azurerm_subnet", deleting(`"id": "$APP"`) + `, "before_sensitive": {"id": true}`},
		{"outside", "azurerm_subnet",
			`"actions": ["update"], "before": {"id": "$APP"}, "after": {"id": "$APP", "resource_group_name": "rg-hub"}`},
		{"", "azurerm_subnet",
			`"actions": ["forget", "create"], "before": {"id": "$HUB"}, "after": {"resource_group_name": "rg-app"}`},
	} {
		assert.Equal(t, c.want, brokenRule(t, limitedTo("rg-app"), c.typ, "{}", c.change), "%s %s", c.typ, c.change)
	}
}

func TestAProviderBlockHasTheLimitsOfTheCredentialThatItGets(t *testing.T) {
	limits := limitedTo("rg-app")
	limits.Aliases = append(limits.Aliases,
		scopecheck.Alias{Name: "free", Provider: "azurerm", Connection: "free", Subscription: otherSubscription},
		scopecheck.Alias{Name: "api", Provider: "azapi", Connection: "free", Subscription: otherSubscription},
		scopecheck.Alias{Name: "settings", Provider: "azurerm"})
	for settings, want := range map[string]string{
		`{"alias": "free"}`: "", `{"alias": "own"}`: "outside", `{"alias": "api"}`: "outside",
		`{"alias": "settings"}`: "outside", `{"alias": "free", "module_address": "module.m"}`: "outside",
	} {
		got := brokenRule(t, limits, "azurerm_resource_group", settings, creating(`"name": "rg-hub"`))
		assert.Equal(t, want, got, settings)
	}
	for expression, want := range map[string]string{
		`{"constant_value": "` + subscription + `"}`: "", `{"constant_value": "$OTHER"}`: "outside",
		`{"references": ["local.id"]}`: "unknown-place", `{"references": ["var.ephemeral"]}`: "unknown-place",
		`{}`: "unknown-place",
	} {
		settings := `{"expressions": {"subscription_id": ` + expression + `}}`
		got := brokenRule(t, limits, "azurerm_resource_group", settings, creating(`"name": "rg-app"`))
		assert.Equal(t, want, got, settings)
	}
}

func TestAReadOnlyConnectionOfAnyCloudLimitsARepositorysOwnProviders(t *testing.T) {
	limits := limitedTo()
	limits.Handwritten = true
	limits.Aliases = append(limits.Aliases,
		scopecheck.Alias{Name: "reader", Provider: "hashicorp/aws", ReadOnly: true},
		scopecheck.Alias{Name: "viewer", Provider: "hashicorp/google", ReadOnly: true}, scopecheck.Alias{Name: "variables"})
	for typ, want := range map[string]string{
		"aws_vpc": "read-only", "google-beta_folder": "read-only", "random_pet": "", "azurerm_resource_group": "",
	} {
		for _, settings := range []string{`{}`, `{"alias": "own"}`, `{"alias": "variables"}`} {
			assert.Equal(t, want, brokenRule(t, limits, typ, settings, creating(`"name": "a"`)), typ+settings)
		}
	}
}

func TestADeletionOutsideTheConfigurationIsLocatedByItsID(t *testing.T) {
	for name, c := range map[string]struct {
		second   scopecheck.Alias
		id, want string
	}{
		"the second's group":        {scopecheck.Alias{Subscription: subscription, Groups: []string{"rg-hub"}}, "$HUB", ""},
		"nobody's group":            {scopecheck.Alias{Subscription: subscription, Groups: []string{"b"}}, "$HUB", "outside"},
		"free elsewhere":            {scopecheck.Alias{Subscription: otherSubscription}, "$HUB", "outside"},
		"free here":                 {scopecheck.Alias{Subscription: subscription}, "$HUB", ""},
		"a reader's subscription":   {scopecheck.Alias{Subscription: subscription, ReadOnly: true}, "$HUB", "read-only"},
		"the writer has the better": {scopecheck.Alias{Subscription: subscription, ReadOnly: true}, "$APP", ""},
		"both have the same claim": {
			scopecheck.Alias{Subscription: subscription, ReadOnly: true, Groups: []string{"rg-app"}}, "$APP", "read-only",
		},
		"no place": {scopecheck.Alias{Subscription: subscription}, "https://kv.example", "unknown-place"},
	} {
		limits := limitedTo("rg-app")
		c.second.Name, c.second.Provider = "second", "azurerm"
		limits.Aliases = append(limits.Aliases, c.second)
		assert.Equal(t, c.want, brokenRule(t, limits, "azurerm_subnet", "", deleting(`"id": "`+c.id+`"`)), name)
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		p := redacted(b, plantest.Generate(n))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				require.Len(b, limitedTo("rg00000").Check(p), n-5)
			}
		})
	}
}
