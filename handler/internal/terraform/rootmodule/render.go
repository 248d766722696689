package rootmodule

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// LockFile is the name of the dependency lock file.
const LockFile = ".terraform.lock.hcl"

// Target is what a root module is rendered for.
type Target struct {
	// Engine is "opentofu" or "terraform".
	Engine        string
	EngineVersion string
	// Backend is "azurerm" or "local". Its settings are passed to init, and not written into the root module.
	Backend string
	// Credentials holds, by alias and provider argument, the values that [Alias.Credentials] names.
	Credentials map[string]map[string]string
}

// Root is a rendered root module. It expects each call's archive in the call's [Call.Dir].
type Root struct {
	// Files holds the configuration and the lock file by name. No input, setting or credential is in them.
	Files map[string][]byte
	// Variables is the content of a .tfvars.json file. It holds secrets.
	Variables []byte
	// Env holds the ephemeral variables by their TF_VAR_ names. Both plan and apply need them.
	Env map[string]string
}

// renderer collects the parts of a root module. Its output is used only if no fault was found, so it is safe to write a
// name before checking it.
type renderer struct {
	spec   Spec
	target Target
	faults problem.Fields

	main, variables, outputs strings.Builder

	values map[string]any
	env    map[string]string

	keys, aliases, variableNames, outputNames names
	// localNames holds each provider's name in the root, by source.
	localNames map[string]string
}

// Render turns spec into a root module, or returns a problem that lists every fault in it.
func Render(spec Spec, target Target) (Root, error) {
	r := &renderer{
		spec: spec, target: target, values: map[string]any{}, env: map[string]string{},
		keys: names{}, aliases: names{}, variableNames: names{}, outputNames: names{},
	}
	r.check("engine", CheckEphemeral(target.Engine, target.EngineVersion, "a deployment of Resources"))
	r.check("backend", checkBackend(target.Backend))
	lock := r.lock()
	providers := r.providers()
	r.calls()
	r.forgets()
	r.imports()
	r.moves()
	if err := r.faults.Err(); err != nil {
		return Root{}, err
	}
	// Providers are written in JSON, the only syntax in which a nested block can be written without knowing the
	// provider's schema. The rest is in native syntax, because a plan's configuration lists a JSON expression as a
	// constant.
	providersJSON, err := json.MarshalIndent(providers, "", "  ")
	if err != nil {
		return Root{}, fmt.Errorf("encoding the providers: %w", err)
	}
	variables, err := json.Marshal(r.values)
	if err != nil {
		return Root{}, fmt.Errorf("encoding the variables: %w", err)
	}
	return Root{Variables: variables, Env: r.env, Files: map[string][]byte{
		"main.tf":           hclwrite.Format([]byte(r.main.String())),
		"variables.tf":      hclwrite.Format([]byte(r.variables.String())),
		"outputs.tf":        hclwrite.Format([]byte(r.outputs.String())),
		"providers.tf.json": providersJSON,
		LockFile:            lock,
	}}, nil
}

// check records err as a fault in field, and returns true if err is nil.
func (r *renderer) check(field string, err error) bool {
	if err != nil {
		r.faults.Add(field, "%v", err)
	}
	return err == nil
}

// declare declares a variable named after hint, and returns its name.
func (r *renderer) declare(hint string, arguments ...string) string {
	// A shell that wraps the engine would drop a TF_VAR_ with a hyphen in its name.
	name := r.variableNames.unique(strings.ReplaceAll(hint, "-", "_"), "_")
	writeBlock(&r.variables, "variable "+quote(name), arguments...)
	return name
}

// variable passes value through the variables file, and returns the expression that reads it.
func (r *renderer) variable(hint string, value any, arguments ...string) string {
	name := r.declare(hint, arguments...)
	r.values[name] = value
	return "var." + name
}

// ephemeral passes value through the environment, and returns the expression that reads it. The variable has the type
// string, because the engines parse the value of any other type as HCL.
func (r *renderer) ephemeral(hint, value string) string {
	name := r.declare(hint, "type = string", "sensitive = true", "ephemeral = true")
	r.env["TF_VAR_"+name] = value
	return "var." + name
}

func (r *renderer) forgets() {
	for i, key := range r.spec.Forget {
		field := fmt.Sprintf("forget[%d]", i)
		if r.check(field, CheckIdentifier(key)) && !r.keys.take(key) {
			r.faults.Add(field, "%q is still in use, or is listed twice", key)
		}
		writeBlock(&r.main, "removed", "from = module."+key, "lifecycle {\ndestroy = false\n}")
	}
}

func writeBlock(file *strings.Builder, header string, lines ...string) {
	file.WriteString(strings.Join(append([]string{header + " {"}, lines...), "\n") + "\n}\n\n")
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// names counts how often each name in one namespace has been requested.
type names map[string]int

// take reserves a name, and reports whether it was free.
func (n names) take(name string) bool {
	n[name]++
	return n[name] == 1
}

// unique reserves and returns hint, or hint with a number appended if hint is taken.
func (n names) unique(hint, separator string) string {
	if n.take(hint) {
		return hint
	}
	return n.unique(hint+separator+strconv.Itoa(n[hint]), separator)
}
