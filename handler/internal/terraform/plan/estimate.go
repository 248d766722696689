package plan

import "strings"

// These constants estimate, in bytes, the most memory that evaluating a plan takes: the decoded document, its copy for
// Rego, and the report. They were measured on the plans of BenchmarkMemory.
const (
	// typicalNeedPerByte is the total for each byte of a plan of real resources.
	typicalNeedPerByte = 9
	// perBracket and perValue are counted for every occurrence in the text, even if the value is shared.
	perBracket = 16
	perValue   = 8
	// These are counted only for a value that is built or copied, so a shared value counts once.
	perObject  = 520
	perMember  = 130
	perList    = 150
	perElement = 130
	// perChange covers the description of one change, and a finding or two about it.
	perChange     = 1500
	perDifference = 130
	// perStringByte covers the positions of the secrets in a string while it is scrubbed. Strings are scrubbed one at a
	// time, so only the longest counts.
	perStringByte = 20
	// perPatternByte and perPattern cover the search for one form of a secret, and perSecret covers the search for its
	// digests.
	perPatternByte = 14
	perPattern     = 150
	perSecret      = 800
)

// addSecretForms counts the memory for searching for the given forms of a secret.
func (m *meter) addSecretForms(forms []string) {
	for i, form := range forms {
		if i == 0 || form != forms[0] {
			m.add(perPattern + perPatternByte*len(form))
		}
	}
}

// sizeOfCopy returns the memory of a new object, list or string, without the objects and lists inside it.
func sizeOfCopy(v any) int {
	switch v := v.(type) {
	case object:
		return perObject + perMember*len(v)
	case []any:
		return perList + perElement*len(v)
	case string:
		return perElement + len(v)
	}
	return perElement
}

// addChanges counts the memory for describing the plan's changes. Each change gets its own description, even if its
// values are shared with others.
func (m *meter) addChanges(doc object) {
	addEntry := func(entry, before, after, unknown any) {
		m.add(perChange + 4*len(asString(member(entry, "address"))))
		for _, key := range keysOf(before, after, unknown) {
			old, value, mask := member(before, key), member(after, key), member(unknown, key)
			if !identical(old, value) || mask != nil {
				m.addDifferences(len(key), old, value, mask)
			}
		}
	}
	addChange := func(entry any) {
		change := asObject(member(entry, "change"))
		addEntry(entry, change["before"], change["after"], change["after_unknown"])
	}
	for _, list := range []string{"resource_changes", "resource_drift"} {
		for _, entry := range asList(doc[list]) {
			addChange(entry)
		}
	}
	for _, entry := range asList(doc["deferred_changes"]) {
		addChange(member(entry, "resource_change"))
	}
	for _, entry := range asList(doc["action_invocations"]) {
		addEntry(entry, nil, member(entry, "config_values"), member(entry, "config_unknown"))
	}
	m.add(perChange * len(asObject(doc["output_changes"])))
	for _, check := range asList(doc["checks"]) {
		for _, instance := range asList(member(check, "instances")) {
			m.add(perDifference * (1 + len(asList(member(instance, "problems")))))
		}
	}
}

// addDifferences counts the attributes that a [differ] will list, and may count too many. Each attribute holds its
// whole path.
func (m *meter) addDifferences(pathLength int, before, after, unknown any) {
	partlyUnknown := !isTrue(unknown) && anyLeaf(unknown, isTrue)
	switch {
	case identical(before, after) && !partlyUnknown && !isTrue(unknown):
		// The value does not change.
	case asObject(after) != nil && (asObject(before) != nil || partlyUnknown):
		m.add(pathLength)
		for _, key := range keysOf(before, after, unknown) {
			m.addDifferences(pathLength+len(key)+1, member(before, key), member(after, key), member(unknown, key))
		}
	case asList(after) != nil && (asList(before) != nil || partlyUnknown):
		m.add(pathLength)
		for i := range max(len(asList(before)), len(asList(after))) {
			m.addDifferences(pathLength+len("[0]"), element(before, i), element(after, i), element(unknown, i))
		}
	default:
		m.add(perDifference + pathLength)
	}
}

// addAllMarks counts the copies that redaction makes of the sensitivity marks anywhere in the plan.
func (m *meter) addAllMarks(v any) {
	for _, child := range asList(v) {
		m.addAllMarks(child)
	}
	for key, child := range asObject(v) {
		switch {
		case strings.HasSuffix(key, "_sensitive") || key == "sensitive_values":
			m.addMarkCopies(child)
		case key != "before" && key != "after" && key != "after_unknown":
			m.addAllMarks(child)
		}
	}
}

// addMarkCopies counts the copies of one value's marks, and reports whether anything in it is marked.
func (m *meter) addMarkCopies(marks any) bool {
	marked := 0
	for _, child := range asObject(marks) {
		if m.addMarkCopies(child) {
			marked++
		}
	}
	for _, child := range asList(marks) {
		if m.addMarkCopies(child) {
			marked = len(asList(marks))
		}
	}
	if marked > 0 {
		m.add(perObject + perMember*marked/2)
	}
	return marked > 0 || isTrue(marks)
}
