// Package builtin describes the guardrails that ship with Plangate. Their Rego is in package policy.
package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/policy"
)

// Builtin is a guardrail that ships with Plangate. Its maps and slices are shared, and must not be changed.
type Builtin struct {
	Name        string
	Description string
	// Level applies unless it is configured otherwise.
	Level       rules.Level
	OnByDefault bool
	// Parameters holds the default of every parameter.
	Parameters json.RawMessage
	// Version changes whenever the rules or the defaults do.
	Version string
	// Bundle holds the rules, without their tests.
	Bundle evaluator.Bundle

	// requiredOneOf lists parameters of which at least one must be set.
	requiredOneOf []string
	program       func() (*evaluator.Program, error)
}

var catalogue = []Builtin{
	{
		Name: "required-tags", Level: rules.Block, OnByDefault: true,
		Description: "Every resource that can carry tags has the required ones, filled in.",
	},
	{
		Name: "destructive-change", Level: rules.Review, OnByDefault: true,
		Description: "Deletions and replacements are reviewed.",
	},
	{
		Name: "tag-removal", Level: rules.Review, OnByDefault: true,
		Description: "Removing a tag is reviewed, whether Terraform or a person set it.",
	},
	{
		Name: "open-ingress", Level: rules.Block, OnByDefault: true,
		Description: "No firewall rule opens a port to everyone, except the allowed ports.",
	},
	{
		Name: "wide-role-assignment", Level: rules.Block, OnByDefault: true,
		Description: "No Azure role is granted above a resource group.",
	},
	{
		Name: "allowed-regions", Level: rules.Block, requiredOneOf: []string{"regions"},
		Description: "Resources are in the allowed regions.",
	},
	{
		Name: "allowed-providers", Level: rules.Block, requiredOneOf: []string{"providers"},
		Description: "Only the allowed providers are used.",
	},
	{
		Name: "allowed-types", Level: rules.Block, requiredOneOf: []string{"types", "denied_types"},
		Description: "Only the allowed resource types are used.",
	},
	{
		Name: "blast-radius", Level: rules.Block, requiredOneOf: []string{"max_changed", "max_destroyed"},
		Description: "One plan changes or destroys no more than a set number of resources.",
	},
	{
		Name: "public-storage", Level: rules.Block,
		Description: "Storage accounts, containers and buckets allow no anonymous access.",
	},
	{
		Name: "no-provisioners", Level: rules.Block,
		Description: "No resource has a provisioner.",
	},
}

// Builtins returns every built-in guardrail, those that are on by default first.
func Builtins() []Builtin { return slices.Clone(loaded()) }

// Find returns the built-in guardrail of that name.
func Find(name string) (Builtin, bool) {
	i := slices.IndexFunc(loaded(), func(b Builtin) bool { return b.Name == name })
	if i < 0 {
		return Builtin{}, false
	}
	return loaded()[i], true
}

// Program returns the compiled rules. The first call compiles them.
func (b Builtin) Program() (*evaluator.Program, error) { return b.program() }

// Guardrail returns the guardrail at its default level, ready to evaluate. The given parameters are merged with the
// defaults, so that a report records the value of every parameter.
func (b Builtin) Guardrail(parameters json.RawMessage) (evaluator.Guardrail, error) {
	values, faults := b.resolve(parameters)
	if len(faults) > 0 {
		var nested problem.Fields
		nested.Nest(b.Name, faults)
		return evaluator.Guardrail{}, nested.Err()
	}
	merged, err := json.Marshal(values)
	if err != nil {
		return evaluator.Guardrail{}, fmt.Errorf("encode the parameters of %s: %w", b.Name, err)
	}
	program, err := b.Program()
	if err != nil {
		return evaluator.Guardrail{}, fmt.Errorf("compile %s: %w", b.Name, err)
	}
	return evaluator.Guardrail{Name: b.Name, Version: b.Version, Level: b.Level, Parameters: merged, Program: program}, nil
}

var loaded = sync.OnceValue(func() []Builtin {
	all := slices.Clone(catalogue)
	for i := range all {
		b := &all[i]
		b.Bundle = bundleOf(b.Name, false)
		b.Parameters = json.RawMessage(b.Bundle[defaultsFile])
		b.Version = b.Bundle.Digest()[:12]
		b.program = sync.OnceValues(func() (*evaluator.Program, error) {
			return evaluator.CompileBuiltin(context.Background(), b.Bundle)
		})
	}
	return all
})

// defaultsFile puts a guardrail's defaults at data.defaults.
const defaultsFile = "defaults/data.json"

// bundleOf collects a guardrail's own files, and the files of lib/ that they import, directly or indirectly.
func bundleOf(name string, withTests bool) evaluator.Bundle {
	bundle := evaluator.Bundle{}
	var add func(file, at string)
	add = func(file, at string) {
		if kind := path.Ext(file); kind != ".rego" {
			bundle[stem(file)+"/data"+kind] = embedded(file)
			return
		}
		if _, added := bundle[at]; added {
			return
		}
		bundle[at] = embedded(file)
		for _, shared := range glob("lib/*") {
			if strings.Contains(bundle[at], "import "+reference(shared)+"\n") {
				add(shared, shared)
			}
		}
	}
	for _, file := range glob("builtin/" + name + "/*") {
		if withTests || !strings.HasSuffix(file, "_test.rego") {
			add(file, path.Base(file))
		}
	}
	return bundle
}

// reference returns how Rego imports a shared file: a package as data.lib.NAME, and data as data.NAME.
func reference(file string) string {
	if path.Ext(file) == ".rego" {
		return "data.lib." + strings.TrimSuffix(stem(file), "_test")
	}
	return "data." + stem(file)
}

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// embedded returns the text of an embedded file. Like glob, it panics on an error, because only a wrong name in this
// package can cause one, and the tests load every guardrail.
func embedded(name string) string {
	text, err := policy.Files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func glob(pattern string) []string {
	names, err := fs.Glob(policy.Files, pattern)
	if err != nil {
		panic(err)
	}
	return names
}
