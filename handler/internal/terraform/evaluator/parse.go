package evaluator

import (
	"errors"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// dialects are the versions of Rego's syntax, in the order in which they are tried on each file. The order matters.
// Without its future keywords, Rego v0 reads `x := 1 if { y }` as two rules and reports no error.
var dialects = []ast.ParserOptions{
	{RegoVersion: ast.RegoV1},
	{RegoVersion: ast.RegoV0, FutureKeywords: []string{"if", "contains", "in", "every"}},
	{RegoVersion: ast.RegoV0},
}

func parse(bundle Bundle) (map[string]*ast.Module, error) {
	if err := bundle.validate(); err != nil {
		return nil, err
	}
	modules := map[string]*ast.Module{}
	var faults ast.Errors
	var tokens int64
	for _, name := range bundle.paths() {
		if isRego(name) {
			tokens += memory.Tokens(bundle[name])
			if tokens > memory.MaxFileTokens {
				return nil, invalid("With %s, the bundle has more than %d words and signs of Rego. "+
					"Move long lists into JSON files.", name, memory.MaxFileTokens)
			}
			module, errs := parseFile(name, bundle[name])
			modules[name] = module
			faults = append(faults, errs...)
		}
	}
	if len(faults) > 0 {
		return nil, compileProblem(faults)
	}
	if len(modules) == 0 {
		return nil, invalid("The bundle has no .rego file.")
	}
	return modules, nil
}

// parseFile parses one file in whichever dialect it is written. If no dialect fits, it returns the errors of the
// dialect that got furthest, because that is most likely the one that the author meant.
func parseFile(name, text string) (*ast.Module, ast.Errors) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	var furthest ast.Errors
	for _, options := range dialects {
		options.Capabilities = capabilities()
		options.ProcessAnnotation = true
		module, err := ast.ParseModuleWithOpts(name, text, options)
		if err == nil && module != nil {
			// A v0 file can be valid v1 syntax and still call re_match, which only v0's checks allow.
			module.SetRegoVersionSpan(ast.RegoVersionSpanOf(ast.RegoV0))
			return module, nil
		}
		if errs := parseErrors(name, err); furthest == nil || errs[0].Location.Row > furthest[0].Location.Row {
			furthest = errs
		}
	}
	return nil, furthest
}

// parseErrors converts a parser's error into a list that is never empty, and in which every error has a location.
func parseErrors(name string, err error) ast.Errors {
	errs, _ := errors.AsType[ast.Errors](err)
	if one, ok := errors.AsType[*ast.Error](err); ok && len(errs) == 0 {
		errs = ast.Errors{one}
	}
	if len(errs) == 0 {
		errs = ast.Errors{{Message: fmt.Sprintf("not a Rego module: %v", err)}}
	}
	for _, e := range errs {
		if e.Location == nil || e.Location.Row == 0 {
			e.Location = &ast.Location{File: name, Row: 1}
		}
	}
	return errs
}

// compileProblem returns a problem that lists a bundle's errors, each with its file and line.
func compileProblem(errs ast.Errors) error {
	const most = 20
	var faults problem.Fields
	var lines []string
	for _, e := range errs[:min(len(errs), most)] {
		message := explainForbidden(e.Message)
		faults.Add(fileAndLine(e.Location), "%s", message)
		lines = append(lines, fileAndLine(e.Location)+": "+message)
	}
	err := invalid("%s", strings.Join(lines, "\n"))
	err.Fields = faults
	return err
}

func fileAndLine(location *ast.Location) string {
	if location == nil {
		return "bundle"
	}
	return fmt.Sprintf("%s:%d", location.File, location.Row)
}
