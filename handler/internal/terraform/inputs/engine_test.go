package inputs_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

var seed = flag.Uint64("seed", 1, "the seed of the generated types and values")

// trial is one test case: the body of a variable "x", and the JSON value that it is given.
type trial struct {
	body  string
	value json.RawMessage
}

func (c trial) String() string { return c.body + "given " + string(c.value) }

func (c trial) read(t *testing.T) ([]inputs.Variable, map[string]any) {
	t.Helper()
	return variables(t, "variable \"x\" {\n"+c.body+"\n}"), decode(t, `{"x":`+string(c.value)+`}`)
}

// plan passes each trial to a module as a deployment does. It returns the engine's errors by index or, if there are
// none, the values that the module received.
func plan(t *testing.T, engine testenv.Engine, trials []trial) (refused map[int]string, seen []json.RawMessage) {
	t.Helper()
	var root, child, all strings.Builder
	values := map[string]json.RawMessage{}
	for i, c := range trials {
		fmt.Fprintf(&root, "x%d = var.in.x%[1]d\n", i)
		fmt.Fprintf(&child, "variable \"x%d\" {\n%s\n}\n", i, strings.ReplaceAll(c.body, "var.x", fmt.Sprint("var.x", i)))
		fmt.Fprintf(&all, "var.x%d,", i)
		values[fmt.Sprint("x", i)] = c.value
	}
	tfvars, err := json.Marshal(map[string]any{"in": values})
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "m"), 0o700))
	for name, text := range map[string]string{
		"main.tf": "module \"m\" {\n" + root.String() + "source = \"./m\"\n}\nvariable \"in\" {}\n" +
			"output \"all\" { value = module.m.all }\n",
		"m/main.tf":             child.String() + "output \"all\" { value = jsonencode([" + all.String() + "]) }\n",
		"terraform.tfvars.json": string(tfvars),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), engine.Path, args...)
		cmd.Dir, cmd.Env = dir, testenv.EngineEnv(t)
		return cmd.CombinedOutput()
	}
	out, err := run("get")
	require.NoError(t, err, "%s", out)
	out, err = run("apply", "-auto-approve", "-json")
	refused, seen = readMessages(t, out)
	require.Equal(t, err != nil, len(refused) > 0, "%s", out)
	return refused, seen
}

func readMessages(t *testing.T, out []byte) (refused map[int]string, seen []json.RawMessage) {
	t.Helper()
	refused = map[int]string{}
	for line := range bytes.Lines(out) {
		var message struct {
			Diagnostic struct {
				Severity, Detail string
				Snippet          struct{ Code string }
			}
			Outputs struct{ All struct{ Value string } }
		}
		require.NoError(t, json.Unmarshal(line, &message), "%s", out)
		if d := message.Diagnostic; d.Severity == "error" {
			// The engines point at the argument or at the declaration.
			_, rest, _ := strings.Cut(d.Snippet.Code, "x")
			var index int
			_, err := fmt.Sscanf(rest, "%d", &index)
			require.NoError(t, err, "%s", line)
			refused[index] = d.Detail
		}
		if all := message.Outputs.All.Value; all != "" {
			require.NoError(t, json.Unmarshal([]byte(all), &seen))
		}
	}
	return refused, seen
}

func fitsSchema(t *testing.T, declared []inputs.Variable, values map[string]any) bool {
	t.Helper()
	text, err := inputs.Schema(declared)
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:inputs", decode(t, string(text))))
	schema, err := compiler.Compile("urn:inputs")
	require.NoError(t, err)
	return schema.Validate(values) == nil
}

func TestGeneratedInputsAreCheckedAndCompletedAsByTheEngines(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	trials := make([]trial, 500)
	for i := range trials {
		trials[i] = g.trial()
	}
	for _, engine := range testenv.Engines(t) {
		t.Run(engine.Name, func(t *testing.T) {
			refused, _ := plan(t, engine, trials)
			var accepted []trial
			for i, c := range trials {
				reason, isRefused := refused[i]
				declared, values := c.read(t)
				faults := inputs.Check(declared, values)
				assert.Equal(t, isRefused, len(faults) > 0, "%s\nengine: %s\nhere: %v", c, reason, faults)
				// JSON Schema cannot say that the elements of a collection are alike.
				if len(faults) == 0 || !strings.Contains(faults[0].Message, "of one type") {
					assert.Equal(t, !isRefused, fitsSchema(t, declared, values), "the schema on %s", c)
				}
				if !isRefused {
					accepted = append(accepted, c)
				}
			}
			require.Greater(t, min(len(accepted), len(refused)), len(trials)/5, "both verdicts must be common")

			_, seen := plan(t, engine, accepted)
			require.Len(t, seen, len(accepted))
			for i, c := range accepted {
				declared, values := c.read(t)
				final, err := inputs.FinalValue(declared[0], values)
				require.NoError(t, err, "%s", c)
				assert.Equal(t, string(seen[i]), string(final), "%s", c)
			}
		})
	}
}

