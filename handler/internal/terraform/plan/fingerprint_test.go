package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

// covered is a plan with one of everything that the fingerprint covers, and with much that it does not cover.
const covered = `{"format_version":"1.2","timestamp":"10:00",
"prior_state":{"values":{"root_module":{"resources":[{"address":"data.a.now","mode":"data","values":{"v":"noon"}}]}}},
"resource_drift":[{"address":"a.up","change":{"actions":["update"],"before":{"etag":"e0"},"after":{"etag":"e1"}}}],
"resource_changes":[
  {"address":"a.up","provider_name":"hashicorp/a","change":{"actions":["update"],
    "before":{"size":1,"etag":"e1","key":"k1"},"after":{"size":2,"etag":"e1","key":"k2"},
    "after_unknown":{"ip":true},"after_sensitive":{"key":true}}},
  {"address":"a.gone","deposed":"d1","change":{"actions":["delete"],"before":{"id":"id1","used":"u1"}}},
  {"address":"a.anon","change":{"actions":["forget"],"before":{"name":"n1"}}},
  {"address":"a.swap","change":{"actions":["delete","create"],"before":{"id":"id3"},"after":{}}},
  {"address":"a.in","previous_address":"a.from","change":{"actions":["no-op"],"importing":{"id":"i1"}}},
  {"address":"a.idle","change":{"actions":["no-op"],"before":{"v":"idle1"},"after":{"v":"idle1"}}},
  {"address":"ephemeral.a.e1","mode":"ephemeral","change":{"actions":["open"]}},
  {"address":"data.a.late","mode":"data","change":{"actions":["read"],"after":{"url":"url1"}}}],
"deferred_changes":[{"resource_change":{"address":"a.later1","change":{"actions":["create"]}}}],
"action_invocations":[{"address":"action.a.run","config_values":{"command":"c1"}}],
"output_changes":{"o":{"actions":["create"],"after":"o1"},"idle":{"actions":["no-op"],"before":"x1","after":"x1"}}}`

// compare calls plan.Compare, and checks that it finds differences exactly when the fingerprints differ.
func compare(t require.TestingT, a *plan.Plan, aCtx plan.Context, b *plan.Plan, bCtx plan.Context) []plan.Difference {
	differences := plan.Compare(a, aCtx, b, bCtx)
	require.Equal(t, a.Fingerprint(aCtx) == b.Fingerprint(bCtx), len(differences) == 0)
	return differences
}

func altered(t *testing.T, old, value string) *plan.Plan {
	t.Helper()
	require.Contains(t, covered, old)
	return redacted(t, strings.ReplaceAll(covered, old, value), keyed)
}

func TestEachCoveredDifferenceIsExplained(t *testing.T) {
	for _, c := range []struct{ old, value, message string }{
		{`"size":2`, `"size":3`, "a.up: the plan for `size` was 1 → 2 and is now 1 → 3"},
		{`"size":1`, `"size":2`, "a.up: the plan for `size` was 1 → 2 and is now (no change)"},
		{`"size":2`, `"size":"2"`, "a.up: the plan for `size` was 1 → 2 and is now 1 → \"2\""},
		{`"ip":true`, `"ip":false`, "a.up: the plan for `ip` was (known after apply) and is now (no change)"},
		{"k2", "k3", "a.up: the plan for `key` differs in a secret, or in a part that is not shown"},
		{"hashicorp/a", "other/a", "a.up: the provider was hashicorp/a and is now other/a"},
		{"id1", "id2", "a.gone (deposed object d1): the old object was id1 and is now id2"},
		{"n1", "n2", `a.anon: the old object was {"name":"n1"} and is now {"name":"n2"}`},
		{`["forget"]`, `["delete"]`, "a.anon: the action was forget and is now delete"},
		{`["forget"]`, `["no-op"]`, "the plan would no longer forget a.anon"},
		{
			`"delete","create"`, `"create","delete"`,
			"a.swap: the action was replace (delete_then_create) and is now replace (create_then_delete)",
		},
		{"i1", "i2", `a.in: the import was {"id":"i1"} and is now {"id":"i2"}`},
		{"a.from", "a.else", "a.in: the previous address was a.from and is now a.else"},
		{"noon", "night", "the data source data.a.now now gives a different result"},
		{"url1", "url2", "data.a.late: the plan for `url` was \"url1\" and is now \"url2\""},
		{"later1", "later0", "the plan would now also defer a.later0"},
		{"c1", "c2", "action.a.run: the plan for `command` was \"c1\" and is now \"c2\""},
		{
			`"action_invocations":[`, `"action_invocations":[{"address":"action.a.run","config_values":{"command":"c1"}},`,
			"the plan would now also run action.a.run",
		},
		{"o1", "o2", "output.o: the plan for `value` was \"o1\" and is now \"o2\""},
	} {
		differences := compare(t, redacted(t, covered, keyed), noContext, altered(t, c.old, c.value), noContext)
		assert.Contains(t, messages(differences), c.message)
	}
}

