package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// MaxDifferences is the most differences that [Compare] describes one by one.
const MaxDifferences = 40

const unchangedText = "(no change)"

// Difference is one way in which a plan differs from an earlier plan. Long texts in it are truncated.
type Difference struct {
	Address string `json:"address,omitempty" doc:"The resource, data source, action or output; absent for the context."`
	Path    string `json:"path,omitempty" doc:"The attribute, or the name of a fact of the context."`
	Before  string `json:"before,omitempty" doc:"What the earlier plan had."`
	After   string `json:"after,omitempty" doc:"What the later plan has."`
	Message string `json:"message" doc:"The difference in plain words."`
}

// IsDataResult reports whether the difference is that the data source at Address returned another result. A redacted
// plan keeps only a digest of each result, so this is the only kind of difference that has an address and no values.
func (d Difference) IsDataResult() bool { return d.Address != "" && d.Before == "" && d.After == "" }

// Compare explains why two plans have different fingerprints. It returns nothing if the fingerprints are equal.
// Differences in the context and in data sources come first, because they usually cause the others. If there are more
// than [MaxDifferences], a last entry says how many are left out.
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

// clausesByTopic groups the plan's clauses by topic. A topic has several clauses if an action is invoked twice, or if
// redaction has made two addresses equal.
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
			found = append(found, was[i].asRemoved())
		case i >= len(was):
			found = append(found, now[i].asAdded())
		default:
			found = append(found, compareClauses(was[i], now[i])...)
		}
	}
	return found
}

// unmatched returns the clauses that have no equal among the others. Each of the others matches at most one clause.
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

// summary describes the clause twice: as a short label, and as a phrase that completes "the plan would".
func (c clause) summary() (label, phrase string) {
	subject, first := truncate(c.subject), truncate(asString(c.properties[0].value))
	switch c.kind {
	case factClause:
		return first, fmt.Sprintf("depend on %s (%s)", subject, first)
	case dataClause:
		return string(readAction), "read the data source " + subject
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
	return Difference{Address: c.address, Path: truncate(path), Before: before, After: after, Message: message}
}

func (c clause) asRemoved() Difference {
	label, phrase := c.summary()
	return c.difference("", label, "", "the plan would no longer "+phrase)
}

func (c clause) asAdded() Difference {
	label, phrase := c.summary()
	return c.difference("", "", label, "the plan would now also "+phrase)
}

// compareClauses lists the differences between two clauses on the same topic, which must not be equal.
func compareClauses(was, now clause) []Difference {
	subject := truncate(now.subject)
	if now.kind == dataClause {
		return []Difference{now.difference("", "", "", "the data source "+subject+" now gives a different result")}
	}
	var found []Difference
	for i, current := range now.properties {
		if equal(was.properties[i].value, current.value) {
			continue
		}
		before, after := formatProperty(was.properties[i].value), formatProperty(current.value)
		what := subject + ": the " + current.name
		if now.kind == factClause {
			what = subject
		}
		found = append(found, now.difference("", before, after, describeDifference(what, before, after)))
		if current.name == "action" {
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
		for _, m := range (mismatch{path, pair[0], pair[1]}).narrowDown() {
			before, after := m.format()
			what := fmt.Sprintf("%s: the plan for `%s`", truncate(now.subject), truncate(WithoutDigests(m.path)))
			found = append(found, now.difference(m.path, before, after, describeDifference(what, before, after)))
		}
	}
	return found
}

func describeDifference(what, before, after string) string {
	if before == after {
		return what + " differs in a secret, or in a part that is not shown"
	}
	return fmt.Sprintf("%s was %s and is now %s", what, before, after)
}

func formatProperty(v any) string {
	if text := asString(v); text != "" {
		return truncate(WithoutDigests(text))
	}
	if isBlank(v) {
		return "none"
	}
	return truncate(valueText(v))
}
