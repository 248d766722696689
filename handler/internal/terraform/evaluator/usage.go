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

// planRoots are the top-level keys of a plan that a policy can read.
var planRoots = []string{
	"action_invocations", "applyable", "checks", "complete", "configuration", "deferred_action_invocations",
	"deferred_changes", "errored", "format_version", "output_changes", "planned_values", priorState,
	"relevant_attributes", "resource_changes", "resource_drift", "terraform_version", "timestamp", "variables",
}

// usage records what a bundle's rules read, so that an evaluation converts only those parts of the plan.
type usage struct {
	// roots holds the top-level keys of the plan that the rules read, directly or through an alias, each with the
	// location of its first use.
	roots map[string]*ast.Location
	// wholePlan is true if the source does not show which keys are read, as when a rule passes input to a function.
	wholePlan bool
	// aliased is true if a rule may read the plan through one of the [aliases].
	aliased bool
	data    []dataRead
	// literals holds the location of the first use of each string literal, including the keys in references.
	literals map[string]*ast.Location
	// walks is true if a rule calls walk, and so can reach values without naming them.
	walks bool
}

// observe records what the compiler's modules read. It must run after imports are resolved and before any rule is
// rewritten.
func (u *usage) observe(compiler *ast.Compiler, withTests bool) {
	u.roots, u.literals = map[string]*ast.Location{}, map[string]*ast.Location{}
	var visitor *ast.GenericVisitor
	visitor = ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.With:
			visitor.Walk(node.Value)
			return true
		case *ast.Expr:
			if call, ok := node.Terms.([]*ast.Term); ok && len(node.With) == 0 {
				return u.visitCall(call, visitor)
			}
		case *ast.Term:
			return u.visitTerm(node, compiler, visitor)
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

// visitTerm records what a term reads. It returns true if it has visited the term's parts itself.
func (u *usage) visitTerm(term *ast.Term, compiler *ast.Compiler, visitor *ast.GenericVisitor) bool {
	var ref ast.Ref
	switch value := term.Value.(type) {
	case ast.Call:
		return u.visitCall(value, visitor)
	case ast.String:
		u.addLiteral(string(value), term.Location)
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
		u.addInputRead(literalPath(ref), term.Location)
	case ref[0].Equal(ast.DefaultRootDocument):
		path := literalPath(ref)
		if rules := compiler.GetRulesForVirtualDocument(ref[:1+len(path)]); len(rules) == 0 {
			u.data = append(u.data, dataRead{ref[:1+len(path)], path, term.Location})
		} else if len(rules) == 1 && isPlanAlias(rules[0]) {
			u.addInputRead(path[len(rules[0].Module.Package.Path):], term.Location)
		}
	default:
		return false
	}
	for _, part := range ref[1:] {
		visitor.Walk(part)
	}
	return true
}

func (u *usage) addLiteral(text string, location *ast.Location) {
	if u.literals[text] == nil {
		u.literals[text] = location
	}
}

// isPlanAlias reports whether a rule only gives the plan another name, as tfplan := input.plan does.
func isPlanAlias(rule *ast.Rule) bool {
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

// visitCall handles walk and object.get, which are often given the whole input but do not need all of it. It returns
// true if it has visited the call's operands itself.
func (u *usage) visitCall(call []*ast.Term, visitor *ast.GenericVisitor) bool {
	if len(call) < 2 {
		return false
	}
	source, _ := call[1].Value.(ast.Ref)
	name := call[0].String()
	u.walks = u.walks || name == ast.WalkBuiltin.Name
	switch {
	case name == ast.WalkBuiltin.Name && source.Equal(ast.InputRootRef):
		// A walk gets the whole plan without the aliases, or it would visit each value several times.
		u.wholePlan = true
	case name == ast.ObjectGet.Name && len(call) > 2 && isPlan(source):
		u.addInputRead(literalPath(slices.Concat(source, keysOf(call[2]))), call[1].Location)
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

func (u *usage) addInputRead(path []string, location *ast.Location) {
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
			fileAndLine(u.roots[root]), root, advice))
	}
	return warnings
}

// markerWarnings warns of rules that compare a value with the redaction marker. Guardrails see the real values, so such
// a comparison is never true.
func (u *usage) markerWarnings() []string {
	var warnings []string
	for _, literal := range slices.Sorted(maps.Keys(u.literals)) {
		if strings.Contains(literal, plan.MarkerPrefix) {
			warnings = append(warnings, fmt.Sprintf(
				"%s tests for %q, which never appears: guardrails see the real values. "+
					"To find out whether a value is secret, read change.after_sensitive.",
				fileAndLine(u.literals[literal]), plan.MarkerPrefix))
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
