package plan

import (
	"slices"
	"strings"
)

// span is a part of a text, from start up to end.
type span struct{ start, end int }

// addSpan appends a span and merges it with the spans that it overlaps. It must not end before any of the earlier
// spans.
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
	// minPattern is the length of the shortest pattern. The filter is keyed by this many bytes of each pattern.
	minPattern = 4
	filterBits = 18
)

// matcher finds any number of patterns in one pass over a text, with the Aho-Corasick algorithm.
//
// A plan can hold megabytes of keys and certificates, and hardly any of them are ever matched. So the trie is cheap to
// build in two ways. The nodes for the unique tail of a pattern are consecutive in the slice and need no edges. And a
// node's fallback is computed only when a text first reaches the node. Because of that, find modifies the matcher and
// is not safe for concurrent use.
type matcher struct {
	nodes []node
	// edges holds the children that do not follow their parent in nodes, by edgeKey.
	edges map[uint64]int32
	// filter has one bit set for the prefix of each pattern, so that most text is skipped without entering the trie.
	filter [1 << filterBits / 64]uint64
}

type node struct {
	// fallback is the node of the longest proper suffix of this node's text.
	fallback int32
	// longest is the length of the longest pattern with which this node's text ends, or 0.
	longest int32
	// next is the byte that leads to the following node in the slice. It is valid only if chained is true.
	//
	// The node has further children in edges if branches is true, and its fallback has been computed if resolved is
	// true.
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
	word, bit := prefixFilterBit(pattern)
	m.filter[word] |= bit
	var at int32
	for i := range len(pattern) {
		child := m.child(at, pattern[i])
		if child == 0 {
			child = int32(len(m.nodes))
			if child == at+1 {
				m.nodes[at].next, m.nodes[at].chained = pattern[i], true
			} else {
				m.edges[edgeKey(at, pattern[i])] = child
				m.nodes[at].branches = true
			}
			m.nodes = append(m.nodes, node{})
		}
		at = child
	}
	m.nodes[at].longest = int32(len(pattern))
}

func edgeKey(parent int32, c byte) uint64 { return uint64(parent)<<8 | uint64(c) } //nolint:gosec // Never negative.

// prefixFilterBit returns the position in the filter for the first [minPattern] bytes of text.
func prefixFilterBit(text string) (word uint32, bit uint64) {
	// This is multiplicative hashing, by a prime near 2^32 divided by the golden ratio.
	const spread = 2654435761
	h := (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * spread >> (32 - filterBits)
	return h / 64, 1 << (h % 64)
}

// child returns the node that a byte leads to from parent. If there is none it returns 0, which is the root.
func (m *matcher) child(parent int32, c byte) int32 {
	switch n := &m.nodes[parent]; {
	case n.chained && n.next == c:
		return parent + 1
	case n.branches:
		return m.edges[edgeKey(parent, c)]
	}
	return 0
}

// step returns the node that the automaton moves to on reading a byte, and computes that node's fallback if necessary.
func (m *matcher) step(at int32, c byte) int32 {
	child := m.child(at, c)
	for child == 0 && at != 0 {
		at = m.nodes[at].fallback
		child = m.child(at, c)
	}
	if n := &m.nodes[child]; at != 0 && !n.resolved {
		n.fallback = m.step(m.nodes[at].fallback, c)
		n.resolved = true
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
			if word, bit := prefixFilterBit(text[i:]); m.filter[word]&bit == 0 {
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
