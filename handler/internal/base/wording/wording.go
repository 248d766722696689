// Package wording shapes text for messages.
package wording

import (
	"fmt"
	"strings"
)

// Count returns a number with a noun, which gets an s unless the number is 1.
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", number, noun)
}

// Truncate cuts text that is longer than size bytes, between two characters, and marks the cut with an ellipsis.
func Truncate(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
