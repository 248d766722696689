package plan

import (
	"cmp"
	"maps"
	"slices"
)

// MinSecretLength is the length in bytes from which a sensitive value is also removed where it appears without a mark.
// A shorter value would too often be an ordinary word or number.
const MinSecretLength = 6

// maxExpanded limits how many bytes of sensitive values are also searched for in their escaped and encoded forms. Those
// forms can take a hundred times the memory of the value. The shortest values are expanded first, and the rest, such as
// whole files, are searched for only as they are.
const maxExpanded = 2 << 20

// redactionMember is the top-level key under which redaction records what the fingerprint needs of the removed values.
// No engine writes this key, so it also tells a second redaction that the markers in the plan are genuine.
const redactionMember = "plangate_redaction"

// Redaction says how to redact a plan.
type Redaction struct {
	// Key is the deployment's key for the digests in markers. Without one, every secret becomes [Marker].
	Key []byte
	// Secrets are further values to remove, such as those of a Connection.
	Secrets []string
	// IsGeneratedOutput reports whether a root output is sensitive only because the generated root module declares all its
	// outputs sensitive. Such an output loses its mark and is scrubbed like any unmarked value, unless
	// [Plan.ClassifyOutputs] has found that it really is sensitive. Unseeded may be nil.
	IsGeneratedOutput func(output string) bool
	// CheckData holds the addresses, without instance keys, of the data sources that the code declares in check blocks.
	// The fingerprint ignores those, but the plan does not identify them in a destroy, or when their read is postponed
	// until the apply. So the first redaction records them in the plan.
	CheckData []string

	meter *meter
}

// redactor holds the state of one redaction.
type redactor struct {
	*digester
	meter *meter
	// alreadyRedacted is true if the plan has been redacted before.
	alreadyRedacted bool
	// isPartlyMarked reports whether an output of a generated root module is sensitive because the engine marks some
	// part of its value.
	isPartlyMarked func(output string) bool
	// secrets holds the sensitive values that the first step has hidden. The second step removes their unmarked copies
	// and their digests. Of a value shorter than [MinSecretLength], it removes only the digests.
	secrets  map[string]struct{}
	scrubber *Scrubber
	// hiddenMembers caches the results of hideMembers, by the object and its marks.
	hiddenMembers map[[2]identity]any
	// scrubAttributes scrubs a resource's values. It caches its results, because most values appear in the plan more
	// than once.
	scrubAttributes func(any) any
}

// Redact replaces the plan's secrets with markers, and drops prior_state. It works in two steps: first it hides the
// values that the plan marks as sensitive, and then it removes their text wherever else it appears. Redacting the
// result again changes nothing, even after a round trip through [Plan.JSON] and [Read].
//
// Redact returns a scrubber that knows every secret it found. Use that on the logs of the same run.
func (p *Plan) Redact(options Redaction) *Scrubber {
	r := &redactor{
		digester: newDigester(options.Key), meter: options.meter, alreadyRedacted: p.IsRedacted(),
		secrets: map[string]struct{}{}, hiddenMembers: map[[2]identity]any{},
	}
	r.isPartlyMarked = func(output string) bool {
		return member(p.doc, outputsMember, output) == markedOutput &&
			options.IsGeneratedOutput != nil && options.IsGeneratedOutput(output)
	}
	r.scrubAttributes = memoizeByObject(func(v any) any { return r.meter.addCopy(v, r.scrubValue(v, attributesLayout)) })
	marked := asObject(r.hideMarked(unmarkOutputs(p.doc, options.IsGeneratedOutput)))
	r.scrubber = NewScrubber(options.Secrets...)
	r.addSecretsToScrubber()

	kept := maps.Clone(marked)
	delete(kept, "prior_state")
	redacted := asObject(r.scrub(kept, planLayout))
	if !r.alreadyRedacted {
		record := object{
			"data_sources":    r.digestDataSources(member(marked, "prior_state", "values", "root_module")),
			"changed_secrets": r.findChangedSecrets(p.doc, redacted),
		}
		if len(options.CheckData) > 0 {
			record[checkDataMember] = sortedList(options.CheckData)
		}
		redacted[redactionMember] = record
	}
	p.doc = redacted
	return r.scrubber
}

func (r *redactor) addSecretsToScrubber() {
	total := 0
	for _, secret := range slices.SortedFunc(maps.Keys(r.secrets), func(a, b string) int {
		return cmp.Or(len(a)-len(b), cmp.Compare(a, b))
	}) {
		var searched []string
		if len(secret) >= MinSecretLength {
			searched = []string{secret}
			total += len(secret)
			if total <= maxExpanded {
				searched = encodedForms(secret)
			}
		}
		r.meter.addSecretForms(searched)
		r.scrubber.add(secret, searched...)
	}
}

// digestDataSources returns a digest of each data source's result. The results themselves are dropped with prior_state,
// but the fingerprint must still change when one of them does.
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

// findChangedSecrets returns the paths of the secrets that change, by list and by resource. Without a key, the old and
// the new value both become the same [Marker], so a plan that only rotates a password would seem to change nothing.
func (r *redactor) findChangedSecrets(raw, redacted object) object {
	found := object{}
	if r.keyed {
		return found
	}
	for _, list := range []string{"resource_changes", "resource_drift"} {
		byResource := object{}
		for i, entry := range asList(redacted[list]) {
			was, now := newResource(element(raw[list], i)), newResource(entry)
			if identical(was.change, now.change) || identical(was.change["before"], was.change["after"]) {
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
	return asObject(member(p.doc, redactionMember, "changed_secrets", list, r.name()))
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
