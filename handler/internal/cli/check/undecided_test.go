package check_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func refers(to ...string) object { return object{"references": to} }

// planWithUnknowns has a disk whose values are unknown for every kind of reason, and a bucket beside it.
func planWithUnknowns(t *testing.T) []byte {
	t.Helper()
	late := refers("a.first.id", "a.first")
	after := object{"name": "logs", "tags": object{"team": "a"}, "rule": []any{object{"ports": []any{80, nil}}}}
	disk := object{"address": "module.m.disk.main[0]", "mode": "managed", "type": "disk", "change": object{
		"actions": []string{"create"}, "after": after, "after_unknown": object{
			"sku": true, "id": true, "zone": true, "tier": true, "expiry": true, "settings": true,
			"each": true, "named": true, "late": true, "local": true,
			"tags": object{"owner": true}, "rule": []any{object{"ports": []any{false, true}, "id": true}},
		},
	}}
	bucket := object{"address": "bucket.main", "mode": "managed", "type": "bucket", "change": object{
		"actions": []string{"create"}, "after": after, "after_unknown": object{"sku": true},
	}}
	doc := planOf(disk, bucket)
	doc["variables"] = object{"options": object{"value": object{"days": 3, "zone": nil}}}
	doc["planned_values"] = object{"root_module": object{"child_modules": []any{object{"resources": []any{
		object{"address": disk["address"], "type": "disk", "values": after},
	}}}}}
	doc["configuration"] = object{"root_module": object{
		"resources": []any{object{"address": "bucket.main"}},
		"module_calls": object{"m": object{
			"expressions": object{
				"sku": late, "options": refers("var.options"),
				"name": refers("bucket.main.name", "bucket.main"), "late": refers("bucket.main.sku", "bucket.main"),
			},
			"module": object{"variables": object{"tier": object{"default": nil}}, "resources": []any{object{
				"address": "disk.main", "for_each_expression": refers("var.options"),
				"expressions": object{
					"each": refers("each.value.kind", "each.value"), "named": refers("var.name"), "late": refers("var.late"),
					"local": refers("local.kind"),
					"sku":   refers("var.sku"), "tier": refers("var.tier"), "zone": refers("var.options.zone", "var.options"),
					"expiry": refers("var.options.days", "var.options"), "tags": late, "settings": object{},
					"rule": []any{object{"ports": late}},
				},
			}}},
		}},
	}}
	return encode(t, doc)
}

// undecidedOf returns the verdict, and the messages of the undecided findings.
func undecidedOf(t *testing.T, planJSON []byte, policy string) (verdict string, messages []string) {
	t.Helper()
	r := run(t, planJSON, "--policy", policy, "--output", "json", "-")
	var evaluated struct {
		Verdict  string
		Findings []struct {
			Level, Address, Message string
			Undecided               bool
		}
	}
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &evaluated), r.stderr)
	for _, f := range evaluated.Findings {
		if f.Undecided {
			assert.Equal(t, "review", f.Level)
			messages = append(messages, f.Address+" "+f.Message)
		}
	}
	return evaluated.Verdict, messages
}

func TestARuleThatDependsOnAnUnknownValueIsUndecided(t *testing.T) {
	for condition, path := range map[string]string{
		`r.change.after.sku == "LRS"`:                               "sku",
		`object.get(r.change.after, "sku", "") == "LRS"`:            "sku",
		`object.get(r, ["change", "after", "sku"], "") == "LRS"`:    "sku",
		`is_local(r.change.after)`:                                  "sku",
		`is_local(object.union(r.change.after, {"a": 1}))`:          "sku",
		`everything[_].values.sku == "LRS"`:                         "sku",
		`some name in {"sku"}; r.change.after[name] == "LRS"`:       "sku",
		`input.resource_changes[0].change.after.sku == "LRS"`:       "sku",
		`count([1 | r.change.after.sku == "LRS"]) > 0`:              "sku",
		`is_local(planned[_].values)`:                               "sku",
		`r.change.after.tags.owner == "nobody"`:                     "tags.owner",
		`r.change.after.tags[_] == "nobody"`:                        "tags.owner",
		`r.change.after.settings.tls == "1.0"`:                      "settings",
		`r.change.after.expiry > "2030"`:                            "expiry",
		`r.change.after.sku == "LRS"; r.change.after_unknown.id`:    "sku",
		`object.subset(r.change.after, {"sku": "LRS"})`:             "sku",
		`r.change.after.tags == {"owner": "nobody"}`:                "tags.owner",
		`json.filter(r.change.after, ["sku"]) == {"sku": "LRS"}`:    "sku",
		`walk(r.change.after, [p, v]); "owner" in p; v == "nobody"`: "tags.owner",
		`some v in all_values; v.sku == "LRS"`:                      "sku",
		`v := all_values[_]; v.sku == "LRS"`:                        "sku",
		`r.change.after.late == "x"`:                                "late",
		`r.change.after.local == "x"`:                               "local",
		`22 in r.change.after.rule[_].ports`:                        "rule[0].ports[1]",
	} {
		t.Run(condition, func(t *testing.T) {
			policy := policyDir(t, fmt.Sprintf(`deny contains "no" if { some r in input.resource_changes; %s }
is_local(values) if values.sku == "LRS"
everything contains {"values": input.resource_changes[_].change.after}
all_values contains input.resource_changes[_].change.after
planned := input.planned_values.root_module.child_modules[0].resources`, condition))

			verdict, messages := undecidedOf(t, planWithUnknowns(t), policy)

			assert.Equal(t, "review", verdict)
			require.Len(t, messages, 1)
			assert.Regexp(t, `^module.m.disk.main\[0] Cannot tell: main.rego:[23] reads `, messages[0])
			assert.Contains(t, messages[0], " reads "+path+", which is known only after apply.")
		})
	}
}

