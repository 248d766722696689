package evaluator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// aliases are the keys under which the input repeats the plan, for policies written for other tools.
var aliases = []string{"plan", "tfplan", "terraform"}

func isAlias(key string) bool { return slices.Contains(aliases, key) }

const (
	subjectKey = "plangate"
	priorState = "prior_state"
)

// planRoots are the keys of a plan that can reach a policy.
var planRoots = []string{
	"action_invocations", "applyable", "checks", "complete", "configuration", "deferred_action_invocations",
	"deferred_changes", "errored", "format_version", "output_changes", "planned_values", priorState,
	"relevant_attributes",
	"resource_changes", "resource_drift", "terraform_version", "timestamp", "variables",
}

// usage is what a bundle's rules read. It lets an evaluation convert only those parts of the plan.
type usage struct {
	// roots holds the first place that reads each key of the plan, directly or through an alias.
	roots map[string]*ast.Location
	// wholePlan is set when the keys read cannot be told from the text.
	wholePlan bool
	aliased   bool
	data      []dataRead
	// words holds the first place of each literal string, which includes the keys of references.
	words map[string]*ast.Location
	// walks is set if a rule can come upon values without naming them.
	walks bool
}

// observe records what the compiler's modules read. It runs when imports are resolved and nothing is yet rewritten.
func (u *usage) observe(compiler *ast.Compiler, withTests bool) {
	u.roots, u.words = map[string]*ast.Location{}, map[string]*ast.Location{}
	var visitor *ast.GenericVisitor
	visitor = ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.With:
			visitor.Walk(node.Value)
			return true
		case *ast.Expr:
			if call, ok := node.Terms.([]*ast.Term); ok && len(node.With) == 0 {
				return u.call(call, visitor)
			}
		case *ast.Term:
			return u.term(node, compiler, visitor)
		}
		return false
	})
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, rule := range compiler.Modules[name].Rules {
			if withTests || !isTest(name, rule) {
				visitor.Walk(rule)
			}
		}
	}
}

// term records a reference, and reports whether it has dealt with the term's parts.
func (u *usage) term(term *ast.Term, compiler *ast.Compiler, visitor *ast.GenericVisitor) bool {
	var ref ast.Ref
	switch value := term.Value.(type) {
	case ast.Call:
		return u.call(value, visitor)
	case ast.String:
		u.word(string(value), term.Location)
		return false
	case ast.Var:
		ref = ast.Ref{term}
	case ast.Ref:
		ref = value
	default:
		return false
	}
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		u.input(literalPath(ref), term.Location)
	case ref[0].Equal(ast.DefaultRootDocument):
		path := literalPath(ref)
		if rules := compiler.GetRulesForVirtualDocument(ref[:1+len(path)]); len(rules) == 0 {
			u.data = append(u.data, dataRead{ref[:1+len(path)], path, term.Location})
		} else if len(rules) == 1 && namesPlan(rules[0]) {
			u.input(path[len(rules[0].Module.Package.Path):], term.Location)
		}
	default:
		return false
	}
	for _, part := range ref[1:] {
		visitor.Walk(part)
	}
	return true
}

func (u *usage) word(text string, location *ast.Location) {
	if u.words[text] == nil {
		u.words[text] = location
	}
}

// namesPlan reports whether a rule only gives the plan another name, as tfplan := input.plan does.
func namesPlan(rule *ast.Rule) bool {
	if rule.Head.Value == nil || rule.Else != nil || len(rule.Head.Args) > 0 || len(rule.Head.Ref()) > 1 {
		return false
	}
	ref, _ := rule.Head.Value.Value.(ast.Ref)
	return isPlan(ref)
}

// isPlan reports whether a reference is to the input or to one of its aliases.
func isPlan(ref ast.Ref) bool {
	if !ref.HasPrefix(ast.InputRootRef) || len(ref) > 2 {
		return false
	}
	return len(ref) == 1 || slices.ContainsFunc(literalPath(ref), isAlias)
}

// call knows the two common calls that take the whole plan and need less than all of it.
func (u *usage) call(call []*ast.Term, visitor *ast.GenericVisitor) bool {
	if len(call) < 2 {
		return false
	}
	source, _ := call[1].Value.(ast.Ref)
	name := call[0].String()
	u.walks = u.walks || name == ast.WalkBuiltin.Name
	switch {
	case name == ast.WalkBuiltin.Name && source.Equal(ast.InputRootRef):
		// A walk should meet each value once, not again under every alias.
		u.wholePlan = true
	case name == ast.ObjectGet.Name && len(call) > 2 && isPlan(source):
		u.input(literalPath(slices.Concat(source, keysOf(call[2]))), call[1].Location)
	default:
		return false
	}
	for _, operand := range call[2:] {
		visitor.Walk(operand)
	}
	return true
}

// keysOf returns the steps that object.get takes for its second argument, which is one key or an array of them.
func keysOf(key *ast.Term) ast.Ref {
	if _, isPath := key.Value.(*ast.Array); isPath {
		return members(key.Value)
	}
	return ast.Ref{key}
}

func (u *usage) input(path []string, location *ast.Location) {
	if len(path) > 0 && isAlias(path[0]) {
		u.aliased = true
		path = path[1:]
	}
	switch {
	case len(path) == 0:
		u.wholePlan, u.aliased = true, true
	case path[0] != subjectKey && u.roots[path[0]] == nil:
		u.roots[path[0]] = location
	}
}

func (u *usage) needs(root string) bool {
	_, named := u.roots[root]
	return named || u.wholePlan
}

func (u *usage) warnings() []string {
	var warnings []string
	for _, root := range slices.Sorted(maps.Keys(u.roots)) {
		if slices.Contains(planRoots, root) {
			continue
		}
		const advice = "The plan is at input, input.plan, input.tfplan and input.terraform; its context at input.plangate."
		warnings = append(warnings, fmt.Sprintf("%s reads %q from the input, which is never supplied. %s",
			place(u.roots[root]), root, advice))
	}
	return warnings
}

// markerTests warns of rules that were written when guardrails saw only the redacted plan.
func (u *usage) markerTests() []string {
	var warnings []string
	for _, word := range slices.Sorted(maps.Keys(u.words)) {
		if strings.Contains(word, plan.MarkerPrefix) {
			warnings = append(warnings, fmt.Sprintf("%s tests for %q, which it never meets: guardrails see the real values. "+
				"To tell that one is secret, read change.after_sensitive.", place(u.words[word]), plan.MarkerPrefix))
		}
	}
	return warnings
}

// literalPath returns the keys that follow a reference's head, up to the first that is not a literal string.
func literalPath(ref ast.Ref) []string {
	var path []string
	for _, part := range ref[1:] {
		key, ok := part.Value.(ast.String)
		if !ok {
			break
		}
		path = append(path, string(key))
	}
	return path
}

func isTest(file string, rule *ast.Rule) bool {
	return isTestFile(file) && strings.HasPrefix(ruleName(rule), "test_")
}

func isTestFile(name string) bool {
	return strings.HasSuffix(name, "_test.rego") || strings.HasSuffix(name, ".test.rego")
}

func ruleName(rule *ast.Rule) string { return rule.Head.Ref()[0].Value.String() }
