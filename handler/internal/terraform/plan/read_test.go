package plan_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

func compress(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return out.String()
}

func fromPowerShell(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text + "\r\n")) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

func indent(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, json.Indent(&out, []byte(text), "", "  "))
	return out.String()
}

func TestAPlanReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := strings.TrimSpace(string(plantest.JSON(t, plantest.Create, plantest.Terraform)))
	want := unmarshal(t, []byte(clean))
	for name, file := range map[string]string{
		"clean":             clean,
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            fromPowerShell(clean),
		"indented, CRLF":    strings.ReplaceAll(indent(t, clean), "\n", "\r\n"),
		"sorted keys":       marshal(t, want),
		"gzip":              compress(t, clean),
		"gzip of UTF-16":    compress(t, fromPowerShell(clean)),
		"time stamps":       "2026-01-15T10:00:00Z Run show\n2026-01-15T10:00:01Z " + clean + "\n",
		"colour codes":      "\x1b[0m" + clean + "\x1b[0m\n",
		"braces in the log": "{step 3}\n" + `{"level":"info"}` + "\n" + clean + "\n{done\n",
		"printed twice":     clean + "\n" + clean,
		"GitHub's wrapper": "[command]/opt/terraform-bin show -json tfplan\n" + clean + "\n::debug::stdout: " +
			clean[:500] + "%0A\n::set-output name=exitcode::0\n",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, read(t, file).Document()) })
	}
}

