package evaluator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Program is a compiled bundle. It is safe for concurrent use.
type Program struct {
	bundle   Bundle
	compiler *ast.Compiler
	usage    usage
	data     map[string]any
	checks   []check
	warnings []string
	// builtin marks rules that deal with unknown and redacted values themselves.
	builtin bool
	size    int64
	// silencing holds the reads of missing data that keep a check from firing.
	silencing map[readLine]missingRead

	// vocabulary returns every text of the rules and their data.
	vocabulary    func() string
	asksIfUnknown func() map[line]map[string]bool
}

// Compile prepares a bundle for [Judge]. It refuses, with a problem that gives file and line, a bundle that does
// not compile, that reaches outside the plan, or that has no rule to run.
func Compile(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := compileChecks(ctx, bundle)
	if err == nil {
		program.warnings = append(program.usage.markerTests(), program.warnings...)
	}
	return program, err
}

// CompileBuiltin is [Compile] for rules that say themselves where a value is unknown or redacted.
func CompileBuiltin(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := compileChecks(ctx, bundle)
	if err == nil {
		program.builtin = true
	}
	return program, err
}

func compileChecks(ctx context.Context, bundle Bundle) (*Program, error) {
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

// Size returns about what the program keeps in memory.
func (p *Program) Size() int64 { return p.size }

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
	p.compiler.Compile(modules)
	if p.compiler.Failed() {
		return nil, refusal(p.compiler.Errors)
	}
	p.data, err = loadData(bundle, p.usage.data)
	if err != nil {
		return nil, err
	}
	p.size = bundle.size(p.data)
	p.silencing = p.silencingReads()
	p.warnings = append(p.usage.warnings(), p.missingData()...)
	p.vocabulary = sync.OnceValue(func() string { return fmt.Sprint(slices.Collect(maps.Keys(p.usage.words)), p.data) })
	p.asksIfUnknown = sync.OnceValue(func() map[line]map[string]bool { return linesThatAskIfUnknown(p.compiler) })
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
