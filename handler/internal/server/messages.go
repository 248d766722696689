package server

import (
	"fmt"
	"strings"
)

// limitMessages pairs the start of each of huma's messages about a limit with the text that replaces the message.
var limitMessages = []struct{ prefix, format string }{
	{"expected length <= ", "use at most %s characters"},
	{"expected number <= ", "give a number up to %s"},
	{"expected number >= ", "give a number from %s"},
	{"expected array length <= ", "give at most %s"},
	{"expected array length >= ", "give at least %s"},
	{"expected value to be one of ", "choose one of %s"},
}

// ExplainLimit turns huma's message about a value that breaks a limit of its schema into advice on how to fix the
// value. It returns any other message unchanged.
func ExplainLimit(message string) string {
	for _, limit := range limitMessages {
		if bound, ok := strings.CutPrefix(message, limit.prefix); ok {
			return fmt.Sprintf(limit.format, strings.Trim(bound, `"`))
		}
	}
	return message
}
