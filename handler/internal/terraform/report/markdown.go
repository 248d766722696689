package report

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
)

// maxLine bounds a line of size-limited Markdown, so that one long message does not crowd out the others.
const maxLine = 1000

func toMarkdown(r Report, maxBytes int) string {
	sections := r.outline()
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
	foot := fmt.Sprintf("\nFingerprint: %s\n", code(r.Fingerprint))
	render := func(most int) string { return head + lists(sections, most) + foot }
	if whole := render(longest); maxBytes <= 0 || len(whole) <= maxBytes {
		return whole
	}
	// Every list is cut to the same length, so that a thousand deletions cannot hide the one blocking finding.
	tooLong := sort.Search(longest, func(most int) bool { return len(render(most)) > maxBytes })
	return render(max(tooLong-1, 0))
}

func lists(sections []section, most int) string {
	var out strings.Builder
	for _, s := range sections {
		fmt.Fprintf(&out, "\n**%s (%d)**\n\n", s.title, len(s.lines))
		for _, line := range s.lines[:min(most, len(s.lines))] {
			out.WriteString("- " + line + "\n")
		}
		if len(s.lines) > most {
			fmt.Fprintf(&out, "- _%d not shown_\n", len(s.lines)-most)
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

// literal returns Markdown that shows text as it is. Any word that is more than a word goes into a code span, because
// a backslash does not stop GitHub from making a link of an address or notifying an @name.
func literal(text string) string {
	words := strings.Fields(Printable(text))
	for i, word := range words {
		parts := punctuated.FindStringSubmatch(word)
		before, core, after := parts[1], parts[2], parts[3]
		switch {
		case core == "":
			words[i] = code(word)
		case !plainWord.MatchString(core):
			words[i] = before + code(quotedWord.ReplaceAllString(core, "$1")) + after
		}
	}
	return listMarker.ReplaceAllString(strings.Join(words, " "), `$1\$2`)
}

func code(text string) string {
	fence, padding := "`", ""
	for _, run := range backticks.FindAllString(text, -1) {
		fence, padding = max(fence, run+"`"), " "
	}
	return fence + padding + text + padding + fence
}
