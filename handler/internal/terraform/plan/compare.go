package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// MaxDifferences is how many differences [Compare] spells out.
const MaxDifferences = 40

const unchangedText = "(no change)"

// Difference is one way in which a plan departs from an earlier one. Its texts are cut to a readable length.
type Difference struct {
	Address string `json:"address,omitempty" doc:"The resource, data source, action or output; absent for the context."`
	Path    string `json:"path,omitempty" doc:"The attribute, or the name of a fact of the context."`
	Before  string `json:"before,omitempty" doc:"What the earlier plan had."`
	After   string `json:"after,omitempty" doc:"What the later plan has."`
	Message string `json:"message" doc:"The difference in plain words."`
}

// IsDataResult reports whether the difference is that the data source at Address gave another result. Only a digest of
// a result is kept, so this is the one kind of difference that has an address and no values.
func (d Difference) IsDataResult() bool { return d.Address != "" && d.Before == "" && d.After == "" }

// Compare says why two plans have different fingerprints, and returns nothing if they have the same. The context and
// data sources come first, since they tend to cause the rest. Past [MaxDifferences], one last entry counts the others.
func Compare(before *Plan, beforeCtx Context, after *Plan, afterCtx Context) []Difference {
	was, now := before.clausesByTopic(beforeCtx), after.clausesByTopic(afterCtx)
	topics := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.SortFunc(topics, func(a, b topic) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.subject, b.subject))
	})
	var found []Difference
	total := 0
	for _, t := range slices.Compact(topics) {
		differences := compareTopic(was[t], now[t])
		total += len(differences)
		found = append(found, differences[:min(len(differences), MaxDifferences-len(found))]...)
	}
	if total > len(found) {
		found = append(found, Difference{Message: fmt.Sprintf("and %d more", total-len(found))})
	}
	return found
}

// clausesByTopic has several clauses for one topic if an action runs twice, or if redaction made addresses equal.
func (p *Plan) clausesByTopic(c Context) map[topic][]clause {
	clauses := map[topic][]clause{}
	p.eachClause(c, func(cl clause) {
		cl.attributes = slices.Clone(cl.attributes)
		clauses[cl.topic] = append(clauses[cl.topic], cl)
	})
	return clauses
}

func compareTopic(was, now []clause) []Difference {
	was, now = unmatched(was, now), unmatched(now, was)
	var found []Difference
	for i := range max(len(was), len(now)) {
		switch {
		case i >= len(now):
			found = append(found, was[i].gone())
		case i >= len(was):
			found = append(found, now[i].appeared())
		default:
			found = append(found, compareClauses(was[i], now[i])...)
		}
	}
	return found
}

// unmatched returns the clauses that are left when each of others has cancelled one that equals it.
func unmatched(clauses, others []clause) []clause {
	count := map[string]int{}
	for _, other := range others {
		count[string(other.appendTo(nil))]++
	}
	return slices.DeleteFunc(slices.Clone(clauses), func(c clause) bool {
		key := string(c.appendTo(nil))
		count[key]--
		return count[key] >= 0
	})
}

// gist returns what the clause says in a word, and as the end of "the plan would".
func (c clause) gist() (word, deed string) {
	subject, first := clip(c.subject), clip(asString(c.terms[0].value))
	switch c.kind {
	case factClause:
		return first, fmt.Sprintf("depend on %s (%s)", subject, first)
	case dataClause:
		return string(read), "read the data source " + subject
	case readClause:
		return "read at apply", "read the data source " + subject + " during the apply"
	case deferredClause:
		return "defer", "defer " + subject
	case invocationClause:
		return "run", "run " + subject
	default:
		return first, first + " " + subject
	}
}

func (c clause) difference(path, before, after, message string) Difference {
	if c.kind == factClause {
		path = c.subject
	}
	return Difference{Address: c.address, Path: clip(path), Before: before, After: after, Message: message}
}

func (c clause) gone() Difference {
	word, deed := c.gist()
	return c.difference("", word, "", "the plan would no longer "+deed)
}

func (c clause) appeared() Difference {
	word, deed := c.gist()
	return c.difference("", "", word, "the plan would now also "+deed)
}

// compareClauses explains two clauses on one topic that are known to differ.
func compareClauses(was, now clause) []Difference {
	subject := clip(now.subject)
	if now.kind == dataClause {
		return []Difference{now.difference("", "", "", "the data source "+subject+" now gives a different result")}
	}
	var found []Difference
	for i, t := range now.terms {
		if equal(was.terms[i].value, t.value) {
			continue
		}
		before, after, what := showTerm(was.terms[i].value), showTerm(t.value), subject+": the "+t.name
		if now.kind == factClause {
			what = subject
		}
		found = append(found, now.difference("", before, after, contrast(what, before, after)))
		if t.name == "action" {
			// The attributes of different actions have too little in common to be worth comparing.
			return found
		}
	}
	return append(found, compareAttributes(was, now)...)
}

func compareAttributes(was, now clause) []Difference {
	byPath := map[string][2][]Attribute{}
	for side, c := range []clause{was, now} {
		for _, a := range c.attributes {
			pair := byPath[a.Path]
			pair[side] = append(pair[side], a)
			byPath[a.Path] = pair
		}
	}
	var found []Difference
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		pair := byPath[path]
		if slices.EqualFunc(pair[0], pair[1], func(a, b Attribute) bool {
			return bytes.Equal(appendAttribute(nil, a), appendAttribute(nil, b))
		}) {
			continue
		}
		for _, m := range (mismatch{path, pair[0], pair[1]}).singleOut() {
			before, after := m.show()
			what := fmt.Sprintf("%s: the plan for `%s`", clip(now.subject), clip(WithoutDigests(m.path)))
			found = append(found, now.difference(m.path, before, after, contrast(what, before, after)))
		}
	}
	return found
}

func contrast(what, before, after string) string {
	if before == after {
		return what + " differs in a secret, or in a part that is not shown"
	}
	return fmt.Sprintf("%s was %s and is now %s", what, before, after)
}

func showTerm(v any) string {
	if text := asString(v); text != "" {
		return clip(WithoutDigests(text))
	}
	if isBlank(v) {
		return "none"
	}
	return clip(valueText(v))
}
