package plan

import "strings"

// leadIn is how many bytes before the first differing one an excerpt starts.
const leadIn = 40

// A mismatch is what two plans do at one path, where they differ.
type mismatch struct {
	path     string
	was, now []Attribute
}

// singleOut returns the smallest parts in which a value that both plans add as a whole differs, so that one moving tag
// of a new resource is named. It returns any other mismatch as it is.
func (m mismatch) singleOut() []mismatch {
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

// show returns what each plan does, as "OLD → NEW" or, without an old value, "NEW".
func (m mismatch) show() (was, now string) {
	wasOld, wasNew := sides(m.was)
	nowOld, nowNew := sides(m.now)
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

// sides returns the whole text of the old value at one path, if there is one, and of the new.
func sides(steps []Attribute) (old, value string) {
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

// excerpts cuts two texts to a readable length, keeping the place at which they start to differ.
func excerpts(a, b string) (string, string) {
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	if a == b || common < maxQuoted-leadIn || max(len(a), len(b)) <= maxQuoted {
		return clip(a), clip(b)
	}
	from := func(text string) string { return "…" + clip(strings.ToValidUTF8(text[common-leadIn:], "")) }
	return from(a), from(b)
}
