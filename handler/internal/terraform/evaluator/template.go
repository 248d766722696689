package evaluator

import (
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/rules"

	"github.com/open-policy-agent/opa/v1/ast"
)

// template is the one message of a rule's definition: a text, or a format for sprintf.
type template struct {
	text      string
	arguments int
}

// filled returns the message if its every argument is the address.
func (t template) filled(address string) string {
	if t.arguments == 0 {
		return t.text
	}
	return fmt.Sprintf(t.text, slices.Repeat([]any{address}, t.arguments)...)
}

// isFixed reports whether a finding's message is one of the check's own texts around the finding's address. Such a
// message tells no more than the line of its definition does.
func (c check) isFixed(f rules.Finding) bool {
	return slices.ContainsFunc(c.templates, func(t template) bool { return t.filled(f.Address) == f.Message })
}

// templatesOf returns the template of a definition as it was parsed, if it spells one out.
func templatesOf(rule *ast.Rule) []template {
	message := assigned(rule.Body, rule.Head.Key)
	if result, isObject := message.(ast.Object); isObject {
		message = assigned(rule.Body, result.Get(ast.InternedTerm("msg")))
	}
	switch message := message.(type) {
	case ast.String:
		return []template{{text: string(message)}}
	case ast.Call:
		if len(message) != 3 || message[0].String() != ast.Sprintf.Name {
			return nil
		}
		format, isText := message[1].Value.(ast.String)
		if arguments, isList := message[2].Value.(*ast.Array); isText && isList {
			return []template{{text: string(format), arguments: arguments.Len()}}
		}
	}
	return nil
}

// assigned returns what a body assigns to a variable, and any other term as it is.
func assigned(body ast.Body, term *ast.Term) ast.Value {
	if term == nil {
		return nil
	}
	for _, expr := range body {
		if (expr.IsAssignment() || expr.IsEquality()) && len(expr.Operands()) == 2 && expr.Operand(0).Equal(term) {
			return expr.Operand(1).Value
		}
	}
	return term.Value
}
