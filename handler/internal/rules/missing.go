package rules

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// dataLine is a read of data, such as data.denied, on a line.
type dataLine struct {
	line
	name string
}

// missingData warns of reads that can find nothing: a forgotten data file, or a misspelt helper. A key that is absent
// below the top of a data file may be optional, and is left alone unless it silences a check.
func (p *Program) missingData() []string {
	var warnings []string
	seen := map[string]bool{}
	for _, read := range p.usage.data {
		name := read.ref.String()
		if seen[name] || !p.lacks(read.ref) {
			continue
		}
		if _, inData := p.data[read.path[0]]; !inData || p.silencing[dataLine{lineOf(read.location), name}] {
			seen[name] = true
			warnings = append(warnings, fmt.Sprintf(
				"%s reads %s, which no file of the bundle defines. Rules that depend on it may never fire.",
				place(read.location), name))
		}
	}
	return warnings
}

// lacks reports whether neither a data file nor a rule answers a reference of literal keys.
func (p *Program) lacks(ref ast.Ref) bool {
	path := literalPath(ref)
	if len(path) == 0 || path[0] == "conftest" {
		return false
	}
	var value any = p.data
	for _, key := range path {
		object, _ := value.(map[string]any)
		var found bool
		if value, found = object[key]; !found {
			return len(p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) == 0
		}
	}
	return false
}

// silencingReads returns the reads of missing data that keep a check from firing. That leaves out those under a
// negation, such as an optional list of exemptions, and those of a rule that has a value to fall back on.
func (p *Program) silencingReads() map[dataLine]bool {
	if !slices.ContainsFunc(p.usage.data, func(read dataRead) bool { return p.lacks(read.ref) }) {
		return nil
	}
	s := silencingSearch{program: p, found: map[dataLine]bool{}, visited: map[signedRule]bool{}}
	for _, c := range p.checks {
		s.visitRules(c.ref, false)
	}
	return s.found
}

type silencingSearch struct {
	program *Program
	found   map[dataLine]bool
	visited map[signedRule]bool
}

// signedRule is a rule, and whether the check that is being followed fires when the rule does not hold.
type signedRule struct {
	rule    *ast.Rule
	negated bool
}

func (s silencingSearch) visitRules(ref ast.Ref, negated bool) {
	rules := s.program.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})
	optional := slices.ContainsFunc(rules, isFallback)
	for _, rule := range rules {
		if key := (signedRule{rule, negated}); !s.visited[key] {
			s.visited[key] = true
			s.visit(rule, negated, optional)
		}
	}
}

func (s silencingSearch) visit(node any, negated, optional bool) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.Expr:
			if node.Negated {
				s.visit(node.Complement(), !negated, optional)
			}
			return node.Negated
		case *ast.Term:
			if ref, isRef := node.Value.(ast.Ref); isRef && ref[0].Equal(ast.DefaultRootDocument) {
				literal := ref[:1+len(literalPath(ref))]
				if !negated && !optional && s.program.lacks(literal) {
					s.found[dataLine{lineOf(node.Location), literal.String()}] = true
				}
				s.visitRules(ref, negated)
			}
		}
		return false
	}).Walk(node)
}

// isFallback reports whether a definition gives its rule a value other than false when the rest has none.
func isFallback(rule *ast.Rule) bool {
	if rule.Else != nil {
		rule = rule.Else
	} else if !rule.Default {
		return false
	}
	return !ast.BooleanTerm(false).Equal(rule.Head.Value)
}
