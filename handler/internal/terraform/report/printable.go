package report

import (
	"strconv"
	"strings"
	"unicode"
)

// logCommands breaks up the commands that GitHub Actions and Azure Pipelines obey anywhere in a line of a job's output.
// GitHub's other form, ::name::, works only at the start of a line, and a report never puts a user's text there.
var logCommands = strings.NewReplacer("##[", "## [", "##vso[", "##vso [")

// Printable makes untrusted text, such as a name in a plan or a policy's message, safe to print. It escapes, as Go
// would, the characters that could move a terminal's cursor, start a new line or reverse the text. It also breaks up
// commands to a CI system.
func Printable(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return logCommands.Replace(out.String())
}
