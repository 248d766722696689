package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

// unmarkedCopies marks CANARY-old only in the prior state, and repeats it wherever a plan can hold a value.
const unmarkedCopies = `{"format_version":"1.2",
"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[
  {"address":"data.a.b[\"CANARY-old\"]","mode":"data","values":{"k":"CANARY-old"},"sensitive_values":{"k":true}}]}]}}},
"variables":{"v":{"value":{"CANARY-old":["x CANARY-old y"]}}},
"planned_values":{"outputs":{"o":{"value":{"CANARY-old":1},"type":["object",{"CANARY-old":"number"}]}},
  "root_module":{"child_modules":[{"address":"module.m[\"CANARY-old\"]","resources":[{"values":{"a":"CANARY-old"}}]}]}},
"resource_drift":[{"address":"a.b","change":{"actions":["update"],"before":{"a":"CANARY-old"},"after":{}}}],
"resource_changes":[{"address":"a.b[\"CANARY-old\"]","previous_address":"a.c[\"CANARY-old\"]","index":"CANARY-old",
  "module_address":"module.m[\"CANARY-old\"]","change":{"actions":["update"],"importing":{"id":"/x/CANARY-old"},
  "generated_config":"a = \"CANARY-old\"","replace_paths":[["tags","CANARY-old"]],"after_identity":{"n":"CANARY-old"},
  "after":{"tags":{"CANARY-old":"1"},"body":{"CANARY-old":1},"l":[{"CANARY-old":1}]},
  "after_unknown":{"tags":{"CANARY-old-2":true}}}}],
"action_invocations":[{"address":"action.a.b","config_values":{"a":"CANARY-old"},
  "lifecycle_action_trigger":{"triggering_resource_address":"a.b[\"CANARY-old\"]"}}],
"relevant_attributes":[{"resource":"a.b[\"CANARY-old\"]","attribute":["tags","CANARY-old"]}],
"checks":[{"instances":[{"address":{"to_display":"a.b[\"CANARY-old\"]","instance_key":"CANARY-old"},
  "problems":[{"message":"CANARY-old is weak"}]}]}],
"configuration":{"root_module":{"module_calls":{"m":{"source":"git::https://u:CANARY-old@host/r",
  "expressions":{"a":{"references":["var.m[\"CANARY-old\"]"]}},"module":{"variables":{"v":{"description":"CANARY-old"}},
  "resources":[{"provisioners":[{"expressions":{"command":{"constant_value":"echo CANARY-old"}}}]}]}}}}},
"from_a_later_engine":{"CANARY-old":{"type":"CANARY-old"}}}`

func after(p *plan.Plan, steps ...any) any {
	return at(at(p.Document(), "resource_changes", 0, "change", "after"), steps...)
}

func TestNoSecretOfARealPlanSurvives(t *testing.T) {
	eachEngine(t, plantest.Create, func(t *testing.T, data []byte) {
		require.Equal(t, 10, strings.Count(string(data), plantest.Canary))
		for _, how := range []plan.Redaction{{}, keyed} {
			p := read(t, data)
			scrubber := p.Redact(how)
			assert.NotContains(t, text(t, p), plantest.Canary)
			assert.NotContains(t, p.Document(), "prior_state")
			assert.NotContains(t, scrubber.Scrub(string(data)), plantest.Canary)
			requireStable(t, p, how)
		}
	})
}

func TestAPlanWithoutSecretsLosesOnlyItsPriorState(t *testing.T) {
	eachEngine(t, plantest.Change, func(t *testing.T, data []byte) {
		want, got := unmarshal(t, data), redacted(t, data, keyed).Document()
		delete(want, "prior_state")
		want["plangate_redaction"] = got["plangate_redaction"]
		assert.Equal(t, want, got)
	})
}

func TestUnmarkedCopiesAreRemovedEverywhere(t *testing.T) {
	p := redacted(t, unmarkedCopies, plan.Redaction{})
	assert.NotContains(t, text(t, p), plantest.Canary)
	assert.Equal(t, `a.b["[redacted]"]`, p.Changes()[0].Address)
	assert.Equal(t, "/x/[redacted]", p.Changes()[0].ImportID)
	requireStable(t, p, plan.Redaction{})
	requireStable(t, redacted(t, unmarkedCopies, keyed), keyed)
}

