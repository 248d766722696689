package evaluator

import (
	"context"
	"fmt"
	"path"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"
)

// conftestFunctions are the functions that conftest adds to Rego, which the tests of a policy use to build their input.
// Here they parse only JSON and YAML, and can read only the bundle's own files.
var conftestFunctions = map[string]*topdown.Builtin{
	"parse_config":      conftestFunction("parse_config", parseConfig, types.S, types.S),
	"parse_config_file": conftestFunction("parse_config_file", parseConfigFile, types.S),
}

type bundleKey struct{}

// withBundle returns a context in which parse_config_file reads the files of the given bundle.
func withBundle(ctx context.Context, bundle Bundle) context.Context {
	return context.WithValue(ctx, bundleKey{}, bundle)
}

type parser func(call topdown.BuiltinContext, args []string) (any, error)

func conftestFunction(name string, parse parser, parameters ...types.Type) *topdown.Builtin {
	return &topdown.Builtin{
		Decl: &ast.Builtin{Name: name, Decl: types.NewFunction(parameters, types.A)},
		Func: func(call topdown.BuiltinContext, operands []*ast.Term, yield func(*ast.Term) error) error {
			args := make([]string, len(parameters))
			for i := range args {
				arg, err := builtins.StringOperand(operands[i].Value, i+1)
				if err != nil {
					return halt(name, call, err)
				}
				args[i] = string(arg)
			}
			parsed, err := parse(call, args)
			if err != nil {
				return halt(name, call, err)
			}
			value, err := ast.InterfaceToValue(parsed)
			if err != nil {
				return halt(name, call, err)
			}
			return yield(ast.NewTerm(value))
		},
	}
}

// halt returns an error that ends the whole evaluation. Rego treats an ordinary error as undefined and carries on,
// which could accept a plan that conftest refuses, since conftest has more parsers and can read the host's files.
func halt(name string, call topdown.BuiltinContext, err error) error {
	return topdown.Halt{Err: &topdown.Error{
		Code: topdown.BuiltinErr, Message: name + ": " + err.Error(), Location: call.Location,
	}}
}

func parseConfig(_ topdown.BuiltinContext, args []string) (any, error) {
	format, text := args[0], args[1]
	if format != "json" && format != "yaml" {
		return nil, fmt.Errorf("the format %q is not available; use json or yaml", format)
	}
	return decodeData("."+format, text)
}

func parseConfigFile(call topdown.BuiltinContext, args []string) (any, error) {
	bundle, _ := call.Context.Value(bundleKey{}).(Bundle)
	name := path.Join(path.Dir(call.Location.File), args[0])
	text, ok := bundle[name]
	if !ok || !isData(name) {
		return nil, fmt.Errorf("the bundle has no JSON or YAML file %q", name)
	}
	return decodeData(name, text)
}
