package evaluator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// readLine is a reference as it is written, on its line.
type readLine struct {
	line
	text string
}

func readAt(reference *ast.Term) readLine {
	return readLine{lineOf(reference.Location), reference.String()}
}

// missingRead is a read that can find nothing.
type missingRead struct {
	// name says what is missing, such as data.config.denied or data[_].denied.
	name     string
	location *ast.Location
}

// missingData warns of reads that can find nothing: a forgotten data file, or a misspelt helper. A key that is absent
// below the top of a data file may be optional, and is left alone unless it silences a check.
func (p *Program) missingData() []string {
	reads := slices.SortedFunc(maps.Values(p.silencing), func(a, b missingRead) int {
		return cmp.Or(a.location.Compare(b.location), strings.Compare(a.name, b.name))
	})
	for _, read := range p.usage.data {
		if name, lacks := p.lacks(read.ref); lacks && p.data[read.path[0]] == nil {
			reads = append(reads, missingRead{name, read.location})
		}
	}
	var warnings []string
	seen := map[string]bool{}
	for _, read := range reads {
		if !seen[read.name] {
			seen[read.name] = true
			warnings = append(warnings, fmt.Sprintf(
				"%s reads %s, which no file of the bundle defines. Rules that depend on it may never fire.",
				place(read.location), read.name))
		}
	}
	return warnings
}

// lacks reports whether neither a data file nor a rule answers a reference under data, whatever its variables are. It
// returns the reference up to its last literal key.
func (p *Program) lacks(ref ast.Ref) (name string, lacks bool) {
	for len(ref) > 1 && !isKey(ref[len(ref)-1]) {
		ref = ref[:len(ref)-1]
	}
	if len(ref) == 1 || ref[1].Equal(ast.StringTerm("conftest")) || mayHold(p.data, ref[1:]) {
		return "", false
	}
	pattern := ref.Copy()
	for i, step := range ref[1:] {
		if !isKey(step) {
			pattern[i+1] = ast.VarTerm(ast.Wildcard.String())
		}
	}
	return pattern.String(), len(p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) == 0
}

func isKey(step *ast.Term) bool {
	_, isText := step.Value.(ast.String)
	return isText
}

// mayHold reports whether some values of the variables among the steps lead somewhere, or there is none to try.
func mayHold(value any, steps ast.Ref) bool {
	if len(steps) == 0 {
		return true
	}
	object, _ := value.(map[string]any)
	if key, isText := steps[0].Value.(ast.String); isText {
		child, found := object[string(key)]
		return found && mayHold(child, steps[1:])
	}
	children, isList := value.([]any)
	if !isList {
		children = slices.Collect(maps.Values(object))
	}
	return len(children) == 0 || slices.ContainsFunc(children, func(child any) bool { return mayHold(child, steps[1:]) })
}

// unaliased returns a reference in a rule without the other names that the bundle has given to a part of its data, as
// config := data.config does.
func (p *Program) unaliased(ref ast.Ref, in *ast.Rule) ast.Ref {
	if target := boundTo(ref[0], in); target != nil {
		ref = p.unaliased(target, nil).Concat(ref[1:])
	}
	if !ref[0].Equal(ast.DefaultRootDocument) {
		return ref
	}
	for end := 2; end < len(ref) && isKey(ref[end-1]); end++ {
		if rules := p.compiler.GetRulesExact(ref[:end]); len(rules) == 1 && rules[0].Else == nil {
			if target := boundTo(rules[0].Head.Value, rules[0]); target != nil {
				return p.unaliased(target.Concat(ref[end:]), nil)
			}
		}
	}
	return ref
}

// boundTo returns the reference under data that a compiled rule assigns to a variable, or nil.
func boundTo(variable *ast.Term, in *ast.Rule) (target ast.Ref) {
	if in == nil || variable == nil || variable.Equal(ast.DefaultRootDocument) {
		return nil
	}
	ast.WalkExprs(in, func(expr *ast.Expr) bool {
		if expr.IsEquality() && !expr.Negated && expr.Operand(0).Equal(variable) && target == nil {
			if ref, isRef := expr.Operand(1).Value.(ast.Ref); isRef && ref[0].Equal(ast.DefaultRootDocument) {
				target = ref
			}
		}
		return target != nil
	})
	return target
}

// silencingReads returns the reads of missing data that keep a check from firing. That leaves out those under a
// negation, such as an optional list of exemptions, and those of a rule that has a value to fall back on.
func (p *Program) silencingReads() map[readLine]missingRead {
	if len(p.usage.data) == 0 {
		return nil
	}
	s := silencingSearch{program: p, found: map[readLine]missingRead{}, visited: map[signedRule]bool{}}
	for _, c := range p.checks {
		s.visitRules(c.ref, false)
	}
	return s.found
}

type silencingSearch struct {
	program *Program
	found   map[readLine]missingRead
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
			s.visit(rule, rule, negated, optional)
		}
	}
}

func (s silencingSearch) visit(in *ast.Rule, node any, negated, optional bool) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.Expr:
			if node.Negated {
				s.visit(in, node.Complement(), !negated, optional)
			}
			return node.Negated
		case *ast.Term:
			ref, isRef := node.Value.(ast.Ref)
			if !isRef {
				return false
			}
			if read := s.program.unaliased(ref, in); !negated && !optional && read[0].Equal(ast.DefaultRootDocument) {
				if name, lacks := s.program.lacks(read); lacks {
					s.found[readAt(node)] = missingRead{name, node.Location}
				}
			}
			if ref[0].Equal(ast.DefaultRootDocument) {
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
