package evaluator

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// A check is a rule named deny, violation or warn, with an optional suffix as in deny_public. Checks are the rules that
// make findings. Rego lets a rule have several definitions, and a check includes all of them.
type check struct {
	// name is the package and the rule, such as main.deny_public.
	name string
	ref  ast.Ref
	// exceptions refers to the rule named exception in the same package. As in conftest, that rule turns this check off
	// by listing its suffix.
	exceptions ast.Ref
	suffix     string
	// advisory is true for a warn rule.
	advisory bool
	// isConstant is true for a constant such as deny_ports := {22}. It has the name of a check, but is only there for
	// other rules to read.
	isConstant bool
	// location is the file and line of the first definition.
	location  string
	templates []template
}

var checkName = regexp.MustCompile(`^(deny|violation|warn)((?:_[a-zA-Z0-9]+)*)$`)

func findChecks(modules map[string]*ast.Module) []check {
	checks := map[string]check{}
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		module := modules[file]
		for _, rule := range module.Rules {
			parts := checkName.FindStringSubmatch(ruleName(rule))
			if parts == nil || len(rule.Head.Args) > 0 {
				continue
			}
			ref := module.Package.Path.Append(ast.StringTerm(parts[0]))
			name := strings.TrimPrefix(ref.String(), "data.")
			base, suffix := parts[1], strings.TrimPrefix(parts[2], "_")
			earlier, seen := checks[name]
			checks[name] = check{
				name:       name,
				ref:        ref,
				exceptions: module.Package.Path.Append(ast.StringTerm("exception")),
				suffix:     suffix,
				advisory:   base == "warn",
				isConstant: suffix != "" && isLiteral(rule) && (!seen || earlier.isConstant),
				location:   cmp.Or(earlier.location, fileAndLine(rule.Location)),
				templates:  append(earlier.templates, templatesOf(rule)...),
			}
		}
	}
	return slices.SortedFunc(maps.Values(checks), func(a, b check) int { return strings.Compare(a.name, b.name) })
}

// isLiteral reports whether a definition is plain data rather than a result. That is so if it has no condition, and its
// value is either a constant other than a boolean, or an object without msg, as in violation_summary := {"total":
// count(violation)}.
func isLiteral(rule *ast.Rule) bool {
	if rule.Head.Value == nil || len(rule.Head.Ref()) > 1 ||
		len(rule.Body) != 1 || !rule.Body[0].Equal(ast.NewExpr(ast.BooleanTerm(true))) {
		return false
	}
	switch value := rule.Head.Value.Value.(type) {
	case ast.Boolean:
		return false
	case ast.Object:
		return ast.IsConstant(value) || value.Get(ast.InternedTerm("msg")) == nil
	default:
		return ast.IsConstant(value)
	}
}

// check returns the check of that name.
func (p *Program) check(name string) check {
	i, _ := slices.BinarySearchFunc(p.checks, name,
		func(c check, name string) int { return strings.Compare(c.name, name) })
	return p.checks[i]
}

// checksOf returns the checks that made the given findings.
func (p *Program) checksOf(findings []rules.Finding) []check {
	names := map[string]bool{}
	for _, f := range findings {
		names[f.Rule] = true
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(c check) bool { return !names[c.name] })
}
