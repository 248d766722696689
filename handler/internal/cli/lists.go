package cli

import "strings"

// maxListed is how many items are printed of a list that can have thousands.
const maxListed = 40

// section prints a titled list, or nothing if the list is empty.
func section[T any](inv *invocation, colour style, title string, items []T, text func(T) string) {
	printList(inv, colour, title, items, len(items), text)
}

// shortSection is like section, but prints only the first [maxListed] items and a count of the rest.
func shortSection[T any](inv *invocation, colour style, title string, items []T, text func(T) string) {
	printList(inv, colour, title, items, inv.numberToShow(len(items)), text)
}

func printList[T any](inv *invocation, colour style, title string, items []T, shown int, text func(T) string) {
	if len(items) == 0 {
		return
	}
	inv.styled(colour, "%s (%d)", title, len(items))
	for _, item := range items[:shown] {
		inv.line("  - %s", text(item))
	}
	inv.endList(len(items) - shown)
}

func (inv *invocation) numberToShow(items int) int {
	if inv.flagOn("all") {
		return items
	}
	return min(items, maxListed)
}

func (inv *invocation) endList(leftOut int) {
	if leftOut > 0 {
		inv.truncated = true
		inv.line("  and %d more", leftOut)
	}
	inv.line("")
}

// shorten puts text on one line, and truncates it to a width.
func shorten(text string, width int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > width {
		return string(line[:width-1]) + "…"
	}
	return string(line)
}
