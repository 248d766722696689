package plan

import "strings"

// excerptLeadIn is how many bytes an excerpt shows before the first byte that differs.
const excerptLeadIn = 40

// A mismatch is an attribute path at which two plans do different things.
type mismatch struct {
	path     string
	was, now []Attribute
}

// narrowDown splits a mismatch in which both plans add a whole value into the smallest parts that differ. So if one tag
// of a new resource differs, the message names that tag instead of printing all the tags. Any other mismatch is
// returned as it is.
func (m mismatch) narrowDown() []mismatch {
	if !addsWhole(m.was) || !addsWhole(m.now) {
		return []mismatch{m}
	}
	var d differ
	d.compare(m.path, Update, m.was[0].After, m.now[0].After, nil)
	if len(d.found) == 0 {
		return []mismatch{m}
	}
	var parts []mismatch
	for _, a := range d.found {
		part := mismatch{path: a.Path}
		if a.Action != Create {
			part.was = []Attribute{{After: a.Before}}
		}
		if a.Action != Delete {
			part.now = []Attribute{{After: a.After}}
		}
		parts = append(parts, part)
	}
	return parts
}

func addsWhole(steps []Attribute) bool {
	return len(steps) == 1 && steps[0].Action == Create && !steps[0].Unknown
}

// format describes what each plan does, as "OLD → NEW", or as "NEW" if there is no old value.
func (m mismatch) format() (was, now string) {
	wasOld, wasNew := oldAndNewText(m.was)
	nowOld, nowNew := oldAndNewText(m.now)
	wasOld, nowOld = excerpts(wasOld, nowOld)
	wasNew, nowNew = excerpts(wasNew, nowNew)
	join := func(old, value string) string {
		if old == "" {
			return value
		}
		return old + " → " + value
	}
	return join(wasOld, wasNew), join(nowOld, nowNew)
}

// oldAndNewText returns the full text of the old and the new value at one path. The old text is empty if there is no
// old value.
func oldAndNewText(steps []Attribute) (old, value string) {
	if len(steps) == 0 {
		return "", unchangedText
	}
	if steps[0].Before != nil {
		old = valueText(steps[0].Before)
	}
	last := steps[len(steps)-1]
	switch {
	case last.Unknown:
		return old, unknownText
	case last.Action == Delete:
		return old, "(removed)"
	}
	return old, valueText(last.After)
}

func valueText(v any) string { return WithoutDigests(string(appendJSON(nil, v))) }

// excerpts truncates two texts to a readable length, and keeps the part where they start to differ.
func excerpts(a, b string) (string, string) {
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	if a == b || common < maxQuoted-excerptLeadIn || max(len(a), len(b)) <= maxQuoted {
		return truncate(a), truncate(b)
	}
	from := func(text string) string {
		return "…" + truncate(strings.ToValidUTF8(text[common-excerptLeadIn:], ""))
	}
	return from(a), from(b)
}