func TestARefusalSaysWhatTheFileIsAndWhatToDo(t *testing.T) {
	clean := string(plantest.JSON(t, plantest.Create, plantest.OpenTofu))
	other := string(plantest.JSON(t, plantest.Drift, plantest.OpenTofu))
	zipped, pretty := compress(t, clean), indent(t, clean)
	const show = "show -json tfplan"
	for name, c := range map[string]struct{ file, code, says string }{
		"empty":               {" \r\n", "empty_plan", show},
		"empty state":         {`{"format_version":"1.0"}`, "state_file", show},
		"encrypted":           {`{"serial":1,"lineage":"x","encrypted_data":"AA=="}`, "binary_plan", "encrypted"},
		"other JSON":          {`{"name":"x"}`, "not_a_plan", show},
		"a fixture":           {`{"resource_changes":[]}`, "not_a_plan", "no format_version"},
		"a list":              {`[1]`, "not_a_plan", show},
		"validate's output":   {`{"format_version":"1.0","valid":true}`, "not_a_plan", "validate"},
		"cut off":             {clean[:9000], "plan_cut_off", show},
		"cut off at once":     {clean[:5], "plan_cut_off", show},
		"cut off, indented":   {pretty[:9000], "plan_cut_off", show},
		"cut off, UTF-16":     {fromPowerShell(clean)[:9001], "plan_cut_off", show},
		"cut off, gzip":       {zipped[:900], "plan_cut_off", show},
		"damaged gzip":        {zipped[:900] + "junk" + zipped[900:], "damaged_plan", "Compress"},
		"cut off in a log":    {"go\n" + clean[:9] + `version":"1` + "\nexit 1\n", "damaged_plan", "line 2, column 21"},
		"a second, cut off":   {other + clean[:9000], "plan_cut_off", show},
		"a stray brace":       {strings.Replace(clean, `,"resource_changes"`, `},"x"`, 1), "damaged_plan", show},
		"two plans":           {clean + other, "several_plans", "each on its own"},
		"a code page":         {"caf\xe9\n" + clean, "unsupported_encoding", "UTF-8"},
		"errored":             {`{"format_version":"1.2","errored":true}`, "plan_errored", "Fix the errors"},
		"format 2":            {`{"format_version":"2.0","planned_values":{}}`, "unknown_plan_format", "is 2.0"},
		"format as a number":  {`{"format_version":1.2,"planned_values":{}}`, "unknown_plan_format", "Upgrade"},
		"unknown action":      {single(`"melt"`, `"after":{}`), "unknown_plan_action", `demo_thing.it is ["melt"]`},
		"unknown pair":        {single(`"update","delete"`, `"after":{}`), "unknown_plan_action", "Upgrade"},
		"no action":           {single(``, `"after":{}`), "unknown_plan_action", "is []"},
		"changes not a list":  {planOf(`"resource_changes":{}`), "damaged_plan", "resource_changes must be a list"},
		"change not whole":    {planOf(changesOf(`{"address":"a.b"}`)), "damaged_plan", "actions of a.b"},
		"no address":          {planOf(changesOf(`null`)), "damaged_plan", "resource_changes[0]"},
		"after not an object": {single(`"create"`, `"after":1`), "damaged_plan", "resource_changes[0].change.after"},
		"unknown output action": {
			planOf(`"output_changes":{"x":{"actions":["melt"]}}`), "unknown_plan_action", "output.x",
		},
		"unknown deferred action": {
			planOf(`"deferred_changes":[{"resource_change":` + changeOf("it", `"melt"`, `"after":{}`) + `}]`),
			"unknown_plan_action", "melt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := plan.Read(strings.NewReader(c.file))
			require.ErrorContains(t, err, c.says)
			assert.Equal(t, c.code, problem.Code(err))
			assert.True(t, problem.Is(err, problem.Invalid))
			assert.NotContains(t, err.Error(), plantest.Canary)
		})
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(depth int) string {
		return planOf(`"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1))
	}
	redacted(t, nested(plan.MaxDepth), keyed)
	_, err := plan.Read(strings.NewReader(nested(plan.MaxDepth + 1)))
	assert.Equal(t, "plan_too_deep", problem.Code(err))
}

func TestSizeIsLimited(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "plan.json"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(plan.MaxSize+1))
	_, err = plan.Read(file)
	assert.True(t, problem.Is(err, problem.TooLarge))
	assert.ErrorContains(t, err, "256 MiB")
}

func TestAFailureToReadIsNotBlamedOnThePlan(t *testing.T) {
	_, err := plan.Read(iotest.ErrReader(os.ErrClosed))
	require.ErrorIs(t, err, os.ErrClosed)
	assert.Empty(t, problem.Code(err))
}

func TestThePlansOfTerraformJSONAreReadAsItReadsThem(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}",
		"github.com/hashicorp/terraform-json").Output()
	require.NoError(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "*", "plan*.json"))
	require.NoError(t, err)
	require.Greater(t, len(files), 15)
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file))+"/"+filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			var theirs tfjson.Plan
			if json.Unmarshal(data, &theirs) != nil {
				_, err := plan.Read(bytes.NewReader(data))
				require.True(t, problem.Is(err, problem.Invalid), "got %v", err)
				return
			}
			p := read(t, data)
			require.Equal(t, unmarshal(t, data), p.Document())
			p.Redact(keyed)
			assert.Equal(t, summaryOf(theirs), p.Summary())
			requireStable(t, p, keyed)
			assert.NoError(t, json.Unmarshal([]byte(text(t, p)), &tfjson.Plan{}), "a redacted plan is still a plan")
		})
	}
}

func summaryOf(theirs tfjson.Plan) plan.Summary {
	s := plan.Summary{Invoke: len(theirs.ActionInvocations)}
	for _, r := range theirs.ResourceChanges {
		actions := r.Change.Actions
		for count, applies := range map[*int]bool{
			&s.Create: actions.Create(), &s.Update: actions.Update(), &s.Replace: actions.Replace(),
			&s.Delete: actions.Delete(), &s.Move: r.PreviousAddress != "", &s.Import: r.Change.Importing != nil,
		} {
			if applies {
				*count++
			}
		}
	}
	return s
}

func FuzzRead(f *testing.F) {
	f.Add(plantest.GenerateUpdate(2))
	f.Add([]byte("log\n" + single(`"delete","create"`, `"before":{"a":["secret"]},"after":{"a":[{"secret":1}]},`+
		`"after_unknown":{"a":[{"b":true}]},"before_sensitive":{"a":[true]},"replace_paths":[["a",0]]`)))
	f.Add([]byte(fromPowerShell(planOf(`"output_changes":{"x":{"actions":["create"],"after":1}}`))))
	f.Add([]byte(unmarkedCopies))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := plan.Read(bytes.NewReader(data))
		if err != nil {
			require.NotEmpty(t, problem.Code(err))
			return
		}
		require.Equal(t, p.Document(), read(t, text(t, p)).Document())
		summary := p.Summary()
		p.Redact(keyed)
		stored := read(t, text(t, p))
		require.Equal(t, summary, stored.Summary())
		require.Empty(t, plan.Compare(p, noContext, stored, noContext))
		marshal(t, []any{p.Changes(), p.Drift(), p.Deferred(), p.Outputs(), p.Invocations()})
	})
}
