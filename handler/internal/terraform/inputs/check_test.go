package inputs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

func variables(t testing.TB, source string) []inputs.Variable {
	t.Helper()
	tree, err := archive.NewTree(archive.Files{"main.tf": {Data: []byte(source)}})
	require.NoError(t, err)
	m, faults, err := tfconfig.Read(tree, "", protocol.OpenTofu)
	require.NoError(t, err, source)
	require.Empty(t, faults, source)
	return m.Variables
}

func decode(t testing.TB, text string) (values map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&values))
	return values
}

func validated(variableType, condition, message string) string {
	return fmt.Sprintf("variable \"x\" {\ntype = %s\nvalidation {\ncondition = %s\nerror_message = %s\n}\n}\n",
		variableType, condition, message)
}

func TestEveryFaultIsNamedWithItsFix(t *testing.T) {
	declared := variables(t, `
		variable "name" { type = string }
		variable "location" {
			type     = string
			nullable = false
		}
		variable "note" { default = null }
		variable "tags" { type = map(string) }
		variable "mixed" { type = list(any) }
		variable "subnets" { type = list(object({ prefix = string, public = optional(bool) })) }`)

	faults := inputs.Check(declared, decode(t, `{"names": "a", "location": null, "zzzzzzzz": 1, "tags": {"owner": []},
		"mixed": [1, {}], "subnets": [{"prefix": "a"}, {"Public": true}, {"prefix": "b", "public": "yes"}]}`))

	assert.Equal(t, problem.Fields{
		{Name: "name", Message: "this input is required; give a string"},
		{Name: "location", Message: "this input may not be null; give a string"},
		{Name: "tags.owner", Message: "this must be a string"},
		{Name: "mixed", Message: `the elements of a list, set or map of "any" must all be of one type; make them alike`},
		{Name: "subnets[1].Public", Message: `there is no such attribute; did you mean "public"?`},
		{Name: "subnets[1].prefix", Message: "this attribute is required; give a string"},
		{Name: "subnets[2].public", Message: "this must be true or false"},
		{Name: "names", Message: `the module has no such input; did you mean "name"?`},
		{Name: "zzzzzzzz", Message: "the module has no such input; remove it, " +
			"or use one of location, mixed, name, note, subnets, tags"},
	}, faults)
}

func TestAnUnknownFitsAnywhereButHidesNoOtherFault(t *testing.T) {
	declared := variables(t, validated(`object({ ids = list(string), size = number, rest = optional(map(any)) })`,
		`length(var.x.ids[0]) > 3 && var.x.size > 0`, `"Too small."`))
	check := func(value any) problem.Fields { return inputs.Check(declared, map[string]any{"x": value}) }
	unknown := inputs.Unknown{}

	assert.Empty(t, check(unknown))
	assert.Empty(t, check(map[string]any{"ids": unknown, "size": unknown}))
	assert.Empty(t, check(map[string]any{
		"ids": []any{unknown, "a"}, "size": json.Number("1"), "rest": map[string]any{"a": unknown, "b": []any{}},
	}))
	assert.Equal(t, problem.Fields{{Name: "x.size", Message: "this must be a number"}},
		check(map[string]any{"ids": unknown, "size": "big"}))
	assert.Equal(t, problem.Fields{{Name: "x", Message: "Too small."}},
		check(map[string]any{"ids": []any{"a", unknown}, "size": json.Number("1")}))
}

func TestNoMessageQuotesAValue(t *testing.T) {
	for message, want := range map[string]string{
		`"Use 20 characters, not ${var.x}."`:        "Use 20 characters, not ….",
		`format("%q is too short.", var.x)`:         "… is too short.",
		"<<-EOT\n  Too short:\n  ${var.x}\n  EOT":   "Too short:\n…",
		`"One of ${join(", ", ["a", "b"])}, 100%."`: "One of a, b, 100%.",
		`var.x`:          "the module requires that length(var.x) >= 20",
		`"${var.x}"`:     "the module requires that length(var.x) >= 20",
		`local.sentence`: "the module requires that length(var.x) >= 20",
	} {
		declared := variables(t, validated("string", "length(var.x) >= 20", message))
		faults := inputs.Check(declared, decode(t, `{"x": "hunter2"}`))
		assert.Equal(t, problem.Fields{{Name: "x", Message: want}}, faults)
	}

	secrets := variables(t, "variable \"x\" {\ntype = map(number)\nsensitive = true\n}")
	assert.Equal(t, problem.Fields{{Name: "x.*", Message: "this must be a number"}},
		inputs.Check(secrets, decode(t, `{"x": {"hunter2": "hunter2"}}`)))
}

