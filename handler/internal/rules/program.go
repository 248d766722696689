package rules

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/problem"
)

// Program is a compiled bundle. It is safe for concurrent use.
type Program struct {
	bundle   Bundle
	compiler *ast.Compiler
	usage    usage
	data     map[string]any
	checks   []check
	warnings []string
}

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
}

var checkName = regexp.MustCompile(`^(deny|violation|warn)((?:_[a-zA-Z0-9]+)*)$`)

// Compile prepares a bundle for [Run]. It refuses, with a problem that gives file and line, a bundle that does
// not compile, that reaches outside the plan, or that has no rule to run.
func Compile(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := compile(ctx, bundle)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(program.checks, func(c check) bool { return !c.setting }) {
		return nil, problem.New(problem.Invalid, "no_rules",
			"The bundle has no deny, violation or warn rule, so it would accept every plan. "+
				"Add one, such as: deny contains msg if { ... }")
	}
	program.warnings = append(program.warnings, unrunRules(program.compiler, program.checks)...)
	return program, nil
}

// Warnings returns what looks wrong in the bundle but does not stop it from running.
func (p *Program) Warnings() []string { return bounded(p.warnings) }

// bounded returns a copy of the first warnings, since they are stored with each version and in every report.
func bounded(all []string) []string {
	const most = 20
	warnings := slices.Clone(all[:min(len(all), most)])
	if more := len(all) - most; more > 0 {
		warnings = append(warnings, fmt.Sprintf("There are %d more warnings.", more))
	}
	return warnings
}

func compile(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := confine(ctx, limits{cpu: DefaultTimeLimit}, func(context.Context) (*Program, error) {
		return build(maps.Clone(bundle))
	})
	return program, asProblem(ctx, err, "The bundle could not be compiled")
}

// asProblem blames the bundle for passing a limit, unless it was the caller who gave up.
func asProblem(ctx context.Context, err error, what string) error {
	if _, ok := problem.As(err); ok || err == nil || ctx.Err() != nil {
		return err
	}
	return invalid("%s: %v.", what, err)
}

func build(bundle Bundle) (*Program, error) {
	modules, err := parse(bundle)
	if err != nil {
		return nil, err
	}
	p := &Program{bundle: bundle, checks: findChecks(modules)}
	p.compiler = compilerWith(func(compiler *ast.Compiler) {
		p.usage.observe(compiler, false)
		narrowScans(compiler)
	})
	if p.compiler.Compile(modules); p.compiler.Failed() {
		return nil, refusal(p.compiler.Errors)
	}
	if p.data, err = loadData(bundle, p.usage.data); err != nil {
		return nil, err
	}
	p.warnings = append(p.usage.warnings(), missingData(p.data, p.compiler, p.usage.data)...)
	return p, nil
}

// compilerWith returns a compiler that runs stage once imports are resolved, before it rewrites any rule's body.
func compilerWith(stage func(*ast.Compiler)) *ast.Compiler {
	return newCompiler().WithStageAfterID(ast.StageSetRuleTree, ast.CompilerStageDefinition{
		Name:       "Plangate",
		MetricName: "plangate",
		Stage: func(compiler *ast.Compiler) *ast.Error {
			stage(compiler)
			return nil
		},
	})
}

func findChecks(modules map[string]*ast.Module) []check {
	found := map[string]check{}
	for _, module := range modules {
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
