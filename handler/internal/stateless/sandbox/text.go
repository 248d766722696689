package sandbox

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// earlyWarnings matches what the engine says of the configuration, such as deprecated syntax, before it plans.
	earlyWarnings = regexp.MustCompile(`\A(\nWarnings:\n(?s:.*?)\n.* -compact-warnings\.\n)+`)
	// planEnd finds what follows the rendering. A value cannot fake it, since the engine indents every line of one.
	planEnd = regexp.MustCompile(`\n(Warnings:\n|Warning: |─{10,}\n)`)
	// quotedLine matches a line of the configuration under a diagnostic, or a value that the line refers to.
	quotedLine = regexp.MustCompile(`^\s*\d+:( |$)|^\s+[├│]`)
	step       = regexp.MustCompile(`(?m)^(\S.*?): (?:(Creating|Modifying|Importing|Destroying)\.\.\.|` +
		`((?:Creation|Modifications|Import|Destruction) complete)(?: after \S+)?)( \[id=.*\])?$`)
	networkError = regexp.MustCompile(`network is unreachable|handshake timeout|i/o timeout|no route to host|` +
		`connection (refused|reset by peer|timed out)|(?i:temporary failure in name resolution)|server misbehaving|` +
		`server closed idle connection|": (unexpected )?EOF`)
)

// rendering cuts from the output of plan what show would print, which saves running it.
func rendering(printed string) string {
	printed = printed[len(earlyWarnings.FindString(printed)):]
	// Progress comes next, and has no empty line.
	if start := strings.Index("\n"+printed, "\n\n"); start >= 0 {
		printed = printed[start:]
	}
	if end := planEnd.FindStringIndex(printed); end != nil {
		printed = printed[:end[0]]
	}
	return printed
}

// diagnostics drops the quoted configuration, which may hold a secret. It also undoes the engine's wrapping of
// paragraphs, so that a secret or a known message with a space in it can be found.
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
	if said := strings.TrimSpace(text.String()); said != "" {
		return said
	}
	return "The engine ended without a message (" + exit.Error() + ")."
}

// OnNetwork reports whether the engine failed to reach the server, so that the same plan may yet succeed.
func (f *Failure) OnNetwork() bool { return networkError.MatchString(f.Diagnostics) }

// progress reads what an apply did from its output, which unlike the state survives the engine being killed.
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
