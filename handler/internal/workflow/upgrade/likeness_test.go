package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// change returns a change of an instance of azurerm_thing.this in a Resource.
func change(key, instance, body string) string {
	return fmt.Sprintf(`{"address": %q, "module_address": "module.%s", "mode": "managed", "type": "azurerm_thing",
		"name": "this", "provider_name": "registry.opentofu.org/hashicorp/azurerm", "change": {%s}}`,
		"module."+key+".azurerm_thing.this"+instance, key, body)
}

func likenessOfPlan(t *testing.T, findings []rules.Finding, changes ...string) Likeness {
	t.Helper()
	p, err := plan.Read(strings.NewReader(`{"format_version": "1.2", "terraform_version": "1.11.5",
		"planned_values": {"root_module": {}}, "resource_changes": [` + strings.Join(changes, ",") + `]}`))
	require.NoError(t, err)
	s := shape.Of(p, findings, map[string]string{"a_1": "network", "b_2": "network", "c_3": "database"})
	likeness, err := likenessOf(s, report.Accepted, false)
	require.NoError(t, err)
	return likeness
}

func updating(before, after string) string {
	return fmt.Sprintf(`"actions": ["update"], "before": %s, "after": %s`, before, after)
}

const (
	creating = `"actions": ["create"], "before": null, "after": {"name": "x"}`
	deleting = `"actions": ["delete"], "before": {"id": "x"}, "after": null`
)

func TestAShapeLeavesOutKeysValuesAndOrder(t *testing.T) {
	one := likenessOfPlan(t, nil,
		change("a_1", `["east"]`, updating(`{"id": "1", "ports": [1, 2]}`, `{"id": "1", "ports": [3, 2]}`)),
		change("a_1", `["west"]`, creating))
	other := likenessOfPlan(t, nil,
		change("b_2", `["a\"].b"]`, `"actions": ["create"], "before": null, "after": {"name": "y", "zone": 1}`),
		change("b_2", `[7]`, updating(`{"id": "2", "ports": [5, 6]}`, `{"id": "2", "ports": [5, 8]}`)))
	assert.Equal(t, one, other)
	assert.Equal(t, "updates 1 azurerm_thing in ports[*]; adds 1 azurerm_thing", one.Sentence)
	assert.False(t, one.Dangerous)
}

func TestAShapeKeepsWhatAReviewerMustSee(t *testing.T) {
	resize := updating(`{"size": 1}`, `{"size": 2}`)
	finding := func(key, text string) []rules.Finding {
		address := "module." + key + `.azurerm_thing.this["` + key + `"]`
		return []rules.Finding{
			{ID: key, Guardrail: "ingress", Level: rules.Review, Address: address, Message: address + text},
		}
	}
	ids := map[string]string{}
	for name, likeness := range map[string]Likeness{
		"nothing":           likenessOfPlan(t, nil),
		"an update":         likenessOfPlan(t, nil, change("a_1", "", resize)),
		"two of them":       likenessOfPlan(t, nil, change("a_1", "", resize), change("b_2", "", resize)),
		"another module":    likenessOfPlan(t, nil, change("c_3", "", resize)),
		"another attribute": likenessOfPlan(t, nil, change("a_1", "", updating(`{"public": false}`, `{"public": true}`))),
		"an import too":     likenessOfPlan(t, nil, change("a_1", "", resize+`, "importing": {"id": "x"}`)),
		"another action":    likenessOfPlan(t, nil, change("a_1", "", deleting)),
		"a finding":         likenessOfPlan(t, finding("a_1", " opens 22"), change("a_1", "", resize)),
		"another message":   likenessOfPlan(t, finding("a_1", " opens 3389"), change("a_1", "", resize)),
	} {
		assert.Empty(t, ids[likeness.ID], "is grouped with %s", name)
		ids[likeness.ID] = name
	}
	assert.Equal(t, "a finding", ids[likenessOfPlan(t, finding("b_2", " opens 22"), change("b_2", "", resize)).ID])
}

func TestASentenceNamesTheDangersFirstHoweverMuchElseChanges(t *testing.T) {
	changes := []string{change("c_3", "", deleting)}
	for i := range 9 {
		changes = append(changes,
			change("a_1", fmt.Sprintf("[%d]", i), updating(fmt.Sprintf(`{"a%d": 1}`, i), fmt.Sprintf(`{"a%d": 2}`, i))))
	}
	likeness := likenessOfPlan(t, nil, changes...)
	assert.True(t, likeness.Dangerous)
	assert.Regexp(t, `^deletes 1 azurerm_thing; updates 1 azurerm_thing in a0; .*; and 5 more$`, likeness.Sentence)
	assert.Equal(t, "changes nothing", likenessOfPlan(t, nil).Sentence)
}

func TestAnUpdateThatTakesSomethingAwayIsNotGroupedWithOneThatAddsOrAltersIt(t *testing.T) {
	for _, c := range []struct{ without, with, path string }{
		{`{"acls": []}`, `{"acls": [{"default": "Deny"}]}`, "acls[*]"},
		{`{"key_id": null}`, `{"key_id": "k"}`, "key_id"},
		{`{"disk": [{"key_id": null}]}`, `{"disk": [{"key_id": "k"}]}`, "disk[*].key_id"},
	} {
		adds := likenessOfPlan(t, nil, change("a_1", "", updating(c.without, c.with)))
		removes := likenessOfPlan(t, nil, change("a_1", "", updating(c.with, c.without)))
		assert.NotEqual(t, adds.ID, removes.ID, c.path)
		assert.Equal(t, "updates 1 azurerm_thing in "+c.path, adds.Sentence)
		assert.Equal(t, adds.Sentence+", removing "+c.path, removes.Sentence)
	}
}

func TestAModulesNameIsNotShownAsAnAddressAndLeavesTheGroupsIDAlone(t *testing.T) {
	s := shape.Shape{
		Changes:  []shape.Change{{Address: "module.web.module.web.random_id.one", From: "module.own.random_id.one"}},
		Findings: []shape.Finding{{Message: "module.web.random_id.one is short"}},
	}
	before, err := likenessOf(s, report.Accepted, false)
	require.NoError(t, err)
	s.Modules = []string{"web"}
	after, err := likenessOf(s, report.Accepted, false)
	require.NoError(t, err)
	assert.Equal(t, before.ID, after.ID)
	shown := s.ForPeople()
	assert.Equal(t,
		[]shape.Change{{Address: "<Resource of web>.module.web.random_id.one", From: "module.own.random_id.one"}},
		shown.Changes)
	assert.Equal(t, "<Resource of web>.random_id.one is short", shown.Findings[0].Message)
}