func TestValidationsGiveTheEnginesVerdict(t *testing.T) {
	var trials []trial
	add := func(variableType, condition string, values ...string) {
		for _, value := range values {
			trials = append(trials, trial{value: json.RawMessage(value), body: fmt.Sprintf(
				"type = %s\nvalidation {\ncondition = %s\nerror_message = \"No.\"\n}", variableType, condition)})
		}
	}
	add("string", `can(regex("^[a-z]{3,5}$", var.x))`, `"abc"`, `"ABC"`, `null`)
	add("string", `var.x == null ? true : contains(["a", "1"], lower(var.x))`, `"A"`, `1`, `"b"`, `null`)
	add("any", `try(length(var.x), 0) == 2`, `"ab"`, `"e\u0301"`, `[1,2]`, `{"a":1,"b":2}`, `{}`, `22`, `null`)
	add("string", `startswith(var.x, "a") && endswith(var.x, "z") && !strcontains(var.x, "-")`, `"az"`, `"a-z"`, `"a"`)
	add("list(bool)", `alltrue(var.x)`, `[]`, `[true]`, `[true,false]`, `[null]`, `["true"]`)
	add("set(bool)", `anytrue(var.x)`, `[]`, `[true,false]`, `[null]`, `[null,true]`)
	add("string", `can(cidrhost(var.x, 0))`, `"10.0.0.0/8"`, `"10.0.0.1/32"`, `"10.0.0.0"`, `"10.0.0.0/33"`, `"fd00::/8"`)
	add("string", `cidrhost(var.x, 0) == "10.1.0.0"`, `"10.1.2.3/16"`, `"10.1.2.3/24"`)
	add("string", `try(cidrnetmask(var.x), "") == "255.255.0.0"`, `"10.1.0.0/16"`, `"10.0.0.0/8"`, `"fd00::/16"`, `"x"`)
	add("string", `try(cidrsubnet(var.x, 0, 0), "") == var.x`, `"10.1.0.0/16"`, `"10.1.0.1/16"`, `"10.1.0.0"`)
	add("string", `can(timeadd(var.x, "0s"))`, `"2026-03-02T09:30:00Z"`, `"2026-03-02"`, `"2026-02-30T09:30:00Z"`)
	add("string", `element(split("/", var.x), 2) == "a"`, `"c/b/a"`, `"a/b"`, `"a/b/c"`)
	add("number", `var.x == 9007199254740993`, `9007199254740993`, `9007199254740992`)
	add("number", `floor(var.x) == var.x && var.x % 2 == 0`, `4`, `"4"`, `4.5`, `5`)
	add("list(string)", `length(distinct(var.x)) == length(var.x)`, `["a","b"]`, `["1",1]`)
	add("map(string)", `length(setsubtract(keys(var.x), ["a", "b"])) == 0`, `{"a":""}`, `{"c":""}`)
	add("string", `can(tonumber(var.x))`, `"1.5"`, `"one"`)
	add(`map(object({size = optional(number, 3)}))`, `alltrue([for v in var.x : v.size > 2])`,
		`{"a":{}}`, `{"a":{"size":null}}`, `{"a":{},"b":{"size":1}}`)
	add("map(number)", `lookup(var.x, "a", "1") == 1`, `{}`, `{"a":1}`, `{"a":2}`, `{"a":null}`)
	add("any", `try(lookup(var.x, "a", null) == null, false)`, `{}`, `{"a":1}`, `{"a":null}`, `null`, `[]`, `"a"`)
	add("map(bool)", `can(lookup(var.x, 1))`, `{}`, `{"1":true}`)
	add("map(bool)", `can(lookup(var.x, "a", [])) == var.x.a`, `{"a":true}`, `{"a":false}`)
	add("string", `coalesce(var.x, 1) == "1"`, `null`, `""`, `"1"`, `"2"`)
	add("any", `try(coalesce(var.x, "b") == "b", false)`, `null`, `""`, `0`, `[]`, `"b"`)
	add("string", `can(coalesce(var.x, ""))`, `null`, `""`, `"a"`)
	add("string", `try(coalesce(null, var.x, "b"), "") == "b"`, `null`, `""`, `"a"`)
	add("string", `replace(var.x, "/", ".") == "a.b"`, `"a/b"`, `"a-b"`)
	add("string", `replace(var.x, "/^(.)-+/", "$1") == "ab"`, `"a--b"`, `"ab-"`)
	add("string", `can(replace("a", var.x, ""))`, `"/(/"`, `"("`, `"//"`, `null`)
	add("any", `try(format("%03d-%s", var.x, "a"), "") == "007-a"`, `7`, `"7"`, `8`, `7.5`, `null`, `[]`)
	add("any", `format("%v", var.x) == "null"`, `null`, `1`)
	add("string", `can(jsondecode(var.x))`, `"{\"a\":[1]}"`, `"{a:1}"`, `""`, `"1 2"`, `"null"`, `null`)
	add("string", `try(jsondecode(var.x).a > 1, false)`, `"{\"a\":2}"`, `"{\"a\":1}"`, `"[]"`)

	for _, engine := range testenv.Engines(t) {
		refused, _ := plan(t, engine, trials)
		for i, c := range trials {
			_, isRefused := refused[i]
			assert.Equal(t, isRefused, len(inputs.Check(c.read(t))) > 0, "%s on %s", engine.Name, c)
		}
	}
}
