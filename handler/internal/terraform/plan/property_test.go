package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedProperties(1, 100)
	m.Run()
}

// The generated values use only a few keys and scalars, chosen because they are easily confused with one another.
var (
	keys    = rapid.SampledFrom([]string{"a", "b", "a.b", "0", `["a"]`, ""})
	scalars = rapid.SampledFrom([]any{nil, true, false, "", "1", "null", json.Number("1"), "a longer text"})
)

func values(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars,
		rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(keys, values(depth-1), 0, 3).AsAny())
}

// mutate returns v with one part of it drawn anew, added or removed.
func mutate(t *rapid.T, v any) any {
	choice := rapid.IntRange(0, 5).Draw(t, "mutation")
	switch typed := v.(type) {
	case object:
		key, changed := keys.Draw(t, "key"), maps.Clone(typed)
		changed[key] = mutate(t, typed[key])
		if choice == 1 {
			delete(changed, key)
		}
		if choice > 0 {
			return changed
		}
	case []any:
		i, changed := rapid.IntRange(0, len(typed)).Draw(t, "index"), slices.Clone(typed)
		switch {
		case choice == 0:
		case choice == 1 || i == len(typed):
			return slices.Insert(changed, i, scalars.Draw(t, "element"))
		case choice == 2:
			return slices.Delete(changed, i, i+1)
		default:
			changed[i] = mutate(t, typed[i])
			return changed
		}
	}
	return values(1).Draw(t, "value")
}

// marksFor draws a mask of v's shape.
func marksFor(t *rapid.T, v any) any {
	if rapid.IntRange(0, 4).Draw(t, "mark") == 4 {
		return true
	}
	switch v := v.(type) {
	case object:
		marks := object{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			marks[key] = marksFor(t, v[key])
		}
		return marks
	case []any:
		marks := make([]any, len(v))
		for i := range v {
			marks[i] = marksFor(t, v[i])
		}
		return marks
	}
	return false
}

func TestAlteringAChangedValueAlwaysChangesTheFingerprint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := values(3).Draw(t, "before")
		one := mutate(t, before)
		for range 10 {
			other := mutate(t, rapid.SampledFrom([]any{before, one}).Draw(t, "origin"))
			marks := marksFor(t, one)
			actions := rapid.SampledFrom([]string{`"update"`, `"delete","create"`}).Draw(t, "actions")
			with := func(after any) *plan.Plan {
				return redacted(t, single(actions, fmt.Sprintf(`"before":{"v":%s},"after":{"v":%s},"after_sensitive":{"v":%s}`,
					marshal(t, before), marshal(t, after), marshal(t, marks))), keyed)
			}
			differences := compare(t, with(one), noContext, with(other), noContext)
			require.Equal(t, reflect.DeepEqual(one, other), len(differences) == 0, "%v and %v", one, other)
			requireStable(t, with(other), keyed)
		}
	})
}

func TestAlteringAnyValueThatARealPlanCreatesChangesTheFingerprint(t *testing.T) {
	data := plantest.JSON(t, plantest.Create, plantest.OpenTofu)
	approved := redacted(t, data, keyed)
	rapid.Check(t, func(t *rapid.T) {
		doc := unmarshal(t, data)
		after, _ := at(doc, "resource_changes", rapid.IntRange(0, 10).Draw(t, "resource"), "change", "after").(object)
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(after))).Draw(t, "attribute")
		old := after[name]
		after[name] = mutate(t, old)
		differences := compare(t, approved, noContext, redacted(t, marshal(t, doc), keyed), noContext)
		require.Equal(t, reflect.DeepEqual(old, after[name]), len(differences) == 0)
	})
}

// shuffled writes v with every object's members, and the lists of resources, in a random order.
func shuffled(t *rapid.T, name string, v any, random func(n int, swap func(i, j int))) string {
	var parts []string
	mix := func() { random(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] }) }
	switch v := v.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, marshal(t, key)+":"+shuffled(t, key, v[key], random))
		}
		mix()
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, shuffled(t, "", element, random))
		}
		if strings.HasPrefix(name, "resource") || name == "child_modules" {
			mix()
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return marshal(t, v)
}

func TestReorderingAPlanNeverChangesItsFingerprint(t *testing.T) {
	plans := [][]byte{
		plantest.JSON(t, plantest.Create, plantest.Terraform), plantest.JSON(t, plantest.Change, plantest.OpenTofu),
		[]byte(covered), []byte(unmarkedCopies),
	}
	type sample struct {
		doc         object
		how         plan.Redaction
		fingerprint string
	}
	var samples []sample
	for _, data := range plans {
		for _, how := range []plan.Redaction{{}, keyed} {
			samples = append(samples, sample{unmarshal(t, data), how, redacted(t, data, how).Fingerprint(noContext)})
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		s := samples[rapid.IntRange(0, len(samples)-1).Draw(t, "sample")]
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "order"), 0))
		reordered := redacted(t, shuffled(t, "", s.doc, random.Shuffle), s.how)
		require.Equal(t, s.fingerprint, reordered.Fingerprint(noContext))
	})
}

func TestNoMarkedSecretOrCopyOfOneSurvives(t *testing.T) {
	// The part that is looked for afterwards is one that no escaping alters.
	const core = "S3cr3t"
	secrets := rapid.StringMatching(`[a-z"\\<é$ ]{0,4}` + core + `[a-z"\\<é{\n]{0,6}`)
	rapid.Check(t, func(t *rapid.T) {
		secret := secrets.Draw(t, "secret")
		held := rapid.SampledFrom([]any{secret, []any{secret}, object{"k": []any{"x", secret}}}).Draw(t, "held")
		copied := rapid.String().Draw(t, "prefix") + secret + rapid.String().Draw(t, "suffix")
		side := rapid.SampledFrom([]string{"before", "after"}).Draw(t, "side")
		data := planOf(changesOf(
			changeOf("holder", `"update"`, fmt.Sprintf(`%q:{"v":%s},"%[1]s_sensitive":{"v":true}`, side, marshal(t, held))),
			changeOf(fmt.Sprintf("copy[%q]", secret), `"create"`, `"after":`+marshal(t, object{
				"text": copied, "tags": object{copied: "1"}, "json": marshal(t, object{"k": copied}),
				"deep": []any{object{"l": []any{copied}}},
			}))),
			`"variables":`+marshal(t, object{"v": object{"value": copied}}))
		how := rapid.SampledFrom([]plan.Redaction{{}, keyed}).Draw(t, "redaction")
		p := read(t, data)
		scrubber := p.Redact(how)
		// A policy prints what is in the document; people read the changes and the log.
		require.NotContains(t, fmt.Sprint(p.Document(), p.Changes(), scrubber.Scrub(data)), core)
		requireStable(t, p, how)
	})
}

func TestScrubCoversExactlyWhatAPlainSearchFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[01]{4,9}`), 1, 6).Draw(t, "secrets")
		scrubber := plan.NewScrubber(secrets...)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[01]{0,40}`), 5, 5).Draw(t, "texts") {
			left := []byte(text)
			for i := range text {
				for _, secret := range secrets {
					if strings.HasPrefix(text[i:], secret) {
						copy(left[i:], strings.Repeat("-", len(secret)))
					}
				}
			}
			require.Equal(t, strings.ReplaceAll(string(left), "-", ""),
				strings.ReplaceAll(scrubber.Scrub(text), plan.Marker, ""))
		}
	})
}
