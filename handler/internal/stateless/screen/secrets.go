package screen

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var secretName = regexp.MustCompile(`(?i)(password|passphrase|secret|token|sensitive_value|(api|secret|private)_?key)$`)

// secretsIn guesses which values are secrets, from their names and from sensitive variables. A guess is needed because
// an engine's error can quote a value, and a failed plan does not say which values the provider treats as sensitive.
func secretsIn(body *hclsyntax.Body, names names) []string {
	var sources []hclsyntax.Expression
	each(body, func(attribute *hclsyntax.Attribute) {
		if secretName.MatchString(attribute.Name) {
			sources = append(sources, attribute.Expr)
		}
	})
	each(body, func(object *hclsyntax.ObjectConsExpr) {
		for _, item := range object.Items {
			if key, _ := keyOf(item); secretName.MatchString(key) {
				sources = append(sources, item.ValueExpr)
			}
		}
	})
	for _, block := range body.Blocks {
		fallback := block.Body.Attributes["default"]
		if block.Type == "variable" && fallback != nil && (isSensitive(block) || secretName.MatchString(label(block, 0))) {
			sources = append(sources, fallback.Expr)
		}
	}
	return textsBehind(sources, names)
}

// textsBehind returns the literal strings that the expressions are built from, looking through functions, variables and
// locals.
func textsBehind(pending []hclsyntax.Expression, names names) []string {
	var found []string
	seen := map[hclsyntax.Expression]bool{nil: true}
	for len(pending) > 0 {
		expr := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[expr] {
			continue
		}
		seen[expr] = true
		if text, ok := constant(expr); ok {
			found = append(found, text)
		} else if reference, ok := expr.(*hclsyntax.ScopeTraversalExpr); ok {
			pending = append(pending, names[nameOf(reference.Traversal)])
		} else {
			pending = append(pending, operands(expr)...)
		}
	}
	return found
}

func isSensitive(variable *hclsyntax.Block) bool {
	mark := variable.Body.Attributes["sensitive"]
	return mark != nil && hcl.ExprAsKeyword(mark.Expr) != "false"
}
