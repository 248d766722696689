package form

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

var faultLine = regexp.MustCompile(`^pasted:(\d+)`)

// paste fills the inputs that a variables file sets, and leaves the others as they are.
func (f *Form) paste(text string) {
	values, err := tfvars.Parse("pasted", []byte(text))
	if err != nil {
		f.pasteFault = pasteFault(err)
		return
	}
	filled, secrets := 0, []string{}
	for _, group := range f.root.children {
		for i, field := range group.children {
			raw, given := values[field.Name]
			if !given || !field.Input {
				continue
			}
			delete(values, field.Name)
			if field.Secret {
				secrets = append(secrets, field.Name)
				continue
			}
			value, _ := decode(string(raw)) // The parser has just written it.
			group.children[i] = fill(field.Schema, field.id, value, true)
			filled++
		}
	}
	f.note = "Filled " + ui.Count(filled, "input") + "."
	if len(secrets) > 0 {
		f.note += " Secrets are never sent back to the browser, so enter these yourself: " + strings.Join(secrets, ", ") + "."
	}
	if len(values) > 0 {
		f.note += " The module has no input named " + strings.Join(slices.Sorted(maps.Keys(values)), ", ") + "."
	}
}

// pasteFault names only the line, because the parser's own message can quote the text, which may hold secrets.
func pasteFault(err error) string {
	where := "This"
	if line := faultLine.FindStringSubmatch(err.Error()); line != nil {
		where = "Line " + line[1]
	}
	return fmt.Sprintf("%s cannot be read. Paste up to %d MiB of name = value lines, or one JSON object. "+
		"Values must be plain, with text in double quotes and no variables or functions.", where, tfvars.MaxSize>>20)
}
