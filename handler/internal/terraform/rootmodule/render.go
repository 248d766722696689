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
	// Backend is "azurerm" or "local". Its settings are given to init, not written here.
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

// renderer gathers the parts of a root module. What it returns is used only if it has found no fault, so a name may be
// written before or after it is checked.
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
	// Providers are in JSON, the one syntax in which a nested block can be written without the provider's schema.
	// The rest is native, because the engine lists a JSON expression as a constant in a plan's configuration.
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

// check records err as a fault in field, and reports whether there was none.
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

// ephemeral passes value through the environment, where only a variable of type string is taken literally.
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

// names counts how often each name of one namespace was asked for.
type names map[string]int

// take reports whether name was free.
func (n names) take(name string) bool {
	n[name]++
	return n[name] == 1
}

// unique takes hint or, if it is not free, hint with a number.
func (n names) unique(hint, separator string) string {
	if n.take(hint) {
		return hint
	}
	return n.unique(hint+separator+strconv.Itoa(n[hint]), separator)
}
