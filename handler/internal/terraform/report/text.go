package report

import (
	"fmt"
	"strings"
)

func toText(r Report) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s. Plan: %s.\n", r.Headline(), r.Counts())
	for _, s := range r.sections() {
		fmt.Fprintf(&out, "\n%s (%d)\n", s.title, len(s.lines))
		for _, line := range s.lines {
			fmt.Fprintf(&out, "  - %s\n", Printable(line))
		}
	}
	fmt.Fprintf(&out, "\nFingerprint: %s\n", r.Fingerprint)
	return out.String()
}
