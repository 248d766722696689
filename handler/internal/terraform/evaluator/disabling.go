package evaluator

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// resolveAliases rewrites a reference in a rule so that it points directly at the data. For example, after config :=
// data.config, the reference config.denied becomes data.config.denied.
func (p *Program) resolveAliases(ref ast.Ref, rule *ast.Rule) ast.Ref {
	if target := boundTo(ref[0], rule); target != nil {
		ref = p.resolveAliases(target, nil).Concat(ref[1:])
	}
	if !ref[0].Equal(ast.DefaultRootDocument) {
		return ref
	}
	for end := 2; end < len(ref) && isKey(ref[end-1]); end++ {
		if rules := p.compiler.GetRulesExact(ref[:end]); len(rules) == 1 && rules[0].Else == nil {
			if target := boundTo(rules[0].Head.Value, rules[0]); target != nil {
				return p.resolveAliases(target.Concat(ref[end:]), nil)
			}
		}
	}
	return ref
}

// boundTo returns the reference under data that a compiled rule assigns to a variable, or nil.
func boundTo(variable *ast.Term, rule *ast.Rule) (target ast.Ref) {
	if rule == nil || variable == nil || variable.Equal(ast.DefaultRootDocument) {
		return nil
	}
	ast.WalkExprs(rule, func(expr *ast.Expr) bool {
		if expr.IsEquality() && !expr.Negated && expr.Operand(0).Equal(variable) && target == nil {
			if ref, isRef := expr.Operand(1).Value.(ast.Ref); isRef && ref[0].Equal(ast.DefaultRootDocument) {
				target = ref
			}
		}
		return target != nil
	})
	return target
}

// findDisablingReads returns the references to missing data that keep a check from ever firing. It leaves out a
// reference under a negation, such as one to an optional list of exemptions, and a reference in a rule that has a
// fallback value.
func (p *Program) findDisablingReads() map[referenceOnLine]missingRead {
	if len(p.usage.data) == 0 {
		return nil
	}
	s := disablingSearch{program: p, found: map[referenceOnLine]missingRead{}, visited: map[signedRule]bool{}}
	for _, c := range p.checks {
		s.visitRules(c.ref, false)
	}
	return s.found
}

// disablingSearch follows the rules that a check depends on, and collects their references to missing data.
type disablingSearch struct {
	program *Program
	found   map[referenceOnLine]missingRead
	visited map[signedRule]bool
}

// signedRule is a rule together with the way in which a check uses it. If negated is true, the check fires when the
// rule does not hold.
type signedRule struct {
	rule    *ast.Rule
	negated bool
}

func (s disablingSearch) visitRules(ref ast.Ref, negated bool) {
	rules := s.program.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})
	optional := slices.ContainsFunc(rules, isFallback)
	for _, rule := range rules {
		if key := (signedRule{rule, negated}); !s.visited[key] {
			s.visited[key] = true
			s.visit(rule, rule, negated, optional)
		}
	}
}

func (s disablingSearch) visit(rule *ast.Rule, node any, negated, optional bool) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.Expr:
			if node.Negated {
				s.visit(rule, node.Complement(), !negated, optional)
			}
			return node.Negated
		case *ast.Term:
			ref, isRef := node.Value.(ast.Ref)
			if !isRef {
				return false
			}
			if read := s.program.resolveAliases(ref, rule); !negated && !optional && read[0].Equal(ast.DefaultRootDocument) {
				if name, missing := s.program.isMissing(read); missing {
					s.found[locateReference(node)] = missingRead{name, node.Location}
				}
			}
			if ref[0].Equal(ast.DefaultRootDocument) {
				s.visitRules(ref, negated)
			}
		}
		return false
	}).Walk(node)
}

// isFallback reports whether a definition is a default, or has an else branch, with a value other than false.
func isFallback(rule *ast.Rule) bool {
	if rule.Else != nil {
		rule = rule.Else
	} else if !rule.Default {
		return false
	}
	return !ast.BooleanTerm(false).Equal(rule.Head.Value)
}
