package screen

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

func (s *screen) providerName(at hcl.Range, name string) bool {
	allowed := name == s.profile.LocalName()
	if !allowed {
		s.add(at, "The provider %q is not allowed. Use only %s.", name, s.profile.LocalName())
	}
	return allowed
}

// provider checks a provider block. The engine sees only the arguments that the profile lists, so the address and the
// credentials always come from the environment. Any other argument is removed if that changes nothing, and refused
// otherwise.
func (s *screen) provider(block *hclsyntax.Block) {
	if !s.providerName(block.TypeRange, label(block, 0)) {
		return
	}
	for name, attribute := range block.Body.Attributes {
		switch {
		case name == "alias", name == "for_each", slices.Contains(s.profile.ProviderArguments, name):
		case name == "version", s.redundant(attribute.Expr, true):
			s.blank(attribute.SrcRange)
		default:
			s.add(attribute.NameRange, "The provider's %s cannot be set: the server and the credentials come from "+
				"the request's headers. Remove it.", name)
		}
	}
	for _, inner := range block.Body.Blocks {
		if !slices.Contains(s.profile.ProviderArguments, inner.Type) {
			s.unknown(inner)
		}
	}
}

// redundant reports whether a value is clearly empty, or is the caller's own server or credential. If follow is true,
// it looks through one variable or local.
func (s *screen) redundant(expr hclsyntax.Expression, follow bool) bool {
	switch e := expr.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return s.redundant(e.Wrapped, follow)
	case *hclsyntax.ParenthesesExpr:
		return s.redundant(e.Expression, follow)
	case *hclsyntax.FunctionCallExpr:
		return e.Name == "trimspace" && len(e.Args) == 1 && s.redundant(e.Args[0], follow)
	case *hclsyntax.LiteralValueExpr:
		return e.Val.IsNull()
	case *hclsyntax.ScopeTraversalExpr:
		name := nameOf(e.Traversal)
		if variable, ok := strings.CutPrefix(name, "var."); ok && slices.Contains(s.profile.EmptyVariables, variable) {
			return true
		}
		return follow && s.names[name] != nil && s.redundant(s.names[name], false)
	}
	text, ok := constant(expr)
	text = strings.TrimSpace(text)
	return ok && (text == "" || s.isCallers(text))
}

// constant returns the value of a string that is written out as a literal. It evaluates nothing, because evaluation can
// take unlimited time and memory.
func constant(expr hclsyntax.Expression) (string, bool) {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			return e.Val.AsString(), true
		}
	case *hclsyntax.TemplateWrapExpr:
		return constant(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		var whole strings.Builder
		for _, part := range e.Parts {
			text, ok := constant(part)
			if !ok {
				return "", false
			}
			whole.WriteString(text)
		}
		return whole.String(), true
	}
	return "", false
}