func TestAMarkedValueOfAnyTypeBecomesOneMarker(t *testing.T) {
	p := redacted(t, single(`"create"`, `"after":{"n":12345678,"b":true,"s":"","o":{"key":"x"},"l":[1],"null":null,`+
		`"part":["a","b"],"copy":12345678,"text":"pin 12345678","short":"x"},"after_unknown":{"o":{"later":true}},`+
		`"after_sensitive":{"n":true,"b":true,"s":true,"o":true,"l":true,"null":true,"part":[false,true]}`),
		plan.Redaction{})
	const m = plan.Marker
	assert.Equal(t, object{
		"n": m, "b": m, "s": m, "o": m, "l": m, "null": nil, "part": []any{"a", m}, "copy": m, "text": "pin " + m,
		"short": "x",
	}, after(p))
	assert.Equal(t, object{"o": true}, at(p.Document(), "resource_changes", 0, "change", "after_unknown"))
}

func TestAResourceMarkedAsAWholeStaysAnObject(t *testing.T) {
	p := redacted(t, single(`"create"`, `"after":{"a":1},"after_sensitive":true`), plan.Redaction{})
	assert.Equal(t, object{"a": plan.Marker}, after(p))
}

func TestRedactingOneResourceLeavesAnotherWithEqualValuesAlone(t *testing.T) {
	p := read(t, planOf(changesOf(
		changeOf("plain", `"create"`, `"after":{"a":"x"}`),
		changeOf("marked", `"create"`, `"after":{"a":"x"},"after_sensitive":{"a":true}`))))
	p.Redact(keyed)
	assert.Equal(t, "x", after(p, "a"))
	assert.True(t, plan.IsRedacted(p.Changes()[0].Attributes[0].After))
}

func TestAShortSecretIsHiddenWhereverItsAttributeStands(t *testing.T) {
	p := redacted(t, planOf(
		changesOf(`{"address":"module.m[\"a]\"].a.b[0]","change":{"actions":["update"],
			"before":{"pin":"Q1"},"after":{"pin":"Q2"},"after_sensitive":{"pin":true,"auth":[{},{"code":true}]}}}`),
		`"planned_values":{"root_module":{"resources":[{"address":"module.m[\"a]\"].a.b[0]","values":{"pin":"Q2"}}]}}`,
		`"variables":{"v":{"value":"Q3"}}`,
		`"configuration":{
			"provider_config":{"p":{"expressions":{"client_secret":{"constant_value":"Q4"},
				"nested":[{"token":{"constant_value":"Q5"}}],"client_id":{"constant_value":"shown"}}}},
			"root_module":{"variables":{"v":{"sensitive":true,"default":"Q6"}},
			"module_calls":{"m":{"expressions":{"in":{"constant_value":"Q7"}},"module":{
				"variables":{"in":{"sensitive":true,"default":{"Q8":1}}},
				"outputs":{"o":{"sensitive":true,"expression":{"constant_value":"Q9"}}},
				"resources":[{"address":"a.b","expressions":{"pin":{"constant_value":"Q2"},
					"auth":[{"code":{"constant_value":"Q10"}}],"key_wo":{"constant_value":"Q11"}}}]}}}}}`), keyed)
	assert.NotContains(t, text(t, p), "Q")
	assert.Contains(t, text(t, p), "shown")
	requireStable(t, p, keyed)
}

func TestSecretsThatAreWordsOfTheFormatHideNoChange(t *testing.T) {
	words := []string{
		"create", "delete", "managed", "address", "actions", "resource_changes", "azurerm_role_assignment", "registry",
		"role_definition_name", "security_rule", "direction", "source_address_prefix", "module.net", "constant_value",
		"number", "location", "azurerm", "format_version", "data_sources", "redacted", "connection",
	}
	for _, name := range []string{plantest.Create, plantest.Change} {
		eachEngine(t, name, func(t *testing.T, data []byte) {
			how := plan.Redaction{Key: keyed.Key, Secrets: words}
			p := redacted(t, data, how)
			assert.Equal(t, text(t, redacted(t, data, keyed)), text(t, p))
			requireStable(t, p, how)
		})
	}
	body := `{"properties":{"securityRules":1},"tags":{"securityRules":1}}`
	p := redacted(t, single(`"create"`, `"after":{"body":`+body+`}`), plan.Redaction{Secrets: []string{"securityRules"}})
	assert.JSONEq(t, `{"properties":{"securityRules":1},"tags":{"[redacted]":1}}`, marshal(t, after(p, "body")))
}

