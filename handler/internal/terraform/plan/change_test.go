package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

func TestAPlanWithoutChangesListsNone(t *testing.T) {
	eachEngine(t, plantest.NoChange, func(t *testing.T, data []byte) {
		p := redacted(t, data, keyed)
		assert.JSONEq(t, `{"create":0,"update":0,"replace":0,"delete":0,"import":0,"move":0,"forget":0}`,
			marshal(t, p.Summary()))
		assert.False(t, p.HasChanges())
		assert.Empty(t, p.Changes())
		assert.Empty(t, p.Drift())
	})
}

func TestATagSetByHandShowsAsDriftAndAsItsRemoval(t *testing.T) {
	eachEngine(t, plantest.Drift, func(t *testing.T, data []byte) {
		p := redacted(t, data, keyed)
		const tag = `tags["cost-centre"]`
		require.Equal(t, plan.Summary{Update: 1}, p.Summary())
		assert.Equal(t, []plan.Attribute{{Path: tag, Action: plan.Delete, Before: "4711"}}, p.Changes()[0].Attributes)
		require.Equal(t, []string{
			"azurerm_resource_group.hand_tagged was changed outside Terraform: `" + tag + "` differs",
		}, sentences(p.Drift()))
		assert.Equal(t, []plan.Attribute{{Path: tag, Action: plan.Create, After: "4711"}}, p.Drift()[0].Attributes)
	})
}

func TestEachKindOfChangeIsDescribedInPlainWords(t *testing.T) {
	eachEngine(t, plantest.Change, func(t *testing.T, data []byte) {
		p := redacted(t, data, keyed)
		assert.Equal(t, plan.Summary{Update: 1, Replace: 2, Delete: 1, Import: 1, Move: 1, Forget: 1}, p.Summary())
		changes := p.Changes()
		require.Equal(t, []string{
			"imports azurerm_resource_group.adopted from " + changes[0].ImportID,
			"deletes azurerm_resource_group.dropped, because it is no longer in the configuration",
			"updates azurerm_resource_group.hand_tagged: `tags[\"cost-centre\"]` changes",
			"moves azurerm_resource_group.old_address to azurerm_resource_group.new_address",
			"stops managing azurerm_resource_group.released, without deleting it",
			"replaces azurerm_resource_group.renamed, because `name` changes",
			"replaces azurerm_resource_group.swapped, because `name` changes; the new one is created first",
		}, sentences(changes))
		assert.Regexp(t, `^/subscriptions/.*-adopted$`, changes[0].ImportID)
		assert.Equal(t, plan.DeleteThenCreate, changes[5].Order)
		assert.Equal(t, plan.CreateThenDelete, changes[6].Order)
		for _, a := range changes[5].Attributes {
			assert.Equal(t, a.Path == "name", a.ForcesReplacement, a.Path)
			assert.Equal(t, a.Path == "id", a.Unknown, a.Path)
		}
	})
}

func TestACreationShowsModulesUnknownsSecretsAndExactNumbers(t *testing.T) {
	eachEngine(t, plantest.Create, func(t *testing.T, data []byte) {
		p := redacted(t, data, plan.Redaction{})
		assert.Equal(t, plan.Summary{Create: 11}, p.Summary())
		changes := map[string]plan.Change{}
		for _, c := range p.Changes() {
			changes[c.Type] = c
		}
		assert.Equal(t, `module.net.module.edge["eu.west"]`, changes["azurerm_network_security_group"].Module)
		assert.Contains(t, changes["azurerm_user_assigned_identity"].Attributes,
			plan.Attribute{Path: "tags", Action: plan.Create, Unknown: true})
		assert.Contains(t, changes["azurerm_mssql_server"].Attributes,
			plan.Attribute{Path: "administrator_login_password", Action: plan.Create, After: plan.Marker, Secret: true})
		assert.Equal(t, []plan.Output{
			{Name: "big", Action: plan.Create, After: json.Number("9007199254740993")},
			{Name: "connection", Action: plan.Create, After: plan.Marker, Secret: true},
		}, p.Outputs())
	})
}

func TestAReplacementThatForgetsCountsOnce(t *testing.T) {
	for actions, order := range map[string]plan.Order{
		`"create","forget"`: plan.CreateThenForget, `"forget","create"`: plan.ForgetThenCreate,
	} {
		p := read(t, single(actions, `"before":{"id":"1"},"after":{}`))
		require.Equal(t, plan.Summary{Replace: 1}, p.Summary())
		assert.Equal(t, order, p.Changes()[0].Order)
		assert.Equal(t, "replaces demo_thing.it; the old one is kept but no longer managed", p.Changes()[0].Sentence)
	}
}

