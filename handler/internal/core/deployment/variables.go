package deployment

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

// setVariables checks the definition's variables against the root module's declarations, and takes the values of the
// secret ones out of it.
func (e *edit) setVariables(ctx context.Context) error {
	c := &e.content
	if c.Source == nil {
		if len(c.Variables)+len(c.SecretVariables)+len(c.VariableSets)+len(c.RemoveSecretVariables) > 0 {
			return problem.InField("variables",
				"only a repository deployment has variables and variable sets; give Resources their inputs instead")
		}
		return nil
	}
	var faults problem.Fields
	c.SecretVariables = variableset.Values{Noun: "variables", Plain: c.Variables, Secret: c.SecretVariables}.
		Keep(e.before.VariableSecrets, c.RemoveSecretVariables, &faults)
	c.RemoveSecretVariables = nil
	plain, secrets := c.splitVariables()
	isStored := func(name string) bool { return e.before.VariableSecrets[name] != "" }
	variableset.CheckValues(plain, secrets, isStored, &faults)
	if len(faults) > 0 {
		return faults.Err()
	}
	c.Variables, c.SecretVariables, c.VariableSecrets = plain, map[string]json.RawMessage{}, map[string]secret.Ref{}
	for name, value := range sorted(plain) {
		// A push may have removed or changed the declaration since, and that must not hold up other edits.
		if !sameJSON(value, e.before.Variables[name]) {
			c.checkVariable("variables.", name, value, &faults)
		}
	}
	for name, value := range sorted(secrets) {
		c.SecretVariables[name], c.VariableSecrets[name] = nil, e.before.VariableSecrets[name]
		if !variableset.IsNull(value) {
			c.checkVariable("secret_variables.", name, value, &faults)
			e.secrets = append(e.secrets, newSecret{name: name, value: secret.New(string(value)), refs: c.VariableSecrets})
		}
	}
	if err := e.linkSets(ctx, &faults); err != nil {
		return err
	}
	return faults.Err()
}

// splitVariables moves the variables that the root module declares sensitive or ephemeral to the secret ones. So does
// a new value for one that is secret already.
func (c Content) splitVariables() (plain, secrets map[string]json.RawMessage) {
	plain, secrets = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	maps.Copy(secrets, c.SecretVariables)
	for name, value := range c.Variables {
		declared, _ := c.declared(name)
		given, isSecret := secrets[name]
		if !variableset.IsNull(value) && variableset.IsNull(given) && (isSecret || declared.Sensitive || declared.Ephemeral) {
			secrets[name] = value
		} else {
			plain[name] = value
		}
	}
	return plain, secrets
}

func (c Content) declared(name string) (inputs.Variable, bool) {
	i := slices.IndexFunc(c.Checkout.Variables, func(v inputs.Variable) bool { return v.Name == name })
	if i < 0 {
		return inputs.Variable{}, false
	}
	return c.Checkout.Variables[i], true
}

func (c Content) checkVariable(prefix, name string, raw json.RawMessage, faults *problem.Fields) {
	declared, found := c.declared(name)
	switch {
	case name == TagsVariable:
		faults.Add(prefix+name, "Plangate supplies this variable; leave it out")
	case !found && len(c.Checkout.Faults) == 0:
		names := make([]string, len(c.Checkout.Variables))
		for i, v := range c.Checkout.Variables {
			names[i] = v.Name
		}
		faults.Add(prefix+name, "the root module declares no such variable; it has: %s", listOrNone(names))
	case found:
		value, _ := decodeValue(c.typed(name, raw)) // It came as JSON.
		for _, fault := range inputs.Check([]inputs.Variable{declared}, map[string]any{name: value}) {
			faults.Add(prefix+fault.Name, "%s", fault.Message)
		}
	}
}

var collectionType = regexp.MustCompile(`^\s*(list|set|map|object|tuple)\b`)

// typed reads text as HCL where the root module declares a collection or an object, as the engines do with -var.
func (c Content) typed(name string, raw json.RawMessage) json.RawMessage {
	var text string
	if declared, _ := c.declared(name); !collectionType.MatchString(declared.Type) || json.Unmarshal(raw, &text) != nil {
		return raw
	}
	values, err := tfvars.Parse(name, []byte("value = "+text))
	if err != nil || len(values) != 1 {
		return raw
	}
	return values["value"]
}

// plainValues returns the plain values of the root module's variables, its own and its sets'.
func (c Content) plainValues() map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for name, shared := range c.Shared {
		if shared.Origin == "" {
			values[name] = shared.Value
		}
	}
	maps.Copy(values, c.Variables)
	return values
}

// addVariables gives the build's root module its values. No name is both a set's and the deployment's own.
func (s *Service) addVariables(ctx context.Context, tenant string, c Content, source *protocol.Source) error {
	for name, value := range c.plainValues() {
		source.Variables[name] = c.typed(name, value)
	}
	for _, refs := range []map[string]secret.Ref{c.SharedSecrets, c.VariableSecrets} {
		for name, ref := range sorted(refs) {
			value, err := s.Vault.Get(ctx, tenant, ref)
			if err != nil {
				return fmt.Errorf("reading the secret variable %q: %w", name, err)
			}
			source.Secrets[name] = c.typed(name, json.RawMessage(value.Reveal()))
		}
	}
	return nil
}

// WithoutSecrets returns the content for a run that has passed no gate.
func (c Content) WithoutSecrets() Content {
	c.VariableSecrets, c.SharedSecrets, c.FormerSecrets = nil, nil, nil
	return c
}

// UndeclaredVariables lists the deployment's own variables that the root module no longer declares.
func (c Content) UndeclaredVariables() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Variables)), maps.Keys(c.SecretVariables))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		_, found := c.declared(name)
		return found
	})
}

func sameJSON(a, b json.RawMessage) bool {
	x, errX := decodeValue(a)
	y, errY := decodeValue(b)
	return errX == nil && errY == nil && (len(a) == 0) == (len(b) == 0) && reflect.DeepEqual(x, y)
}
