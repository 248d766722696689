package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Local describes where a local value comes from, which a plan does not show.
type Local struct {
	// References holds dotted names, such as azurerm_subnet.main.id, up to their first index.
	References []string
	// Late is true if the expression calls a function whose result is known only during the apply.
	Late bool
}

// describeLocals describes each local value that could be parsed.
func describeLocals(locals map[string]hclsyntax.Expression) map[string]Local {
	described := map[string]Local{}
	for name, expr := range locals {
		if expr != nil {
			described[name] = Local{References: referencesOf(expr), Late: isLate(expr)}
		}
	}
	return described
}

func referencesOf(expr hcl.Expression) []string {
	var references []string
	for _, traversal := range expr.Variables() {
		names := []string{traversal.RootName()}
		for _, step := range traversal[1:] {
			attribute, isName := step.(hcl.TraverseAttr)
			if !isName {
				break
			}
			names = append(names, attribute.Name)
		}
		references = append(references, strings.Join(names, "."))
	}
	return references
}

// isLate reports whether expr calls a function whose result is known only during the apply.
func isLate(expr hclsyntax.Expression) (late bool) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall {
			late = late || slices.Contains([]string{"timestamp", "uuid", "bcrypt"}, strings.TrimPrefix(call.Name, "core::"))
		}
		return nil
	})
	return late
}
