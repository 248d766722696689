package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

func TestADifferenceNamesTheValueThatChanged(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w workspace) {
		w.write("main.tf", `
			data "local_file" "open" { filename = "open.txt" }
			data "local_sensitive_file" "token" { filename = "token.txt" }
			resource "terraform_data" "login" { input = data.local_sensitive_file.token.content }
			resource "terraform_data" "stamped" { input = { at = plantimestamp() } }
			output "seen" { value = data.local_file.open.content }`)
		w.write(".terraform.lock.hcl", w.engine.LockFile(t, "local"))
		w.run(0, "init")
		planWith := func(content string) (p *plan.Plan, stamp string) {
			w.write("open.txt", content)
			w.write("token.txt", plantest.Canary+content)
			p = w.plan()
			return p, marshal(t, p.Document()["timestamp"])
		}
		approved, then := planWith("one")
		time.Sleep(time.Second) // plantimestamp() counts whole seconds.
		fresh, now := planWith("two")

		differences := compare(t, approved, noContext, fresh, noContext)
		require.Equal(t, []plan.Difference{
			{Address: "data.local_file.open", Message: "the data source data.local_file.open now gives a different result"},
			{
				Address: "data.local_sensitive_file.token",
				Message: "the data source data.local_sensitive_file.token now gives a different result",
			},
			{
				Address: "terraform_data.login", Path: "input", Before: `"[redacted]"`, After: `"[redacted]"`,
				Message: "terraform_data.login: the plan for `input` differs in a secret, or in a part that is not shown",
			},
			{
				Address: "terraform_data.stamped", Path: "input.at", Before: then, After: now,
				Message: "terraform_data.stamped: the plan for `input.at` was " + then + " and is now " + now,
			},
			{
				Address: "output.seen", Path: "value", Before: `"one"`, After: `"two"`,
				Message: "output.seen: the plan for `value` was \"one\" and is now \"two\"",
			},
		}, differences)
		for i, d := range differences {
			assert.Equal(t, i < 2, d.IsDataResult(), d.Message)
		}
	})
}

func TestADifferenceInsideANewValueNamesThePartThatDiffers(t *testing.T) {
	long := strings.Repeat("é", 500)
	for _, c := range []struct{ actions, members, path, before, after string }{
		{`"create"`, `"after":{"tags":{"a":"x","at":"NOW"}}`, "tags.at", `"10"`, `"11"`},
		{`"create"`, `"after":{"rule":[{"a":"x"},{"a":"x","at":"NOW"}]}`, "rule[1].at", `"10"`, `"11"`},
		{`"update"`, `"before":{"at":"09"},"after":{"at":"NOW"}`, "at", `"09" → "10"`, `"09" → "11"`},
		{`"create"`, `"after":{"script":"` + long + `=NOW;` + long + `"}`, "script", "é=10;é", "é=11;é"},
		{`"update"`, `"before":{"script":"` + long + `=09"},"after":{"script":"` + long + `=NOW"}`, "script", "é=10", "é=11"},
		{`"update"`, `"before":{"script":"` + long + `=NOW"},"after":{"script":"x"}`, "script", "é=10", "é=11"},
	} {
		with := func(now string) *plan.Plan {
			return read(t, single(c.actions, strings.ReplaceAll(c.members, "NOW", now)))
		}
		differences := compare(t, with("10"), noContext, with("11"), noContext)
		require.Len(t, differences, 1, c.path)
		d := differences[0]
		assert.Equal(t, c.path, d.Path)
		assert.Contains(t, d.Before, c.before)
		assert.Contains(t, d.After, c.after)
		assert.Less(t, len(d.Message), 1000)
		assert.NotContains(t, marshal(t, d), `\ufffd`, "no character is cut in two")
	}
}

func TestOnlyAChangedResultIsADataResult(t *testing.T) {
	approved := redacted(t, covered, keyed)
	for old, want := range map[string]bool{"noon": true, "url1": false, "a.now": false, "o1": false, "id1": false} {
		assert.Equal(t, want, compare(t, approved, noContext, altered(t, old, "a.b"), noContext)[0].IsDataResult(), old)
	}
	assert.False(t, plan.Difference{Message: "and 3 more"}.IsDataResult())
}
