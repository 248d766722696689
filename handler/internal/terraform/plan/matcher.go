package plan

import (
	"slices"
	"strings"
)

// span is a part of a text, from start up to end.
type span struct{ start, end int }

// addSpan appends s, which ends no earlier than any of spans, and joins it with those that it overlaps.
func addSpan(spans []span, s span) []span {
	for len(spans) > 0 && spans[len(spans)-1].end > s.start {
		s.start = min(s.start, spans[len(spans)-1].start)
		spans = spans[:len(spans)-1]
	}
	return append(spans, s)
}

func unionSpans(a, b []span) []span {
	if len(b) == 0 {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y span) int { return x.end - y.end })
	var union []span
	for _, s := range all {
		union = addSpan(union, s)
	}
	return union
}

func replaceSpans(text string, spans []span, with func(string) string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for _, s := range spans {
		out.WriteString(text[copied:s.start])
		out.WriteString(with(text[s.start:s.end]))
		copied = s.end
	}
	out.WriteString(text[copied:])
	return out.String()
}

const (
	// minPattern is the length of the shortest pattern, and of the openings that the filter holds.
	minPattern = 4
	filterBits = 18
)

// matcher finds any number of patterns in one pass over a text, by the method of Aho and Corasick.
//
// A plan can hold megabytes of keys and certificates, hardly any of which recur. So the trie is compact (the nodes
// of a pattern's tail follow one another and need no edges), and a node's fallback is worked out when a text first
// reaches it. That makes find a write: it is not safe for concurrent use.
type matcher struct {
	nodes []node
	// edges holds the children that do not follow their parent in nodes, by edgeKey.
	edges map[uint64]int32
	// filter has a bit for the opening of each pattern, so that most text is passed over without entering the trie.
	filter [1 << filterBits / 64]uint64
}

type node struct {
	// fallback is the node of the longest proper suffix of this node's text.
	fallback int32
	// longest is the length of the longest pattern with which this node's text ends, or 0.
	longest int32
	// next is the byte that leads to the following node, if chained.
	next                        byte
	chained, branches, resolved bool
}

func newMatcher(patterns []string) *matcher {
	size := 1
	for _, pattern := range patterns {
		size += len(pattern)
	}
	m := &matcher{nodes: make([]node, 1, size), edges: make(map[uint64]int32, len(patterns))}
	for _, pattern := range patterns {
		m.insert(pattern)
	}
	return m
}

//nolint:gosec // The patterns of a plan within MaxSize have fewer than 2^31 bytes.
func (m *matcher) insert(pattern string) {
	word, bit := opening(pattern)
	m.filter[word] |= bit
	var at int32
	for i := range len(pattern) {
		child := m.child(at, pattern[i])
		if child == 0 {
			child = int32(len(m.nodes))
			if child == at+1 {
				m.nodes[at].next, m.nodes[at].chained = pattern[i], true
			} else {
				m.edges[edgeKey(at, pattern[i])], m.nodes[at].branches = child, true
			}
			m.nodes = append(m.nodes, node{})
		}
		at = child
	}
	m.nodes[at].longest = int32(len(pattern))
}

func edgeKey(parent int32, c byte) uint64 { return uint64(parent)<<8 | uint64(c) } //nolint:gosec // Never negative.

// opening returns the place in the filter of the first bytes of text.
func opening(text string) (word uint32, bit uint64) {
	const spread = 2654435761
	h := (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * spread >> (32 - filterBits)
	return h / 64, 1 << (h % 64)
}

// child returns 0, the root, if there is none.
func (m *matcher) child(parent int32, c byte) int32 {
	switch n := &m.nodes[parent]; {
	case n.chained && n.next == c:
		return parent + 1
	case n.branches:
		return m.edges[edgeKey(parent, c)]
	}
	return 0
}

// step returns the node that c leads to, resolved.
func (m *matcher) step(at int32, c byte) int32 {
	child := m.child(at, c)
	for child == 0 && at != 0 {
		at = m.nodes[at].fallback
		child = m.child(at, c)
	}
	if n := &m.nodes[child]; at != 0 && !n.resolved {
		n.fallback, n.resolved = m.step(m.nodes[at].fallback, c), true
		n.longest = max(n.longest, m.nodes[n.fallback].longest)
	}
	return child
}

// find returns the parts of text that patterns cover, in order. Matches that overlap make one span.
func (m *matcher) find(text string) []span {
	if len(m.nodes) == 1 {
		return nil
	}
	var spans []span
	var at int32
	for i := range len(text) {
		if at == 0 {
			if len(text)-i < minPattern {
				break
			}
			if word, bit := opening(text[i:]); m.filter[word]&bit == 0 {
				continue
			}
		}
		at = m.step(at, text[i])
		if length := int(m.nodes[at].longest); length > 0 {
			spans = addSpan(spans, span{i + 1 - length, i + 1})
		}
	}
	return spans
}
