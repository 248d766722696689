package cli

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

// form puts the values of flags into a request: a Resource's inputs, or the variables of a deployment or a set.
type form struct {
	module        string
	variables     map[string]inputs.Variable
	open, secrets object
	// remove is told of each stored secret that the flags take away, since the service keeps one that is left out.
	remove func(name string)
	// untyped leaves text as it is, for the service to read by the root module's declarations.
	untyped bool
}

// formSecretFlags are the flags with which a form sets secrets. The path is only where the service reports faults.
func formSecretFlags(path string) []field {
	flags := secretFlags(path)
	for i := range flags {
		flags[i].own = true
	}
	return flags
}

func byName(variables []inputs.Variable) map[string]inputs.Variable {
	named := make(map[string]inputs.Variable, len(variables))
	for _, v := range variables {
		named[v.Name] = v
	}
	return named
}

// removing returns a form's remove function, which adds names to a list in the body.
func removing(body object, field string) func(name string) {
	return func(name string) {
		names, _ := body[field].([]any)
		body[field] = append(names, name)
	}
}

func (f form) fill(s *session) error {
	before := maps.Clone(f.secrets)
	if err := f.readFlags(s); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := f.secrets[name]; !stays && before[name] == nil && s.edits != "" {
			f.remove(name)
		}
	}
	return nil
}

func (f form) readFlags(s *session) error {
	for _, name := range s.texts("unset") {
		_, isOpen := f.open[name]
		if _, isSecret := f.secrets[name]; !isOpen && !isSecret {
			return unusable("--unset: %q is not set, so there is nothing to remove.", name)
		}
		delete(f.open, name)
		delete(f.secrets, name)
	}
	for _, file := range s.texts("var-file") {
		if err := f.readFile(s, file); err != nil {
			return err
		}
	}
	if err := s.eachPair("var", f.setVar); err != nil {
		return err
	}
	if err := s.eachPair("ref", f.setReference); err != nil {
		return err
	}
	for _, source := range secretFlags("") {
		if err := s.eachSecret(source, f.setSecret); err != nil {
			return err
		}
	}
	return nil
}

// set keeps an input secret that was so before.
func (f form) set(name string, value any) {
	if _, wasSecret := f.secrets[name]; wasSecret && value != nil {
		f.secrets[name] = value
		return
	}
	delete(f.secrets, name)
	f.open[name] = value
}

func (f form) readFile(s *session, file string) error {
	data, err := s.read(file, tfvars.MaxSize)
	if err != nil {
		return err
	}
	values, err := tfvars.Parse(file, data)
	if err == nil && len(values) == 0 {
		// The engines take an empty file too, but it is also what a failed export leaves.
		s.note("Warning: %s sets no variable.", file)
	}
	for name, value := range values {
		f.set(name, decode(value))
	}
	return err
}

func (f form) setVar(name, text string) error {
	_, wasSecret := f.secrets[name]
	if v := f.variables[name]; v.Sensitive || v.Ephemeral || wasSecret {
		return unusable("%s is secret, and other programs and your shell's history see arguments. "+
			"Use --secret %[1]s, or --secret-file.", name)
	}
	value, err := f.typed(name, text)
	f.set(name, value)
	return err
}

func (f form) setReference(name, output string) error {
	delete(f.secrets, name)
	f.open[name] = object{"$output": output}
	return nil
}

func (f form) setSecret(name, text string) (err error) {
	delete(f.open, name)
	f.secrets[name], err = f.typed(name, text)
	return err
}

// typed reads text as the engines read -var, except that JSON is always JSON, where "${" is plain text.
func (f form) typed(name, text string) (any, error) {
	v, declared := f.variables[name]
	switch {
	case f.untyped:
		return text, nil
	case !declared:
		return nil, unusable("%s has no variable %q. It has: %s.", f.module, name,
			cmp.Or(strings.Join(slices.Sorted(maps.Keys(f.variables)), ", "), "none"))
	case v.Type == "string" || v.Type == "":
		return text, nil
	case v.Type == "any" && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{"):
		return text, nil
	}
	source := "value = " + text
	if json.Valid([]byte(text)) {
		source = `{"value": ` + text + "}"
	}
	values, err := tfvars.Parse(name, []byte(source))
	if err != nil || len(values) != 1 {
		return nil, unusable("%s takes a value of type %s. Write it as HCL or JSON, such as 3, true, "+
			`'["a", "b"]' or '{ size = 3 }'.`, name, strings.Join(strings.Fields(v.Type), " "))
	}
	return decode(values["value"]), nil
}
