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
	// builtin is true for a built-in guardrail. Its rules handle unknown and redacted values themselves, so it needs no
	// probe.
	builtin bool
	size    int64
	// disablingReads holds the references to missing data that keep a check from ever firing.
	disablingReads map[referenceOnLine]missingRead

	// allText returns all the string literals of the rules and all their data, as one string to search in.
	allText       func() string
	asksIfUnknown func() map[line]map[string]bool
}

// Compile compiles a bundle for [Evaluate]. It refuses a bundle that does not compile, that calls a function which
// reaches the network or the host, or that has no rule to run. The problem gives the file and the line.
func Compile(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := compileChecks(ctx, bundle)
	if err == nil {
		program.warnings = append(program.usage.markerWarnings(), program.warnings...)
	}
	return program, err
}

// CompileBuiltin is [Compile] for a built-in guardrail, whose rules handle unknown and redacted values themselves.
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
	if !slices.ContainsFunc(program.checks, func(c check) bool { return !c.isConstant }) {
		return nil, problem.New(problem.Invalid, "no_rules",
			"The bundle has no deny, violation or warn rule, so it would accept every plan. "+
				"Add one, such as: deny contains msg if { ... }")
	}
	program.warnings = append(program.warnings, unusedRuleWarnings(program.compiler, program.checks)...)
	return program, nil
}

// Size estimates the memory that the program keeps, in bytes.
func (p *Program) Size() int64 { return p.size }

// Warnings returns what looks wrong in the bundle but does not stop it from running.
func (p *Program) Warnings() []string { return limitWarnings(p.warnings) }

// limitWarnings returns a copy of the first few warnings. They are limited because they are stored with each version
// and in every report.
func limitWarnings(all []string) []string {
	const most = 20
	warnings := slices.Clone(all[:min(len(all), most)])
	if more := len(all) - most; more > 0 {
		warnings = append(warnings, fmt.Sprintf("There are %d more warnings.", more))
	}
	return warnings
}

func compile(ctx context.Context, bundle Bundle) (*Program, error) {
	program, err := runLimited(ctx, limits{cpu: DefaultTimeLimit}, func(context.Context) (*Program, error) {
		return build(maps.Clone(bundle))
	})
	return program, asProblem(ctx, err, "The bundle could not be compiled")
}

// asProblem turns an error, such as a passed limit, into a problem with the bundle. If the caller has cancelled the
// work, the bundle is not at fault and the error is returned as it is.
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
		return nil, compileProblem(p.compiler.Errors)
	}
	p.data, err = loadData(bundle, p.usage.data)
	if err != nil {
		return nil, err
	}
	p.size = bundle.size(p.data)
	p.disablingReads = p.findDisablingReads()
	p.warnings = append(p.usage.warnings(), p.missingDataWarnings()...)
	p.allText = sync.OnceValue(func() string {
		return fmt.Sprint(slices.Collect(maps.Keys(p.usage.literals)), p.data)
	})
	p.asksIfUnknown = sync.OnceValue(func() map[line]map[string]bool { return linesThatAskIfUnknown(p.compiler) })
	return p, nil
}

// compilerWith returns a compiler with an extra stage. The stage runs after imports are resolved, and before OPA
// rewrites the body of any rule.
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