func TestWhatTheApplyDoesNotDoIsNotCovered(t *testing.T) {
	for _, old := range []string{"10:00", "e0", "e1", "u1", "idle1", "x1"} {
		assert.Empty(t, compare(t, redacted(t, covered, keyed), noContext, altered(t, old, "other"), noContext), old)
	}
}

func TestVolatileDataSourcesAreExempt(t *testing.T) {
	approved := redacted(t, covered, keyed)
	c := plan.Context{VolatileData: []string{"data.a.n*", "a.*"}}
	assert.Empty(t, compare(t, approved, c, altered(t, "noon", "night"), c))
	assert.NotEmpty(t, compare(t, approved, c, altered(t, "url1", "url2"), c))
	assert.NotEmpty(t, compare(t, approved, c, altered(t, "id1", "id2"), c), "a pattern exempts no resource")
}

func TestFactsAreCoveredAndComeFirst(t *testing.T) {
	differences := compare(t,
		redacted(t, covered, keyed), plan.Context{Facts: map[string]string{"commit": "abc", "engine": "tofu"}},
		altered(t, "o1", "o2"), plan.Context{Facts: map[string]string{"commit": "def", "engine": "tofu", "destroy": "yes"}})
	require.Len(t, differences, 3)
	assert.Equal(t, []plan.Difference{
		{Path: "commit", Before: "abc", After: "def", Message: "commit was abc and is now def"},
		{Path: "destroy", After: "yes", Message: "the plan would now also depend on destroy (yes)"},
	}, differences[:2])
}

func TestWithoutAKeyASecretEntersAsAConstant(t *testing.T) {
	a, b := read(t, covered), read(t, strings.ReplaceAll(covered, "k2", "k3"))
	assert.Empty(t, compare(t, a, noContext, b, noContext))
	assert.Equal(t, a.Fingerprint(noContext), redacted(t, covered, plan.Redaction{}).Fingerprint(noContext))
}

func TestLongPathsAreShortenedButStayDistinct(t *testing.T) {
	with := func(start string) *plan.Plan {
		return read(t, single(`"update"`, `"before":{"m":{}},"after":{"m":{"`+start+strings.Repeat("k", 5000)+`":1}}`))
	}
	assert.Less(t, len(with("a").Changes()[0].Attributes[0].Path), 300)
	assert.NotEmpty(t, compare(t, with("a"), noContext, with("b"), noContext))
}

func TestDifferencesAreBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	differences := compare(t, read(t, plantest.Generate(100)), plan.Context{Facts: map[string]string{"a": long}},
		read(t, plantest.Generate(0)), noContext)
	require.Len(t, differences, plan.MaxDifferences+1)
	assert.Equal(t, "and 61 more", differences[plan.MaxDifferences].Message)
	assert.Less(t, len(marshal(t, differences)), 16<<10)
}

// Stored approvals are bound to fingerprints, so an upgrade that alters this value voids all that are waiting.
func TestTheFingerprintIsStableAcrossReleases(t *testing.T) {
	assert.Equal(t, "3ed93af8cbc731a5a58355bdfd41d9d99f855ad1a03a5564214abf7c0409a0eb",
		redacted(t, covered, keyed).Fingerprint(plan.Context{Facts: map[string]string{"commit": "abc"}}))
}
