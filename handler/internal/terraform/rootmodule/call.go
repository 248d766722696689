package rootmodule

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

var digestShape = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Dir returns where the call's archive is unpacked, with slashes, relative to the root. It does not depend on the
// archive, so that path.module stays the same when the module is upgraded.
func (c Call) Dir() string { return "modules/" + c.Key }

// sensitiveSuffix marks a sensitive output in its root name. The name must carry this, because a plan also shows the
// outputs of Resources that are no longer in the spec.
const sensitiveSuffix = "__sensitive"

// RootName returns the name of the root output that exposes this output of the Resource with the given key.
func (o Output) RootName(key string) string {
	if o.Sensitive {
		return key + "__" + o.Name + sensitiveSuffix
	}
	return key + "__" + o.Name
}

// IsPlainOutput reports whether a root output exposes a module output that is not declared sensitive. Its value may
// still be a secret, which its [MarkOutput] shows.
func IsPlainOutput(rootName string) bool {
	return strings.Contains(rootName, "__") && !strings.HasSuffix(rootName, sensitiveSuffix)
}

// markPrefix contains a hyphen, so it cannot clash with a Resource's key, which the service generates without one.
const markPrefix = "plangate-marked-"

// MarkOutput returns the name of the companion output of a plain output. The companion is true if the engine marks any
// part of the plain output as sensitive. MarkOutput returns "" if rootName is itself a companion.
func MarkOutput(rootName string) string {
	if strings.HasPrefix(rootName, markPrefix) {
		return ""
	}
	return markPrefix + rootName
}

// markExpression tests whether any part of a value is sensitive. issensitive looks only at the top level, so the value
// is passed through a function, which moves the marks of its arguments to the top. The first test has an answer even if
// parts of the value are unknown. The second does not, so the engine evaluates it again during the apply, when those
// parts may turn out to be sensitive.
const markExpression = "issensitive(coalescelist([0], [%[1]s])) ? true : issensitive(jsonencode(%[1]s))"

func (r *renderer) calls() {
	for i, call := range r.spec.Calls {
		field := fmt.Sprintf("calls[%d].key", i)
		if r.check(field, CheckIdentifier(call.Key)) && !r.keys.take(call.Key) {
			r.faults.Add(field, "%q is the key of two Resources", call.Key)
		}
	}
	for _, call := range r.spec.Calls {
		lines := slices.Concat([]string{r.source(call)}, r.bindings(call), r.inputs(call), r.secrets(call))
		writeBlock(&r.main, "module "+quote(call.Key), lines...)
		r.callOutputs(call)
	}
}

func (r *renderer) source(call Call) string {
	if !digestShape.MatchString(call.Archive) {
		r.faults.Add(call.Key+".archive", "is not a SHA-256 in hex")
	}
	if call.Path != "" && !fs.ValidPath(call.Path) || strings.Contains(call.Path, `\`) {
		r.faults.Add(call.Key+".path", "%q is not a directory inside the archive, such as modules/network", call.Path)
	}
	return "source = " + quote("./"+path.Join(call.Dir(), call.Path))
}

func (r *renderer) bindings(call Call) []string {
	field := call.Key + ".providers"
	var entries []string
	inherited := true
	for _, binding := range call.Providers {
		for _, part := range strings.SplitN(binding.Name, ".", 2) {
			r.check(field, CheckIdentifier(part))
		}
		configuration, locked := r.localNames[binding.Source]
		if !locked {
			r.faults.Add(field, "%q is not a locked provider", binding.Source)
		}
		if binding.Alias != "" {
			configuration += "." + binding.Alias
			if r.aliases[configuration] == 0 {
				r.faults.Add(field, "%s has no alias %q", binding.Source, binding.Alias)
			}
		}
		inherited = inherited && binding.Alias == "" && !strings.Contains(binding.Name, ".")
		entries = append(entries, binding.Name+" = "+configuration)
	}
	// A module inherits default provider configurations. Passing them explicitly causes a warning if the module has no
	// required_providers.
	if inherited {
		return nil
	}
	return slices.Concat([]string{"providers = {"}, entries, []string{"}"})
}

func (r *renderer) inputs(call Call) []string {
	references := r.references(call)
	inputs := slices.AppendSeq(slices.Collect(maps.Keys(call.Inputs)), maps.Keys(references.children))
	slices.Sort(inputs)
	var lines []string
	for _, name := range slices.Compact(inputs) {
		field := call.Key + ".inputs." + name
		r.check(field, checkArgument(name, moduleMetaArguments))
		if _, isSecret := call.Secrets[name]; isSecret {
			if references.children[name] != nil || string(call.Inputs[name]) != "null" {
				r.faults.Add(field, "is given both as a secret and as a plain value: keep one")
			}
			continue
		}
		expression, err := r.input(call.Key+"__"+name, call.Inputs[name], references.children[name])
		r.check(field, err)
		lines = append(lines, name+" = "+expression)
	}
	return lines
}

func (r *renderer) secrets(call Call) []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(call.Secrets)) {
		input := call.Secrets[name]
		field := call.Key + ".secrets." + name
		hint := call.Key + "__" + name
		r.check(field, checkArgument(name, moduleMetaArguments))
		value, err := decodeValue(input.Value)
		r.check(field, err)
		if input.Ephemeral {
			lines = append(lines, name+" = jsondecode("+r.ephemeral(hint, string(input.Value))+")")
		} else {
			lines = append(lines, name+" = "+r.variable(hint, value, "sensitive = true"))
		}
	}
	return lines
}

func (r *renderer) callOutputs(call Call) {
	for _, output := range call.Outputs {
		field := call.Key + ".outputs"
		name := output.RootName(call.Key)
		if r.check(field, CheckIdentifier(output.Name)) && !r.outputNames.take(name) {
			r.faults.Add(field, "two outputs would both be called %q", name)
		}
		// The engine refuses a root output that derives from a secret unless it is sensitive.
		value := "module." + call.Key + "." + output.Name
		writeBlock(&r.outputs, "output "+quote(name), "value = "+value, "sensitive = true")
		if IsPlainOutput(name) {
			writeBlock(&r.outputs, "output "+quote(MarkOutput(name)), "value = "+fmt.Sprintf(markExpression, value))
		}
	}
}
