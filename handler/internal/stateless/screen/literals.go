package screen

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A guardrail only asks whether all the texts are placeholders, so it is enough to keep a few short ones.
const (
	maxTexts      = 4
	maxTextLength = 200
	maxPathLength = 8
	// otherText stands in for the texts that are left out. It does not count as a placeholder.
	otherText = "(other)"
)

// Literals lists the literal strings in a configuration that can end up in one attribute. A plan does not show a value
// that is known only after apply. A guardrail uses these strings to distinguish a plain reference to another resource's
// id from a password that is joined to that id.
type Literals struct {
	// Path names the attribute and the blocks and objects around it, without list indexes.
	Path  []string `json:"path"`
	Texts []string `json:"texts"`
}

// scope holds the literal strings that each iterator in scope, such as each, can produce.
type scope map[string][]string

func (s scope) with(name string, texts []string) scope {
	inner := scope{}
	maps.Copy(inner, s)
	inner[name] = texts
	return inner
}

type tracer struct {
	names  names
	traced map[string][]string
	found  []Literals
}

func literalsIn(body *hclsyntax.Body, names names) map[string][]Literals {
	t := tracer{names: names, traced: map[string][]string{}}
	all := map[string][]Literals{}
	for _, block := range body.Blocks {
		if block.Type == "resource" {
			t.found = []Literals{}
			t.body(block.Body, nil, scope{"each": t.iterated(block, nil)})
			all[label(block, 0)+"."+label(block, 1)] = t.found
		}
	}
	return all
}

func (t *tracer) iterated(block *hclsyntax.Block, in scope) []string {
	if over := block.Body.Attributes["for_each"]; over != nil {
		return t.texts(in, over.Expr)
	}
	return nil
}

func (t *tracer) body(body *hclsyntax.Body, path []string, in scope) {
	for name, attribute := range body.Attributes {
		t.value(attribute.Expr, extend(path, name), in)
	}
	for _, block := range body.Blocks {
		if block.Type != "dynamic" {
			t.body(block.Body, extend(path, block.Type), in)
			continue
		}
		iterator := label(block, 0)
		if named := block.Body.Attributes["iterator"]; named != nil {
			iterator = rootName(named.Expr)
		}
		inner := in.with(iterator, t.iterated(block, in))
		for _, content := range block.Body.Blocks {
			t.body(content.Body, extend(path, label(block, 0)), inner)
		}
	}
}

// extend appends a name to a path. It returns the path unchanged at the maximum depth or for a very long name, and the
// shorter path then stands for everything below it.
func extend(path []string, name string) []string {
	if len(path) == maxPathLength || len(name) > maxTextLength {
		return path
	}
	return append(slices.Clip(path), name)
}

func (t *tracer) value(expr hclsyntax.Expression, path []string, in scope) {
	switch e := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			t.value(element, path, in)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			if key, ok := keyOf(item); ok {
				t.value(item.ValueExpr, extend(path, key), in)
			} else {
				t.record(path, t.texts(in, item.ValueExpr))
			}
		}
	default:
		t.record(path, t.texts(in, expr))
	}
}

func keyOf(item hclsyntax.ObjectConsItem) (string, bool) {
	key, ok := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr)
	if !ok || key.ForceNonLiteral {
		return "", false
	}
	if name := hcl.ExprAsKeyword(key.Wrapped); name != "" {
		return name, true
	}
	return constant(key.Wrapped)
}

func (t *tracer) record(path, texts []string) {
	if len(texts) > 0 {
		t.found = append(t.found, Literals{Path: append([]string{}, path...), Texts: texts})
	}
}

// texts returns the literal strings that can be part of the expressions' values. Conditions and indexes are ignored,
// because they only select a value.
func (t *tracer) texts(in scope, exprs ...hclsyntax.Expression) []string {
	var all []string
	for _, expr := range exprs {
		for _, text := range t.textsOf(expr, in) {
			if len(text) > maxTextLength || len(all) >= maxTexts && !slices.Contains(all, text) {
				text = otherText
			}
			if !slices.Contains(all, text) {
				all = append(all, text)
			}
		}
	}
	return all
}

func (t *tracer) textsOf(expr hclsyntax.Expression, in scope) []string {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String {
			return []string{e.Val.AsString()}
		}
		return nil
	case *hclsyntax.ScopeTraversalExpr:
		if texts, iterator := in[e.Traversal.RootName()]; iterator {
			return texts
		}
		return t.named(nameOf(e.Traversal))
	}
	return t.texts(in, operands(expr)...)
}

// named returns the literal strings behind a variable or local. It caches each answer, which also stops a cycle.
func (t *tracer) named(name string) []string {
	if _, traced := t.traced[name]; !traced && t.names[name] != nil {
		t.traced[name] = nil
		t.traced[name] = t.texts(nil, t.names[name])
	}
	return t.traced[name]
}

func operands(expr hclsyntax.Expression) []hclsyntax.Expression {
	var one hclsyntax.Expression
	switch e := expr.(type) {
	case *hclsyntax.TemplateExpr:
		return e.Parts
	case *hclsyntax.FunctionCallExpr:
		return e.Args
	case *hclsyntax.TupleConsExpr:
		return e.Exprs
	case *hclsyntax.ConditionalExpr:
		return []hclsyntax.Expression{e.TrueResult, e.FalseResult}
	case *hclsyntax.ForExpr:
		return []hclsyntax.Expression{e.CollExpr, e.ValExpr}
	case *hclsyntax.ObjectConsExpr:
		values := make([]hclsyntax.Expression, len(e.Items))
		for i, item := range e.Items {
			values[i] = item.ValueExpr
		}
		return values
	case *hclsyntax.TemplateWrapExpr:
		one = e.Wrapped
	case *hclsyntax.TemplateJoinExpr:
		one = e.Tuple
	case *hclsyntax.ParenthesesExpr:
		one = e.Expression
	case *hclsyntax.IndexExpr:
		one = e.Collection
	case *hclsyntax.RelativeTraversalExpr:
		one = e.Source
	case *hclsyntax.SplatExpr:
		one = e.Source
	default:
		return nil
	}
	return []hclsyntax.Expression{one}
}
