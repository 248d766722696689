package tfconfig

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// keepSyntax keeps a file's expressions and locals for [loader.findReads]. It leaves out the sources of modules, which
// a survey follows itself.
func (l *loader) keepSyntax(name string, body hcl.Body, blocks []*block) {
	sourceEnds := map[int]bool{}
	for _, b := range blocks {
		if source, has := b.attributes["source"]; has && b.Type == "module" {
			sourceEnds[source.Expr.Range().End.Byte] = true
		}
		if b.Type == "locals" {
			l.keepLocals(b)
		}
	}
	for _, expr := range l.expressions(name, body) {
		if !sourceEnds[expr.Range().End.Byte] {
			l.syntax = append(l.syntax, expr)
		}
	}
}

func (l *loader) keepLocals(b *block) {
	// Errors in a local are left for the engine to report.
	attributes, _ := b.Body.JustAttributes()
	for name, attribute := range attributes {
		expr, isNative := attribute.Expr.(hclsyntax.Expression)
		if !isNative {
			var text string
			if r := attribute.Expr.Range(); json.Unmarshal(r.SliceBytes(l.sources[r.Filename]), &text) == nil {
				expr = jsonTemplate(text, r)
			}
		}
		l.locals[name] = expr
	}
}

// expressions returns the outermost expressions of a parsed file. In a JSON file, those are its strings.
func (p *parser) expressions(name string, body hcl.Body) []hclsyntax.Expression {
	if native, isNative := body.(*hclsyntax.Body); isNative {
		return appendArguments(nil, native)
	}
	var found []hclsyntax.Expression
	text := p.sources[name]
	end := hcl.InitialPos
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.Token()
		if err != nil {
			return found
		}
		offset := int(decoder.InputOffset())
		end = hcl.Pos{Line: end.Line + bytes.Count(text[end.Byte:offset], []byte("\n")), Column: 1, Byte: offset}
		isKey := bytes.HasPrefix(bytes.TrimLeft(text[offset:], " \t\r\n"), []byte(":"))
		if value, isString := token.(string); isString && (!isKey || isTemplate(value)) {
			found = append(found, jsonTemplate(value, hcl.Range{Filename: name, Start: end, End: end}))
		}
	}
}

func appendArguments(found []hclsyntax.Expression, body *hclsyntax.Body) []hclsyntax.Expression {
	for _, attribute := range body.Attributes {
		found = append(found, attribute.Expr)
	}
	for _, nested := range body.Blocks {
		found = appendArguments(found, nested.Body)
	}
	return found
}

// jsonTemplate returns the expression that a string in JSON stands for, with the range of that string.
func jsonTemplate(text string, at hcl.Range) hclsyntax.Expression {
	literal := &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text), SrcRange: at}
	if !isTemplate(text) {
		return literal
	}
	start := hcl.Pos{Line: at.Start.Line, Column: 1}
	if tokens, _ := hclsyntax.LexTemplate([]byte(text), at.Filename, start); !new(parser).checkTokens(tokens) {
		// The template is too complex to parse, so it could read anything. file(null) is returned because that also
		// counts as a computed read.
		null := &hclsyntax.LiteralValueExpr{Val: cty.NullVal(cty.String), SrcRange: at}
		return &hclsyntax.FunctionCallExpr{
			Name: "file", Args: []hclsyntax.Expression{null}, NameRange: at, CloseParenRange: at,
		}
	}
	parsed, diags := hclsyntax.ParseTemplate([]byte(text), at.Filename, start)
	if diags.HasErrors() {
		// The engines refuse an invalid template, except in places where they read a string literally.
		return literal
	}
	return &hclsyntax.ParenthesesExpr{Expression: parsed, SrcRange: at}
}

func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "%{")
}
