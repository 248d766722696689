package stepoutput

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"unicode/utf8"
)

// PlanFileName is the name under which a step finds the plan in its directory.
const PlanFileName = "plan.json"

// PlanFile is a redacted plan as a step gets it. It is indented, so that a line number tells which resource a scanner
// means.
type PlanFile struct {
	Text []byte
	// resources says where each resource is in the text, in the order of the lines.
	resources []span
}

type span struct {
	firstLine, lastLine int
	address             string
}

// listsOfResources are the first lines of the lists whose elements are resources.
var listsOfResources = []string{`"resources": [`, `"resource_changes": [`, `"resource_drift": [`}

// NewPlanFile lays out the JSON of a redacted plan.
func NewPlanFile(redacted []byte) (PlanFile, error) {
	var text bytes.Buffer
	if err := json.Indent(&text, redacted, "", " "); err != nil {
		return PlanFile{}, err
	}
	file := PlanFile{Text: escapeForYAML(text.Bytes())}
	// Only the outermost list counts, because whatever lies deeper may be a user's value.
	const outside = -2
	listDepth, number := outside, 0
	for line := range bytes.Lines(file.Text) {
		number++
		member := bytes.TrimLeft(line, " ")
		depth := len(line) - len(member)
		member = bytes.TrimRight(member, ",\n")
		switch {
		case listDepth == outside:
			if slices.Contains(listsOfResources, string(member)) {
				listDepth = depth
			}
		case depth == listDepth:
			listDepth = outside
		case depth == listDepth+1 && string(member) == "{":
			file.resources = append(file.resources, span{firstLine: number})
		case len(file.resources) > 0:
			current := &file.resources[len(file.resources)-1]
			current.lastLine = number
			if quoted, isAddress := bytes.CutPrefix(member, []byte(`"address": `)); isAddress && depth == listDepth+2 {
				_ = json.Unmarshal(quoted, &current.address) // Anything but a string is no address.
			}
		}
	}
	return file, nil
}

// escapeForYAML writes as escapes the characters that JSON allows in a string, and that YAML refuses or counts as the
// end of a line. Checkov reads the plan as YAML. One such character in any value would make it find nothing at all, or
// give a finding the line of another resource.
func escapeForYAML(text []byte) []byte {
	isUnfit := func(r rune) bool {
		return r >= 0x7f && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfffe || r == 0xffff
	}
	var escaped []byte
	for {
		i := bytes.IndexFunc(text, isUnfit)
		if i < 0 {
			return append(escaped, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		escaped = fmt.Appendf(escaped, `%s\u%04x`, text[:i], r)
		text = text[i+size:]
	}
}

// addressAt returns the address of the resource that a line belongs to, or "".
func (f PlanFile) addressAt(line int) string {
	next := sort.Search(len(f.resources), func(i int) bool { return f.resources[i].firstLine > line })
	if next == 0 || line > f.resources[next-1].lastLine {
		return ""
	}
	return f.resources[next-1].address
}
