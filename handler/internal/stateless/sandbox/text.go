package sandbox

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// earlyWarnings matches the warnings, such as for deprecated syntax, that the engine prints before it plans.
	earlyWarnings = regexp.MustCompile(`\A(\nWarnings:\n(?s:.*?)\n.* -compact-warnings\.\n)+`)
	// planEnd matches the start of whatever follows the rendered plan. A value in the plan cannot imitate it, because
	// the engine indents every line of a value.
	planEnd = regexp.MustCompile(`\n(Warnings:\n|Warning: |─{10,}\n)`)
	// quotedLine matches a line of the configuration under a diagnostic, or a value that the line refers to.
	quotedLine = regexp.MustCompile(`^\s*\d+:( |$)|^\s+[├│]`)
	step       = regexp.MustCompile(`(?m)^(\S.*?): (?:(Creating|Modifying|Importing|Destroying)\.\.\.|` +
		`((?:Creation|Modifications|Import|Destruction) complete)(?: after \S+)?)( \[id=.*\])?$`)
	networkError = regexp.MustCompile(`network is unreachable|handshake timeout|i/o timeout|no route to host|` +
		`connection (refused|reset by peer|timed out)|(?i:temporary failure in name resolution)|server misbehaving|` +
		`server closed idle connection|": (unexpected )?EOF`)
)

// renderedPlan extracts from the output of plan the text that show would print. This saves running show.
func renderedPlan(printed string) string {
	printed = printed[len(earlyWarnings.FindString(printed)):]
	// The progress lines come next. They end at the first empty line.
	if start := strings.Index("\n"+printed, "\n\n"); start >= 0 {
		printed = printed[start:]
	}
	if end := planEnd.FindStringIndex(printed); end != nil {
		printed = printed[:end[0]]
	}
	return printed
}

// diagnostics returns the engine's errors without the configuration lines that they quote, which may hold a secret. It
// also undoes the engine's line wrapping, so that a secret or a known message that contains spaces can be found.
func diagnostics(stderr string, exit error) string {
	var text strings.Builder
	inParagraph := false
	for line := range strings.Lines(stderr) {
		line = strings.TrimRight(line, "\r\n")
		if quotedLine.MatchString(line) {
			continue
		}
		prose := line != "" && line[0] != ' ' && line[0] != '\t'
		if prose && inParagraph {
			text.WriteString(" " + line)
		} else {
			text.WriteString("\n" + line)
		}
		inParagraph = prose
	}
	if message := strings.TrimSpace(text.String()); message != "" {
		return message
	}
	return "The engine ended without a message (" + exit.Error() + ")."
}

// IsNetworkError reports whether the engine failed to reach the server, in which case a retry may succeed.
func (f *Failure) IsNetworkError() bool { return networkError.MatchString(f.Diagnostics) }

// progress lists what an apply did by reading its output. The state is not used, because it is not written if the
// engine is killed.
func progress(printed string) (finished, unfinished []string) {
	begun := map[string]bool{}
	for _, match := range step.FindAllStringSubmatch(printed, -1) {
		address, start, end, id := match[1], match[2], match[3], match[4]
		if start != "" {
			begun[address] = true
			continue
		}
		delete(begun, address)
		finished = append(finished, address+": "+end+id)
	}
	return finished, slices.Sorted(maps.Keys(begun))
}
