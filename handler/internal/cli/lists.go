package cli

import "strings"

// maxListed is where a list that can run to thousands of items is cut.
const maxListed = 40

func section[T any](s *session, look style, title string, items []T, text func(T) string) {
	printList(s, look, title, items, len(items), text)
}

// shortSection is a section that counts the items past [maxListed].
func shortSection[T any](s *session, look style, title string, items []T, text func(T) string) {
	printList(s, look, title, items, s.shownOf(len(items)), text)
}

func printList[T any](s *session, look style, title string, items []T, shown int, text func(T) string) {
	if len(items) == 0 {
		return
	}
	s.styled(look, "%s (%d)", title, len(items))
	for _, item := range items[:shown] {
		s.line("  - %s", text(item))
	}
	s.endList(len(items) - shown)
}

func (s *session) shownOf(items int) int {
	if s.on("all") {
		return items
	}
	return min(items, maxListed)
}

func (s *session) endList(leftOut int) {
	if leftOut > 0 {
		s.wasCut = true
		s.line("  and %d more", leftOut)
	}
	s.line("")
}

// shorten puts text on one line of at most so many characters.
func shorten(text string, width int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > width {
		return string(line[:width-1]) + "…"
	}
	return string(line)
}