func TestAnImportByIdentityThatAlsoUpdatesCountsAsBoth(t *testing.T) {
	p := read(t, single(`"update"`, `"importing":{"identity":{"name":"x"}},`+
		`"before":{"a":1,"b":1,"c":1,"d":1,"e":1},"after":{"a":2,"b":2,"c":2,"d":2,"e":2}`))
	assert.Equal(t, plan.Summary{Update: 1, Import: 1}, p.Summary())
	assert.Equal(t, []string{
		"updates demo_thing.it: `a`, `b`, `c` and 2 more change; it is first imported from {\"name\":\"x\"}",
	}, sentences(p.Changes()))
}

func TestADeferredChangeIsShownButIsNoChange(t *testing.T) {
	p := redacted(t, planOf(`"deferred_changes":[{"reason":"provider_config_unknown","resource_change":`+
		changeOf("it", `"create"`, `"after":{"pin":"12"},"after_sensitive":{"pin":true}`)+`}]`), plan.Redaction{})
	assert.False(t, p.HasChanges())
	assert.Equal(t, plan.Summary{Deferred: 1}, p.Summary())
	require.Equal(t, []string{
		"leaves it to a later plan to create demo_thing.it, because its provider's configuration is not known yet",
	}, sentences(p.Deferred()))
	assert.Equal(t, plan.Marker, p.Deferred()[0].Attributes[0].After)
}

func TestARefreshFromNullToEmptyIsNoDrift(t *testing.T) {
	p := read(t, planOf(`"resource_drift":[`+changeOf("it", `"update"`, `"before":{"tags":null},"after":{"tags":{}}`)+`]`))
	assert.Empty(t, p.Drift())
}

func TestAttributesAreTheSmallestPartsThatDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		change string
		want   []plan.Attribute
	}{
		"inside a block": {
			`"before":{"rule":[{"port":"22","on":true}]},"after":{"rule":[{"port":"80","on":true}]},` +
				`"replace_paths":[["rule"]]`,
			[]plan.Attribute{{Path: "rule[0].port", Action: plan.Update, Before: "22", After: "80", ForcesReplacement: true}},
		},
		"an inserted element": {
			`"before":{"l":["a","c","d"]},"after":{"l":["a","b","c","d"]}`,
			[]plan.Attribute{{Path: "l[1]", Action: plan.Create, After: "b"}},
		},
		"a new block that is partly unknown": {
			`"before":{},"after":{"b":[{"x":"1","y":null}]},"after_unknown":{"b":[{"z":true}]}`,
			[]plan.Attribute{
				{Path: "b[0].x", Action: plan.Create, After: "1"}, {Path: "b[0].z", Action: plan.Create, Unknown: true},
			},
		},
		"a rotated secret": {
			`"before":{"new":"a","same":"c"},"after":{"new":"b","same":"c"},"after_sensitive":{"new":true,"same":true}`,
			[]plan.Attribute{{Path: "new", Action: plan.Update, Before: plan.Marker, After: plan.Marker, Secret: true}},
		},
	} {
		stored := text(t, redacted(t, single(`"update"`, c.change), plan.Redaction{}))
		assert.Equal(t, c.want, redacted(t, stored, plan.Redaction{}).Changes()[0].Attributes, name)
	}
}

func TestGeneratedPlansHaveTheChangesTheyPromise(t *testing.T) {
	assert.Equal(t, plan.Summary{Create: 120}, read(t, plantest.Generate(120)).Summary())
	p := redacted(t, plantest.GenerateUpdate(120), keyed)
	assert.Equal(t, plan.Summary{Update: 12, Replace: 2}, p.Summary())
	assert.NotContains(t, text(t, p), plantest.Canary)
}

func TestMatchAddress(t *testing.T) {
	const address = `module.app["eu"].azurerm_subnet.this[0]`
	for pattern, want := range map[string]bool{
		address: true, "*": true, "**": true, "module.app*": true, `module.app["eu"].*`: true, "*.this[*]": true,
		"*subnet*": true, address + "*": true, "m*e*e*]": true,
		"": false, "module.app": false, "module.app.*": false, "*.this": false, "*.this[01]": false,
		"*this[?]": false, "*[0]*[0]": false, address + "*]": false, "MODULE*": false,
	} {
		assert.Equal(t, want, plan.MatchAddress(pattern, address), pattern)
	}
}
