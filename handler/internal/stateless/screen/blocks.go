package screen

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func (s *screen) root(body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		s.add(attribute.NameRange, "The argument %q stands outside any block. Give a variable a default instead.", name)
	}
	for _, block := range body.Blocks {
		switch block.Type {
		case "locals", "output", "moved":
		case "variable":
			s.variable(block)
		case "terraform":
			s.settings(block)
		case "provider":
			s.provider(block)
		case "resource", "data", "ephemeral":
			s.resource(block)
		case "check":
			s.checkBlock(block)
		case "import", "removed":
			s.target(block)
			s.metaArguments(block)
		case "module":
			s.add(block.TypeRange, "A module block loads code from elsewhere. Declare its resources here.")
		default:
			s.unknown(block)
		}
	}
}

func (s *screen) unknown(block *hclsyntax.Block) {
	s.add(block.TypeRange, "A %q block is not allowed here. Remove it.", block.Type)
}

// variable removes the default of a variable that the service overrides. A default API key would otherwise be stored
// with the plan.
func (s *screen) variable(block *hclsyntax.Block) {
	fallback := block.Body.Attributes["default"]
	if fallback != nil && slices.Contains(s.profile.EmptyVariables, label(block, 0)) {
		s.blank(fallback.SrcRange)
	}
}

func (s *screen) settings(terraform *hclsyntax.Block) {
	for name, attribute := range terraform.Body.Attributes {
		if name != "required_version" {
			s.add(attribute.NameRange, "The setting %q is not allowed. Remove it.", name)
		}
	}
	for _, block := range terraform.Body.Blocks {
		switch block.Type {
		case "backend", "cloud":
			s.blank(block.Range())
		case "required_providers":
			for name, attribute := range block.Body.Attributes {
				s.providerName(attribute.NameRange, name)
			}
		case "encryption":
			s.add(block.TypeRange, "State encryption can run programs and reach key services. Remove it: no state is kept.")
		default:
			s.unknown(block)
		}
	}
}

func (s *screen) resource(block *hclsyntax.Block) {
	s.typeName(block.TypeRange, label(block, 0))
	s.metaArguments(block)
}

func (s *screen) typeName(at hcl.Range, name string) {
	if !strings.HasPrefix(name, s.profile.TypePrefix) {
		s.add(at, "The type %q is outside the allowed provider. Use only %s* types.", name, s.profile.TypePrefix)
	}
}

func (s *screen) checkBlock(check *hclsyntax.Block) {
	for _, block := range check.Body.Blocks {
		switch block.Type {
		case "assert":
		case "data":
			s.resource(block)
		default:
			s.unknown(block)
		}
	}
}

// target checks the resource address in the to argument of an import block.
func (s *screen) target(block *hclsyntax.Block) {
	if to := block.Body.Attributes["to"]; to != nil {
		s.typeName(to.NameRange, rootName(to.Expr))
	}
}

func (s *screen) metaArguments(block *hclsyntax.Block) {
	if provider := block.Body.Attributes["provider"]; provider != nil {
		s.providerName(provider.NameRange, rootName(provider.Expr))
	}
	for _, inner := range block.Body.Blocks {
		kind := inner.Type
		if kind == "dynamic" {
			kind = label(inner, 0)
		}
		if kind == "provisioner" || kind == "connection" {
			s.add(inner.TypeRange, "A provisioner runs commands and opens connections. Remove the %s block.", kind)
		}
	}
}

// rootName returns the first name in an address, or "" if there is none. The address may be a quoted string, as in old
// Terraform code.
func rootName(expr hclsyntax.Expression) string {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return e.Traversal.RootName()
	case *hclsyntax.IndexExpr:
		return rootName(e.Collection)
	}
	text, _ := constant(expr)
	name, _, _ := strings.Cut(text, ".")
	return name
}
