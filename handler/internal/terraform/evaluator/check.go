package evaluator

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"

	"github.com/open-policy-agent/opa/v1/ast"
)

// check is one deny, violation or warn rule, with all its definitions.
type check struct {
	// name is the package and the rule, such as main.deny_public.
	name string
	ref  ast.Ref
	// exceptions refers to the package's exception rule, which lifts this check by listing its suffix.
	exceptions ast.Ref
	suffix     string
	advisory   bool
	// setting marks a literal such as deny_ports := {22}, which other rules read and which only looks like a check.
	setting bool
	// at is the file and line of its first definition.
	at        string
	templates []template
}

var checkName = regexp.MustCompile(`^(deny|violation|warn)((?:_[a-zA-Z0-9]+)*)$`)

func findChecks(modules map[string]*ast.Module) []check {
	found := map[string]check{}
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		module := modules[file]
		for _, rule := range module.Rules {
			parts := checkName.FindStringSubmatch(ruleName(rule))
			if parts == nil || len(rule.Head.Args) > 0 {
				continue
			}
			ref := module.Package.Path.Append(ast.StringTerm(parts[0]))
			name := strings.TrimPrefix(ref.String(), "data.")
			earlier, seen := found[name]
			found[name] = check{
				name:       name,
				ref:        ref,
				exceptions: module.Package.Path.Append(ast.StringTerm("exception")),
				suffix:     strings.TrimPrefix(parts[2], "_"),
				advisory:   parts[1] == "warn",
				setting:    parts[2] != "" && isLiteral(rule) && (!seen || earlier.setting),
				at:         cmp.Or(earlier.at, place(rule.Location)),
				templates:  append(earlier.templates, templatesOf(rule)...),
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b check) int { return strings.Compare(a.name, b.name) })
}

// isLiteral reports whether a rule unconditionally names a constant other than a boolean, or spells out an object
// that is no result, as violation_summary := {"total": count(violation)} does.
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

// checksOf returns the checks that made some findings.
func (p *Program) checksOf(findings []rules.Finding) []check {
	names := map[string]bool{}
	for _, f := range findings {
		names[f.Rule] = true
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(c check) bool { return !names[c.name] })
}
