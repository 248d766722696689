package report

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
)

// maxLine is the longest line of Markdown that has a size limit, so that one long message does not push out the others.
const maxLine = 1000

func toMarkdown(r Report, maxBytes int) string {
	sections := r.sections()
	if len(r.Warnings) > 0 {
		sections = append(sections, section{"Warnings about the guardrails", append([]string{}, r.Warnings...)})
	}
	longest := 0
	for _, s := range sections {
		longest = max(longest, len(s.lines))
		for i, line := range s.lines {
			if maxBytes > 0 && len(line) > maxLine {
				line = strings.ToValidUTF8(line[:maxLine], "") + " …"
			}
			s.lines[i] = literal(line)
		}
	}
	head := fmt.Sprintf("### %s\n\nPlan: %s.\n", r.Headline(), r.Counts())
	foot := fmt.Sprintf("\nFingerprint: %s\n", codeSpan(r.Fingerprint))
	render := func(maxLines int) string { return head + renderSections(sections, maxLines) + foot }
	if whole := render(longest); maxBytes <= 0 || len(whole) <= maxBytes {
		return whole
	}
	// Every list is cut to the same length, so that a thousand deletions cannot push out the one blocking finding.
	tooLong := sort.Search(longest, func(maxLines int) bool { return len(render(maxLines)) > maxBytes })
	return render(max(tooLong-1, 0))
}

func renderSections(sections []section, maxLines int) string {
	var out strings.Builder
	for _, s := range sections {
		fmt.Fprintf(&out, "\n**%s (%d)**\n\n", s.title, len(s.lines))
		for _, line := range s.lines[:min(maxLines, len(s.lines))] {
			out.WriteString("- " + line + "\n")
		}
		if len(s.lines) > maxLines {
			fmt.Fprintf(&out, "- _%d not shown_\n", len(s.lines)-maxLines)
		}
	}
	return out.String()
}

var (
	punctuated = regexp.MustCompile(`^(["'(]*)(.*?)(["'),.;:]*)$`)
	plainWord  = regexp.MustCompile(`^(\pL[\pL\pN]*([-']\pL+)*|\pN+)$`)
	quotedWord = regexp.MustCompile("^`([^`]+)`$")
	listMarker = regexp.MustCompile(`^(\d+)([.)])`)
	backticks  = regexp.MustCompile("`+")
)

// literal returns Markdown that displays text exactly as it is. Anything other than a plain word goes into a code span,
// because escaping with a backslash does not stop GitHub from turning an address into a link, or from notifying an
// @name.
func literal(text string) string {
	words := strings.Fields(Printable(text))
	for i, word := range words {
		parts := punctuated.FindStringSubmatch(word)
		before, core, after := parts[1], parts[2], parts[3]
		switch {
		case core == "":
			words[i] = codeSpan(word)
		case !plainWord.MatchString(core):
			words[i] = before + codeSpan(quotedWord.ReplaceAllString(core, "$1")) + after
		}
	}
	return listMarker.ReplaceAllString(strings.Join(words, " "), `$1\$2`)
}

// codeSpan returns text as a Markdown code span. Its fence is longer than any run of backticks in the text.
func codeSpan(text string) string {
	fence, padding := "`", ""
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
		padding = " "
	}
	return fence + padding + text + padding + fence
}
