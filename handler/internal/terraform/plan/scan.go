package plan

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"
)

var (
	errSyntax  = errors.New("not JSON")
	errTooDeep = errors.New("nested too deeply")
	errTooMany = errors.New("too many values")
)

// endsRun holds the bytes that cannot stand for themselves in a JSON string.
var endsRun = func() (table [256]bool) {
	for c := range ' ' {
		table[c] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()

// extent describes an object or a list. MaxSize and MaxValues keep its numbers within 32 bits.
type extent struct {
	// end is the offset after the closing bracket.
	end int32
	// next is the index of the first extent that is not inside this one.
	next int32
	// size is the number of members or elements.
	size int32
}

// scanner checks JSON against its grammar and our limits before any memory is spent on values. It notes the extent of
// every object and list, in the order in which they open. After an error, at is where the fault is.
type scanner struct {
	text    string
	at      int
	values  int
	extents []extent
}

// peek returns 0, which no text holds, at the end.
func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// token skips white space and returns the next byte.
func (s *scanner) token() byte {
	for {
		c := s.peek()
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
		s.at++
	}
}

func (s *scanner) value(depth int) error {
	s.values++
	if s.values > MaxValues {
		return errTooMany
	}
	switch s.token() {
	case '"':
		return s.string()
	case '{':
		return s.container('}', depth+1)
	case '[':
		return s.container(']', depth+1)
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	}
	return s.number()
}

func (s *scanner) container(closer byte, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	index, size := len(s.extents), int32(0)
	s.extents = append(s.extents, extent{})
	s.at++
	for ; s.token() != closer; size++ {
		if size > 0 && !s.accept(',') || closer == '}' && !s.key() {
			return errSyntax
		}
		if err := s.value(depth); err != nil {
			return err
		}
	}
	s.at++
	s.extents[index] = extent{end: int32(s.at), next: int32(len(s.extents)), size: size} //nolint:gosec // See extent.
	return nil
}

func (s *scanner) key() bool {
	return s.token() == '"' && s.string() == nil && s.token() == ':' && s.accept(':')
}

func (s *scanner) string() error {
	s.at++
	for {
		s.at = endOfRun(s.text, s.at)
		if s.accept('"') {
			return nil
		}
		if !s.accept('\\') || !s.escape() {
			return errSyntax
		}
	}
}

// endOfRun returns the offset of the next byte in endsRun. Plans are mostly strings, so it tests eight bytes at once:
// subtracting n from each byte sets the top bit of the first that is less than n.
func endOfRun(text string, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[at : at+8]))
		control, quote, backslash := word-ones*' ', (word^ones*'"')-ones, (word^ones*'\\')-ones
		if found := (control | quote | backslash) &^ word & tops; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && !endsRun[text[at]] {
		at++
	}
	return at
}

func (s *scanner) escape() bool {
	if !s.accept('u') {
		return s.acceptAny(`"\/bfnrt`)
	}
	for range 4 {
		if !s.acceptAny("0123456789abcdefABCDEF") {
			return false
		}
	}
	return true
}

func (s *scanner) word(word string) error {
	for i := range len(word) {
		if !s.accept(word[i]) {
			return errSyntax
		}
	}
	return nil
}

func (s *scanner) number() error {
	s.accept('-')
	if !s.accept('0') && !s.digits() || s.accept('.') && !s.digits() {
		return errSyntax
	}
	if s.acceptAny("eE") {
		s.acceptAny("+-")
		if !s.digits() {
			return errSyntax
		}
	}
	return nil
}

func (s *scanner) digits() bool {
	start := s.at
	for isDigit(s.peek()) {
		s.at++
	}
	return s.at > start
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) acceptAny(set string) bool {
	if strings.IndexByte(set, s.peek()) < 0 {
		return false
	}
	s.at++
	return true
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
