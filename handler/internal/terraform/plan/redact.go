package plan

import (
	"cmp"
	"maps"
	"slices"
)

// MinSecretLength is the length in bytes from which a marked value is also removed where it is not marked. A shorter
// one would too often be an ordinary word or number.
const MinSecretLength = 6

// maxExpanded is how many bytes of marked values, shortest first, are also looked for in their escaped and encoded
// forms. Those can take a hundred times the memory, so the rest, such as whole files, is looked for only as it is.
const maxExpanded = 2 << 20

// recordMember is the member of a redacted plan in which redaction leaves what the plan would otherwise lose. No
// engine writes it, so it also tells a second redaction that the markers it meets are ours.
const recordMember = "plangate_redaction"

// Redaction says how to redact a plan.
type Redaction struct {
	// Key is the deployment's key for the digests in markers. Without one, every secret becomes [Marker].
	Key []byte
	// Secrets are further values to remove, such as those of a Connection.
	Secrets []string
	// Unseeded reports whether a root output is marked sensitive only because the generated root module marks them
	// all. Unless [Plan.ClassifyOutputs] has found the engine to mark it, such an output loses its mark, and is
	// scrubbed like any unmarked value. It may be nil.
	Unseeded func(output string) bool
	// CheckData holds the addresses, without instance keys, of the data sources that the code declares in check
	// blocks. A plan does not tell them from others in a destroy, or while their read waits for the apply. The first
	// redaction records them for the fingerprint.
	CheckData []string

	meter *meter
}

// redactor holds the state of one redaction.
type redactor struct {
	*digester
	meter *meter
	// again is true if the plan has been redacted before.
	again bool
	// markedSomewhere reports whether an output is sensitive only because the engine marks some part of it.
	markedSomewhere func(output string) bool
	// seeds are the marked values that must also go wherever else they stand, or whose digests must if they are short.
	seeds    map[string]struct{}
	scrubber *Scrubber
	// hiddenMembers holds what has become of each object, by it and its marks.
	hiddenMembers map[[2]identity]any
	// scrubAttributes remembers its results, since most sets of attributes stand in the plan more than once.
	scrubAttributes func(any) any
}

// Redact replaces the plan's secrets by markers, first where they are marked and then wherever else their text
// stands, and drops prior_state. Redacting the result again, also after [Plan.JSON] and [Read], changes nothing.
//
// It returns a scrubber of every secret that it met, for the logs of the same run.
func (p *Plan) Redact(how Redaction) *Scrubber {
	r := &redactor{digester: newDigester(how.Key), meter: how.meter, again: p.IsRedacted(), seeds: map[string]struct{}{}}
	r.hiddenMembers = map[[2]identity]any{}
	r.markedSomewhere = func(output string) bool {
		return member(p.doc, outputsMember, output) == markedOutput && how.Unseeded != nil && how.Unseeded(output)
	}
	r.scrubAttributes = onceEach(func(v any) any { return r.meter.spendOnCopy(v, r.scrubValue(v, attributesLayout)) })
	marked := asObject(r.hideMarked(unmarkOutputs(p.doc, how.Unseeded)))
	r.scrubber = NewScrubber(how.Secrets...)
	r.addSeeds()

	kept := maps.Clone(marked)
	delete(kept, "prior_state")
	redacted := asObject(r.scrub(kept, planLayout))
	if !r.again {
		record := object{
			"data_sources":    r.digestDataSources(member(marked, "prior_state", "values", "root_module")),
			"changed_secrets": r.findChangedSecrets(p.doc, redacted),
		}
		if len(how.CheckData) > 0 {
			record[checkDataMember] = sortedList(how.CheckData)
		}
		redacted[recordMember] = record
	}
	p.doc = redacted
	return r.scrubber
}

func (r *redactor) addSeeds() {
	total := 0
	for _, seed := range slices.SortedFunc(maps.Keys(r.seeds), func(a, b string) int {
		return cmp.Or(len(a)-len(b), cmp.Compare(a, b))
	}) {
		var sought []string
		if len(seed) >= MinSecretLength {
			sought = []string{seed}
			total += len(seed)
			if total <= maxExpanded {
				sought = forms(seed)
			}
		}
		r.meter.spendOnSecret(sought)
		r.scrubber.add(seed, sought...)
	}
}

// digestDataSources keeps of each data source's result just enough to tell when it changes.
func (r *redactor) digestDataSources(root any) []any {
	digests := []any{}
	eachResource(root, func(entry object) {
		if entry["mode"] == "data" {
			digests = append(digests, object{
				"address": r.scrub(entry["address"], addressLayout),
				"digest":  r.digest("data source", r.scrub(entry["values"], attributesLayout)),
			})
		}
	})
	slices.SortFunc(digests, func(a, b any) int {
		return cmp.Or(cmp.Compare(asString(member(a, "address")), asString(member(b, "address"))),
			cmp.Compare(asString(member(a, "digest")), asString(member(b, "digest"))))
	})
	return digests
}

// findChangedSecrets notes, by list, resource and path, the secrets whose old and new values became the same
// constant. Without it, a plan that only rotates a password would be an update of nothing.
func (r *redactor) findChangedSecrets(raw, redacted object) object {
	found := object{}
	if r.keyed {
		return found
	}
	for _, list := range []string{"resource_changes", "resource_drift"} {
		byResource := object{}
		for i, entry := range asList(redacted[list]) {
			was, now := newResource(element(raw[list], i)), newResource(entry)
			if same(was.change, now.change) || same(was.change["before"], was.change["after"]) {
				continue
			}
			paths := object{}
			noteChangedSecrets(paths, "", now.change["before"], now.change["after"],
				was.change["before"], was.change["after"])
			if len(paths) > 0 {
				byResource[now.name()] = paths
			}
		}
		found[list] = byResource
	}
	return found
}

func noteChangedSecrets(paths object, path string, before, after, rawBefore, rawAfter any) {
	switch before := before.(type) {
	case object:
		for key, child := range before {
			if other := member(after, key); other != nil {
				noteChangedSecrets(paths, joinKey(path, key), child, other, member(rawBefore, key), member(rawAfter, key))
			}
		}
	case []any:
		for i, child := range before {
			noteChangedSecrets(paths, joinIndex(path, i), child, element(after, i),
				element(rawBefore, i), element(rawAfter, i))
		}
	case string:
		if after == before && !equal(rawBefore, rawAfter) {
			paths[path] = true
		}
	}
}

func (p *Plan) changedSecrets(list string, r resource) object {
	return asObject(member(p.doc, recordMember, "changed_secrets", list, r.name()))
}

// eachResource visits the resources of a module of planned_values or prior_state, and of the modules below it.
func eachResource(module any, visit func(entry object)) {
	for _, entry := range asList(member(module, "resources")) {
		visit(asObject(entry))
	}
	for _, child := range asList(member(module, "child_modules")) {
		eachResource(child, visit)
	}
}