func TestUnknownValuesThatDoNotMatterMakeNoFinding(t *testing.T) {
	const each = `some r in input.resource_changes; `
	for name, source := range map[string]string{
		"computed by the provider": `deny contains "no" if { ` + each + `r.change.after.id == "x" }`,
		"computed in a block":      `deny contains "no" if { ` + each + `r.change.after.rule[_].id == "x" }`,
		"null by default":          `deny contains "no" if { ` + each + `r.change.after.tier == "x" }`,
		"null from the root":       `deny contains "no" if { ` + each + `r.change.after.zone == "x" }`,
		"of a known for_each":      `deny contains "no" if { ` + each + `r.change.after.each == "x" }`,
		"from a known attribute":   `deny contains "no" if { ` + each + `r.change.after.named == "x" }`,
		"of another type":          `deny contains "no" if { ` + each + `r.type == "bucket"; r.change.after.sku == "x" }`,
		"beside a known one":       `deny contains "no" if { ` + each + `r.change.after.tags.team == "x" }`,
		"among all attributes":     `deny contains "sku" if { ` + each + `r.change.after[_] == "x" }`,
		"only a warning":           `warn contains "no" if { ` + each + `r.change.after.sku == "x" }`,
		"excepted": `deny contains "no" if { ` + each + `r.change.after.sku == "x" }
			exception contains [""]`,
		"the rule asks itself": `deny contains "no" if { ` + each +
			`r.change.after.sku == "x"; not r.change.after_unknown.sku }`,
		"another rule asks": `deny contains "no" if { ` + each + `r.change.after.sku == "x" }
			warn contains "late" if { ` + each + `r.change.after_unknown.sku }`,
	} {
		t.Run(name, func(t *testing.T) {
			verdict, _ := undecidedOf(t, planWithUnknowns(t), policyDir(t, source))

			assert.Equal(t, "accepted", verdict)
		})
	}
}

func TestHandlingOneUnknownValueDoesNotCoverAnother(t *testing.T) {
	policy := policyDir(t, `deny contains "no" if input.resource_changes[_].change.after.sku == "LRS"
warn contains "late" if input.resource_changes[_].change.after_unknown.expiry`)

	verdict, _ := undecidedOf(t, planWithUnknowns(t), policy)

	assert.Equal(t, "review", verdict)
}

func TestARuleThatObjectsAnywayIsNotAlsoUndecided(t *testing.T) {
	policy := policyDir(t,
		`deny contains r.address if { some r in input.resource_changes; not r.change.after.sku == "GRS" }`)

	verdict, messages := undecidedOf(t, planWithUnknowns(t), policy)

	assert.Equal(t, "blocked", verdict)
	assert.Empty(t, messages)
}

func TestAdviceOnAResourceDoesNotHideItsUnknownValues(t *testing.T) {
	policy := policyDir(t, `deny contains "no" if input.resource_changes[_].change.after.sku == "LRS"
deny contains {"msg": "a hint", "level": "advise", "address": input.resource_changes[_].address}`)

	verdict, _ := undecidedOf(t, planWithUnknowns(t), policy)

	assert.Equal(t, "review", verdict)
}

func TestARuleThatReadsMissingDataNeverPassesSilently(t *testing.T) {
	const each = `deny contains "no" if { some r in input.resource_changes; `
	for source, missing := range map[string]string{
		each + `r.type in data.denied }`:                                                     "data.denied",
		each + `data.config.denied[_] == r.type }`:                                           "data.config.denied",
		each + `not r.type in data.allowed }`:                                                "data.allowed",
		each + `not fine(r) } | fine(r) if not data.denied[r.type]`:                          "data.denied",
		each + `bad } | default bad := false | bad if data.denied`:                           "data.denied",
		each + `r.type in cfg.denied } | cfg := data.config`:                                 "data.config.denied",
		each + `cfg := data.config; r.type in cfg.denied }`:                                  "data.config.denied",
		each + `some name in ["config"]; r.type in data[name].denied }`:                      "data[_].denied",
		each + `some name in ["config"]; r.type in data[name].Denied }`:                      "",
		each + `r.type in cfg.Denied } | cfg := data.config`:                                 "",
		each + `data.config[r.type] }`:                                                       "",
		each + `r.type in data.Denied }`:                                                     "",
		each + `r.type == "other"; r.type in data.denied }`:                                  "",
		each + `not exempt(r); r.type == "other" } | exempt(r) if r.type in data.exemptions`: "",
		each + `limit > 9 } | default limit := 1 | limit := data.limit`:                      "",
	} {
		t.Run(source, func(t *testing.T) {
			policy := policyDir(t, strings.ReplaceAll(source, " | ", "\n"))
			writeFile(t, policy, "data.json", []byte(`{"Denied": ["x"], "config": {"Denied": ["x"]}}`))

			verdict, messages := undecidedOf(t, encode(t, planOf(creation("a.b", object{}, false))), policy)

			if missing == "" {
				assert.Equal(t, "accepted", verdict, messages)
				return
			}
			require.Len(t, messages, 1)
			assert.Contains(t, messages[0], " reads "+missing+", which no file of the bundle defines")
		})
	}
}
