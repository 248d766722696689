package tfconfig

import (
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

func (l *loader) variable(b *block) inputs.Variable {
	v := inputs.Variable{
		Name: b.Labels[0], Description: l.description(b), Type: "any", Required: true,
		Nullable: l.flag(b, "nullable", true), Sensitive: l.flag(b, "sensitive", false),
		Ephemeral: l.flag(b, "ephemeral", false), Validations: l.validations(b),
	}
	if attribute, has := b.attributes["type"]; has {
		v.Type = l.source(attribute.Expr)
	}
	t, err := inputs.ParseType(v.Type)
	if err == nil {
		// This finds a default inside the type that JSON cannot hold.
		_, err = inputs.Schema([]inputs.Variable{v})
	}
	if err != nil {
		l.add(position(b.DefRange), "The type of %q is not valid. %v", v.Name, err)
		return v
	}
	if attribute, has := b.attributes["default"]; has {
		v.Required = false
		v.Default = l.defaultValue(v, t, attribute)
	}
	return v
}

func (l *loader) defaultValue(v inputs.Variable, t inputs.Type, attribute *hcl.Attribute) json.RawMessage {
	if inputs.CheckConstant(attribute.Expr) != nil {
		// The default could take too long to evaluate, so it is left to the engine. It stays unknown, like the default
		// of a sensitive variable.
		return nil
	}
	value, err := t.Convert(l.constant(attribute.Expr, cty.DynamicPseudoType))
	var data json.RawMessage
	if err == nil {
		data, err = inputs.Marshal(value)
	}
	switch {
	case err != nil:
		l.add(position(attribute.Range), "The default of %q does not fit its type: %v.", v.Name, err)
	case value.IsNull() && !v.Nullable:
		l.add(position(attribute.Range), "%q has nullable = false and a null default. Remove one of the two.", v.Name)
	case !v.Sensitive:
		return data
	}
	return nil
}

func (l *loader) validations(b *block) []inputs.Validation {
	var validations []inputs.Validation
	for _, raw := range b.nested {
		attributes := l.open(raw).attributes
		if len(attributes) < 2 {
			l.add(position(raw.DefRange), "A validation block needs a condition and an error_message. Add what is missing.")
			continue
		}
		validations = append(validations, inputs.Validation{
			Condition:    l.template(attributes["condition"].Expr),
			ErrorMessage: l.template(attributes["error_message"].Expr),
		})
	}
	return validations
}

// source returns the text of an expression, which in JSON is the content of a string.
func (l *loader) source(expr hcl.Expression) string {
	r := expr.Range()
	if !isJSON(r.Filename) {
		return unixLines(strings.ToValidUTF8(string(r.SliceBytes(l.sources[r.Filename])), "\uFFFD"))
	}
	text := l.text(expr)
	if tokens, _ := hclsyntax.LexExpression([]byte(text), r.Filename, r.Start); !l.checkTokens(tokens) {
		return "any"
	}
	return text
}

// template is like source for an expression that JSON writes as a template. The result is in native syntax.
func (l *loader) template(expr hcl.Expression) string {
	r := expr.Range()
	if !isJSON(r.Filename) {
		return l.source(expr)
	}
	text := l.text(expr)
	if tokens, _ := hclsyntax.LexTemplate([]byte(text), r.Filename, r.Start); !l.checkTokens(tokens) {
		return ""
	}
	parsed, diags := hclsyntax.ParseTemplate([]byte(text), r.Filename, hcl.InitialPos)
	if wrap, isWrapped := parsed.(*hclsyntax.TemplateWrapExpr); isWrapped && !diags.HasErrors() {
		return string(wrap.Wrapped.Range().SliceBytes([]byte(text)))
	}
	if text == "true" || text == "false" {
		return text
	}
	// A heredoc holds a template unchanged, whereas a quoted string would need escapes.
	marker := "EOT"
	for strings.Contains(text, marker) {
		marker += marker
	}
	return "<<" + marker + "\n" + text + "\n" + marker
}
