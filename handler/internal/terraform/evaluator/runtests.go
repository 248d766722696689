package evaluator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// RunTests runs the bundle's test_ rules as `opa test` does, in the sandbox and within one time limit for all of
// them. It returns how many passed. If any failed, it also returns a problem that names them.
func RunTests(ctx context.Context, bundle Bundle, timeLimit time.Duration) (passed int, err error) {
	// The tests run on other goroutines, whose processor time is not measured, so the limit is on wall-clock time.
	bounds := limits{timeout: timeLimit}
	passed, err = runLimited(withBundle(ctx, bundle), bounds, func(ctx context.Context) (int, error) {
		results, err := startTests(ctx, bundle, timeLimit)
		if err != nil {
			return 0, err
		}
		return countPassed(results)
	})
	return passed, asProblem(ctx, err, "The bundle's tests could not be run")
}

func startTests(ctx context.Context, bundle Bundle, timeLimit time.Duration) (<-chan *tester.Result, error) {
	modules, err := parse(bundle)
	if err != nil {
		return nil, err
	}
	// OPA's test runner compiles the modules itself, but needs their data first. So they are partly compiled here, to
	// find out which data they read.
	var reads usage
	compiler := compilerWith(func(c *ast.Compiler) { reads.observe(c, true) }).WithOnlyStagesUpTo(ast.StageSetRuleTree)
	compiler.Compile(modules)
	if compiler.Failed() {
		return nil, compileProblem(compiler.Errors)
	}
	data, err := loadData(bundle, reads.data)
	if err != nil {
		return nil, err
	}
	compiler = newCompiler()
	results, err := tester.NewRunner().SetCompiler(compiler).SetModules(modules).SetStore(newStore(data, "")).
		AddCustomBuiltins(testFunctions()).SetTimeout(timeLimit).SetParallel(1).RunTests(ctx, nil)
	if compiler.Failed() {
		return nil, compileProblem(compiler.Errors)
	}
	return results, err
}

func countPassed(results <-chan *tester.Result) (int, error) {
	passed := 0
	var failures []string
	for result := range results {
		test := fmt.Sprintf("%s: %s.%s",
			fileAndLine(result.Location), strings.TrimPrefix(result.Package, "data."), result.Name)
		switch {
		case result.Error != nil:
			failures = append(failures, fmt.Sprintf("%s: %v", test, result.Error))
		case result.Fail:
			failures = append(failures, test+" failed")
		case !result.Skip:
			passed++
		}
	}
	if len(failures) > 0 {
		slices.Sort(failures)
		return passed, problem.New(problem.Invalid, "policy_tests_failed",
			"The bundle's own tests must pass:\n%s", strings.Join(failures, "\n"))
	}
	return passed, nil
}

// testFunctions returns [conftestFunctions] in the form that OPA's test runner takes.
func testFunctions() []*tester.Builtin {
	var offered []*tester.Builtin
	for name, function := range conftestFunctions {
		call := func(call topdown.BuiltinContext, operands []*ast.Term) (result *ast.Term, err error) {
			err = function.Func(call, operands, func(term *ast.Term) error {
				result = term
				return nil
			})
			if err != nil {
				return nil, rego.NewHaltError(err)
			}
			return result, nil
		}
		offered = append(offered, &tester.Builtin{
			Decl: function.Decl,
			Func: rego.FunctionDyn(&rego.Function{Name: name, Decl: function.Decl.Decl}, call),
		})
	}
	return offered
}
