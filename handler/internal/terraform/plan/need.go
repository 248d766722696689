package plan

import "strings"

// What judging a plan keeps in memory at most, in bytes: the document, its copy for Rego, and the report. They were
// measured on the plans of BenchmarkMemory.
const (
	// usualNeed is what all of this comes to for each byte of a plan of real resources.
	usualNeed = 9
	// perBracket and perValue are for every occurrence, even of what is shared.
	perBracket = 16
	perValue   = 8
	// These are for what is decoded or copied, and so not shared.
	perObject  = 520
	perMember  = 130
	perList    = 150
	perElement = 130
	// perChange is for the description of a change, and a finding or two.
	perChange     = 1500
	perDifference = 130
	// perStringByte is for the places of the secrets in the one string that is being scrubbed.
	perStringByte = 20
	// perPatternByte and perSecret are for the search for a secret, in one of its forms, and for its digests.
	perPatternByte = 14
	perPattern     = 150
	perSecret      = 800
)

// spendOnSecret counts the search for some forms of a secret.
func (m *meter) spendOnSecret(forms []string) {
	for i, form := range forms {
		if i == 0 || form != forms[0] {
			m.add(perPattern + perPatternByte*len(form))
		}
	}
}

// sizeOfCopy is what a new object, list or string takes, without the objects and lists in it.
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

// spendOnChanges counts what describing a plan will take. Unlike the document, that gains nothing from sharing.
func (m *meter) spendOnChanges(doc object) {
	spendOn := func(entry, before, after, unknown any) {
		m.add(perChange + 4*len(asString(member(entry, "address"))))
		for _, key := range keysOf(before, after, unknown) {
			old, value, mask := member(before, key), member(after, key), member(unknown, key)
			if !same(old, value) || mask != nil {
				m.spendOnDifferences(len(key), old, value, mask)
			}
		}
	}
	spendOnChange := func(entry any) {
		change := asObject(member(entry, "change"))
		spendOn(entry, change["before"], change["after"], change["after_unknown"])
	}
	for _, list := range []string{"resource_changes", "resource_drift"} {
		for _, entry := range asList(doc[list]) {
			spendOnChange(entry)
		}
	}
	for _, entry := range asList(doc["deferred_changes"]) {
		spendOnChange(member(entry, "resource_change"))
	}
	for _, entry := range asList(doc["action_invocations"]) {
		spendOn(entry, nil, member(entry, "config_values"), member(entry, "config_unknown"))
	}
	m.add(perChange * len(asObject(doc["output_changes"])))
	for _, check := range asList(doc["checks"]) {
		for _, instance := range asList(member(check, "instances")) {
			m.add(perDifference * (1 + len(asList(member(instance, "problems")))))
		}
	}
}

// spendOnDifferences goes at least as deep as [differ] does. Each difference holds its whole path.
func (m *meter) spendOnDifferences(path int, before, after, unknown any) {
	partlyUnknown := !isTrue(unknown) && anyLeaf(unknown, isTrue)
	switch {
	case same(before, after) && !partlyUnknown && !isTrue(unknown):
	case asObject(after) != nil && (asObject(before) != nil || partlyUnknown):
		m.add(path)
		for _, key := range keysOf(before, after, unknown) {
			m.spendOnDifferences(path+len(key)+1, member(before, key), member(after, key), member(unknown, key))
		}
	case asList(after) != nil && (asList(before) != nil || partlyUnknown):
		m.add(path)
		for i := range max(len(asList(before)), len(asList(after))) {
			m.spendOnDifferences(path+len("[0]"), element(before, i), element(after, i), element(unknown, i))
		}
	default:
		m.add(perDifference + path)
	}
}

// spendOnMarks counts the copies that redaction makes of the marks, wherever in the plan's structure they are.
func (m *meter) spendOnMarks(v any) {
	for _, child := range asList(v) {
		m.spendOnMarks(child)
	}
	for key, child := range asObject(v) {
		switch {
		case strings.HasSuffix(key, "_sensitive") || key == "sensitive_values":
			m.spendOnMarked(child)
		case key != "before" && key != "after" && key != "after_unknown":
			m.spendOnMarks(child)
		}
	}
}

// spendOnMarked reports whether anything in marks is marked.
func (m *meter) spendOnMarked(marks any) bool {
	marked := 0
	for _, child := range asObject(marks) {
		if m.spendOnMarked(child) {
			marked++
		}
	}
	for _, child := range asList(marks) {
		if m.spendOnMarked(child) {
			marked = len(asList(marks))
		}
	}
	if marked > 0 {
		m.add(perObject + perMember*marked/2)
	}
	return marked > 0 || isTrue(marks)
}
