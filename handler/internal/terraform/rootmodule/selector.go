package rootmodule

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Selector names an output, or a part of one.
type Selector struct {
	Output string
	// steps are attributes, and indexes by a string or a whole number.
	steps hcl.Traversal
}

// ParseSelector reads text such as id, resource_group.name or subnets["pe"].ids[0].
func ParseSelector(text string) (Selector, error) {
	bad := fmt.Errorf(`%.200q is not an output or a part of one, such as id, group.name or subnets["web"].id`, text)
	if len(text) > maxAddress {
		return Selector{}, bad
	}
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return Selector{}, bad
	}
	for i, step := range traversal {
		if !isIdentifier(stepName(traversal, i)) && !isInstanceKey(step) {
			return Selector{}, bad
		}
	}
	return Selector{Output: traversal.RootName(), steps: traversal[1:]}, nil
}

// Select returns the part of an output's value that the selector names. The value has been decoded from JSON.
func (s Selector) Select(value any) (part any, found bool) {
	for i, step := range s.steps {
		key := stepName(s.steps, i)
		if index, isIndex := step.(hcl.TraverseIndex); isIndex && index.Key.Type() == cty.String {
			key = index.Key.AsString()
		} else if isIndex {
			key = index.Key.AsBigFloat().Text('f', 0)
		}
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		position, err := strconv.Atoi(key)
		if member, has := object[key]; has {
			value = member
		} else if err == nil && position >= 0 && position < len(list) {
			value = list[position]
		} else {
			return nil, false
		}
	}
	return value, true
}

// expression rebuilds the selector from its parsed parts. Map keys are written by users, so key turns each one into a
// variable.
func (s Selector) expression(key func(string) string) string {
	var text strings.Builder
	text.WriteString(s.Output)
	for i, step := range s.steps {
		index, isIndex := step.(hcl.TraverseIndex)
		switch {
		case !isIndex:
			text.WriteString("." + stepName(s.steps, i))
		case index.Key.Type() == cty.String:
			text.WriteString("[" + key(index.Key.AsString()) + "]")
		default:
			text.WriteString("[" + index.Key.AsBigFloat().Text('f', 0) + "]")
		}
	}
	return text.String()
}
