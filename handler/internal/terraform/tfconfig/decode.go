package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

func (l *loader) decode(b *block) {
	for _, label := range b.Labels {
		// Labels are written into the generated root module, so they must be plain identifiers.
		if !hclsyntax.ValidIdentifier(label) {
			l.add(position(b.DefRange), "%q is not a valid name. Use letters, digits, underscores and hyphens.", label)
		}
	}
	switch b.Type {
	case "variable":
		l.module.Variables = append(l.module.Variables, l.variable(b))
	case "output":
		l.module.Outputs = append(l.module.Outputs, Output{
			Name: b.Labels[0], Description: l.description(b),
			Sensitive: l.flag(b, "sensitive", false), Ephemeral: l.flag(b, "ephemeral", false),
		})
	case "module":
		l.module.Calls = append(l.module.Calls, l.call(b))
	default:
		l.module.Resources = append(l.module.Resources, l.resource(b))
	}
}

func (l *loader) resource(b *block) Resource {
	r := Resource{Block: b.Type, InCheck: b.inCheck, At: position(b.DefRange)}
	for _, provisioner := range b.nested {
		r.Provisioners = append(r.Provisioners,
			Provisioner{Block: describeBlock(provisioner), OnDestroy: traversalIn(provisioner.Body, "when") == "destroy"})
	}
	if b.Type == "removed" {
		r.From = traversalIn(b.Body, "from")
		return r
	}
	for _, body := range append(b.overrides, b.Body) {
		r.Dynamic.add(body, "", false)
	}
	r.Type, r.Name = b.Labels[0], b.Labels[1]
	r.Provider, _, _ = strings.Cut(r.Type, "_")
	if attribute, chosen := b.attributes["provider"]; chosen {
		r.Provider, _ = l.providerReference(attribute.Expr)
	}
	l.use(r.Provider, r.At)
	return r
}

// traversalIn returns the text of an argument that is a keyword or an address, bare or quoted, without instance keys.
func traversalIn(body hcl.Body, name string) string {
	content, _, _ := body.PartialContent(schema([]string{name}))
	attribute, has := content.Attributes[name]
	if !has {
		return ""
	}
	traversal, diags := hcl.AbsTraversalForExpr(attribute.Expr)
	if diags.HasErrors() {
		text, _ := fixedText(attribute.Expr)
		return text
	}
	address := traversal.RootName()
	for _, step := range traversal {
		if step, isName := step.(hcl.TraverseAttr); isName {
			address += "." + step.Name
		}
	}
	return address
}

func (l *loader) call(b *block) Call {
	call := Call{Name: b.Labels[0], At: position(b.DefRange)}
	if attribute, has := b.attributes["version"]; has {
		version, isFixed := fixedText(attribute.Expr)
		call.Version = version
		call.ComputedVersion = !isFixed
	}
	if attribute, has := b.attributes["source"]; has {
		call.Source, _ = fixedText(attribute.Expr)
	} else {
		l.add(position(b.DefRange), "The module %q has no source. Add one.", b.Labels[0])
	}
	if attribute, has := b.attributes["providers"]; has {
		pairs, diags := hcl.ExprMap(attribute.Expr)
		l.report(position(attribute.Range), diags)
		for _, pair := range pairs {
			name, _ := l.providerReference(pair.Value)
			l.use(name, position(attribute.Range))
		}
	}
	return call
}

// fixedText returns the text of an expression that is not computed. For null it returns "".
func fixedText(expr hcl.Expression) (text string, isFixed bool) {
	if inputs.CheckConstant(expr) != nil {
		return "", false
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return "", false
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() {
		return "", err == nil
	}
	// A JSON string is returned without being evaluated, but OpenTofu would evaluate it as a template.
	text = value.AsString()
	if isTemplate(text) {
		return "", false
	}
	return text, true
}

// constant evaluates an expression that must be a constant of the given type. If it is not, constant records a fault
// and returns null.
func (p *parser) constant(expr hcl.Expression, ty cty.Type) cty.Value {
	if err := inputs.CheckConstant(expr); err != nil {
		p.add(position(expr.Range()), "This cannot be read: %v.", err)
		return cty.NullVal(ty)
	}
	value, diags := expr.Value(nil)
	if !p.report(position(expr.Range()), diags) {
		return cty.NullVal(ty)
	}
	value, err := convert.Convert(value, ty)
	if err != nil {
		p.add(position(expr.Range()), "This must be a %s.", ty.FriendlyName())
		return cty.NullVal(ty)
	}
	return value
}

func (p *parser) text(expr hcl.Expression) string {
	if value := p.constant(expr, cty.String); !value.IsNull() {
		return value.AsString()
	}
	return ""
}

func (l *loader) flag(b *block, name string, otherwise bool) bool {
	if attribute, has := b.attributes[name]; has {
		if value := l.constant(attribute.Expr, cty.Bool); !value.IsNull() {
			return value.True()
		}
	}
	return otherwise
}

func (l *loader) description(b *block) string {
	if attribute, has := b.attributes["description"]; has {
		return strings.TrimSpace(unixLines(l.text(attribute.Expr)))
	}
	return ""
}

func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