func TestACopyOfAHugeSecretIsRemoved(t *testing.T) {
	huge := strings.Repeat(`CANARY-\"\n`, 250_000)
	p := redacted(t, single(`"create"`, `"after":{"a":"`+huge+`","b":"<`+huge+`>"},"after_sensitive":{"a":true}`),
		plan.Redaction{})
	assert.Equal(t, object{"a": plan.Marker, "b": "<" + plan.Marker + ">"}, after(p))
}

func TestKeysThatBecomeEqualAreAllKept(t *testing.T) {
	p := redacted(t, single(`"create"`, `"after":{"tags":{"Secret-A":1,"Secret-B":2}}`),
		plan.Redaction{Secrets: []string{"Secret-A", "Secret-B"}})
	assert.Equal(t, object{"[redacted]": json.Number("1"), "[redacted] (2)": json.Number("2")}, after(p, "tags"))
}

func TestTypingASecretsMarkerDoesNotKeepTheFingerprint(t *testing.T) {
	for _, marks := range []string{`{"a":true}`, `{}`} {
		how := plan.Redaction{Key: keyed.Key, Secrets: []string{"the real secret"}}
		with := func(value any) *plan.Plan {
			return redacted(t, single(`"create"`, `"after":{"a":`+marshal(t, value)+`},"after_sensitive":`+marks), how)
		}
		approved := with("the real secret")
		forged := with(after(approved, "a"))
		assert.NotEqual(t, approved.Fingerprint(noContext), forged.Fingerprint(noContext))
		requireStable(t, forged, how)
	}
}

func TestAPlanThatClaimsToBeRedactedIsRedactedAllTheSame(t *testing.T) {
	p := redacted(t, planOf(`"plangate_redaction":{}`, changesOf(changeOf("it", `"create"`,
		`"after":{"a":"[redacted] CANARY-1","b":"[redacted] CANARY-1"},"after_sensitive":{"a":true}`))), keyed)
	assert.NotContains(t, text(t, p), plantest.Canary)
}

func TestMarkersDependOnTheKey(t *testing.T) {
	data := single(`"create"`, `"after":{"a":"x"},"after_sensitive":{"a":true}`)
	one := after(redacted(t, data, keyed), "a")
	assert.Regexp(t, `^\[redacted:[0-9a-f]{32}\]$`, one)
	assert.NotEqual(t, one, after(redacted(t, data, plan.Redaction{Key: []byte("another")}), "a"))
	assert.Equal(t, `"[redacted]"`, plan.WithoutDigests(marshal(t, one)))
}

func TestAnUnseededOutputIsShownAfterScrubbingAndSeedsNothing(t *testing.T) {
	const marked = `"actions":["create"],"before_sensitive":true,"after_sensitive":true`
	data := planOf(
		changesOf(changeOf("it", `"create"`, `"after":{"region":"westeurope"}`)),
		`"output_changes":{"plain":{`+marked+`,"after":["westeurope","u:CANARY-1"]},"key":{`+marked+`,"after":"CANARY-1"}}`,
		`"planned_values":{"outputs":{"plain":{"sensitive":true,"value":["westeurope"]}}}`,
		`"prior_state":{"values":{"outputs":{"plain":{"sensitive":true,"value":["westeurope"]}}}}`)
	p := redacted(t, data, plan.Redaction{IsGeneratedOutput: func(name string) bool { return name == "plain" }})
	assert.Equal(t, "westeurope", after(p, "region"))
	assert.Equal(t, plan.Marker, p.Outputs()[0].After)
	assert.Equal(t, []any{"westeurope", "u:[redacted]"}, p.Outputs()[1].After)
	requireStable(t, p, plan.Redaction{})

	assert.Equal(t, plan.Marker, after(redacted(t, data, plan.Redaction{}), "region"))
}

func TestIsRedactedLooksAtEveryPart(t *testing.T) {
	for _, v := range []any{"a [redacted] b", []any{"a", plan.Marker}, object{plan.Marker: 1}, object{"a": plan.Marker}} {
		assert.True(t, plan.IsRedacted(v), "%v", v)
	}
	for _, v := range []any{nil, true, "redacted", []any{"a"}, object{"a": "b"}} {
		assert.False(t, plan.IsRedacted(v), "%v", v)
	}
}