func TestAValidationSeesOtherVariablesAndDefaults(t *testing.T) {
	declared := variables(t, `
		variable "encrypted" { default = false }
		variable "key" {
			default = null
			validation {
				condition     = !var.encrypted || var.key != null
				error_message = "Encryption needs a key."
			}
		}`)
	assert.Empty(t, inputs.Check(declared, nil))
	assert.Equal(t, problem.Fields{{Name: "key", Message: "Encryption needs a key."}},
		inputs.Check(declared, decode(t, `{"encrypted": true}`)))
}

func TestWhatCannotBeEvaluatedIsLeftToThePlan(t *testing.T) {
	for _, condition := range []string{
		`can(yamldecode(var.x))`, `try(local.sizes[var.x], false)`, `fileexists(var.x)`, `var.x == data.a.b.c`,
		`can(provider::azapi::parse(var.x))`, `can(cidrhost(var.x, 0))`, `try(tonumber(var.x) % 2, 0) == 1 && local.y`,
	} {
		declared := variables(t, validated("string", condition, `"No."`))
		assert.Empty(t, inputs.Check(declared, decode(t, `{"x": "010.0.0.0/8"}`)), condition)
	}
}

// Each of these would take hours if it were computed.
func TestAbsurdValuesAreRefusedOrLeftAlone(t *testing.T) {
	for _, variableType := range []string{"string", "number", "any"} {
		declared := variables(t, validated(variableType, `"${var.x}!" != ""`, `"No."`))
		for _, number := range []string{"1e999999999", "-1E-999999999", "1e99999999999999999999", strings.Repeat("9", 151)} {
			faults := inputs.Check(declared, map[string]any{"x": json.Number(number)})
			assert.Equal(t, problem.Fields{{Name: "x", Message: inputs.ErrNumberRange.Error()}}, faults)
		}
	}
	text := map[string]any{"x": "1e99999999"}
	assert.Len(t, inputs.Check(variables(t, `variable "x" { type = number }`), text), 1)
	assert.Empty(t, inputs.Check(variables(t, validated("string", `tostring(tonumber(var.x)) == ""`, `"No."`)), text))

	cubic := validated("list(string)",
		`alltrue(flatten([for a in var.x : [for b in var.x : [for c in var.x : false]]]))`, `"No."`)
	assert.Empty(t, inputs.Check(variables(t, cubic), decode(t, `{"x":[`+strings.Repeat(`"a",`, 900)+`"a"]}`)))

	deep := decode(t, `{"x":`+strings.Repeat("[", 5000)+strings.Repeat("]", 5000)+`}`)
	assert.Contains(t, inputs.Check(variables(t, `variable "x" {}`), deep)[0].Message, "64 levels")

	long := decode(t, `{"x":[`+strings.Repeat(`"a",`, 100_000)+`"a"]}`)
	assert.Empty(t, inputs.Check(variables(t, `variable "x" { type = list(any) }`), long))
	assert.Len(t, inputs.Check(variables(t, `variable "x" { type = list(bool) }`), long), 100)
}

func TestTheSchemaShowsDefaultsExactlyAndKeepsSecretOnesBack(t *testing.T) {
	schema, err := inputs.Schema(variables(t, `
		variable "id" {
			type    = number
			default = 9007199254740993
		}
		variable "none" { default = null }
		variable "password" {
			default   = "hunter2"
			sensitive = true
		}
		variable "disk" {
			description = "The disk."
			type        = object({ cache = optional(object({ on = optional(any, true) }), {}) })
			nullable    = false
		}`))
	require.NoError(t, err)
	assert.Equal(t, decode(t, `{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "type": ["object"], "additionalProperties": false,
		"required": ["disk"],
		"properties": {
			"id": {"type": ["number", "string", "null"], "default": 9007199254740993,
				"pattern": "^[+-]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][+-]?[0-9]+)?$"},
			"none": {"default": null},
			"password": {"writeOnly": true},
			"disk": {"description": "The disk.", "type": ["object"], "additionalProperties": false, "properties": {
				"cache": {"type": ["object", "null"], "additionalProperties": false, "default": {"on": true},
					"properties": {"on": {"default": true}}}}}}}`), decode(t, string(schema)))
}

func TestTypesAreComparedByMeaning(t *testing.T) {
	for _, c := range []struct {
		before, after string
		same, wider   bool
	}{
		{"object({a=string,b=bool})", "object({\nb = bool # Why.\na = string\n})", true, true},
		{"map(object({a=string}))", "map(object({a=string,b=optional(bool)}))", false, true},
		{"object({a=optional(number,1)})", "object({a=optional(number,2)})", false, true},
		{"list(number)", "set(string)", false, true},
		{"object({a=string})", "object({a=string,b=bool})", false, false},
		{"object({a=optional(string)})", "object({a=string})", false, false},
		{"object({a=string})", "object({})", false, false},
		{"any", "string", false, false},
	} {
		same, wider := inputs.CompareTypes(c.before, c.after)
		assert.Equal(t, []bool{c.same, c.wider}, []bool{same, wider}, "%s to %s", c.before, c.after)
	}
}
