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

// setVariables checks the definition's variables against the root module's declarations. It removes the secret values
// from the definition, and queues them for the vault.
func (e *edit) setVariables(ctx context.Context) error {
	content := &e.content
	if content.Source == nil {
		hasValues := len(content.Variables)+len(content.SecretVariables)+len(content.VariableSets) > 0
		if hasValues || len(content.RemoveSecretVariables) > 0 {
			return problem.InField("variables",
				"only a repository deployment has variables and variable sets; give Resources their inputs instead")
		}
		return nil
	}
	var faults problem.Fields
	values := variableset.Values{Noun: "variables", Plain: content.Variables, Secret: content.SecretVariables}
	content.SecretVariables = values.Keep(e.before.VariableSecrets, content.RemoveSecretVariables, &faults)
	content.RemoveSecretVariables = nil
	plain, secrets := content.splitVariables()
	isStored := func(name string) bool { return e.before.VariableSecrets[name] != "" }
	variableset.CheckValues(plain, secrets, isStored, &faults)
	if len(faults) > 0 {
		return faults.Err()
	}
	content.Variables = plain
	content.SecretVariables = map[string]json.RawMessage{}
	content.VariableSecrets = map[string]secret.Ref{}
	for name, value := range sorted(plain) {
		// Only changed values are checked. A push may have changed a declaration, and that must not block other edits.
		if !sameJSON(value, e.before.Variables[name]) {
			content.checkVariable("variables.", name, value, &faults)
		}
	}
	for name, value := range sorted(secrets) {
		content.SecretVariables[name] = nil
		content.VariableSecrets[name] = e.before.VariableSecrets[name]
		if usesUpstream(content.parseIfCollection(name, value)) {
			faults.Add("secret_variables."+name, "a secret variable cannot hold a reference; give a value, or make the "+
				"whole variable one reference in variables")
		} else if !variableset.IsNull(value) {
			content.checkVariable("secret_variables.", name, value, &faults)
			e.secrets = append(e.secrets,
				newSecret{name: name, value: secret.New(string(value)), refs: content.VariableSecrets})
		}
	}
	if err := e.linkSets(ctx, &faults); err != nil {
		return err
	}
	return faults.Err()
}

// splitVariables separates plain variables from secret ones. A variable becomes secret if the root module declares it
// sensitive or ephemeral, and a new value for a secret variable stays secret.
func (c Content) splitVariables() (plain, secrets map[string]json.RawMessage) {
	plain, secrets = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	maps.Copy(secrets, c.SecretVariables)
	for name, value := range c.Variables {
		if parsed := c.parseIfCollection(name, value); usesUpstream(parsed) {
			value = parsed // A reference is bound only if it is stored as one, and not as text.
		}
		declared, _ := c.declared(name)
		given, isSecret := secrets[name]
		mustBeSecret := isSecret || declared.Sensitive || declared.Ephemeral
		switch {
		case isUpstreamReference(value):
			plain[name] = value
			delete(secrets, name)
		case mustBeSecret && !variableset.IsNull(value) && variableset.IsNull(given):
			secrets[name] = value
		default:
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
	case hasMalformedUpstream(c.parseIfCollection(name, raw)):
		faults.Add(prefix+name, `write a reference as {"%s": "OUTPUT", "%s": "NAME"}, with both filled in and nothing `+
			"beside them", referenceKey, deploymentKey)
	case found:
		value, _ := decodeValue(c.parseIfCollection(name, raw)) // The value is known to be valid JSON.
		value = replaceUpstream(value, func(reference) any { return inputs.Unknown{} })
		for _, fault := range inputs.Check([]inputs.Variable{declared}, map[string]any{name: value}) {
			faults.Add(prefix+fault.Name, "%s", fault.Message)
		}
	}
}

var collectionType = regexp.MustCompile(`^\s*(list|set|map|object|tuple)\b`)

// parseIfCollection parses a string as HCL if the variable is a collection or an object, as the engines do with -var.
func (c Content) parseIfCollection(name string, raw json.RawMessage) json.RawMessage {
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

// plainValues returns the non-secret values of the root module's variables, from the deployment and from its sets.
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

// addVariables adds the values of the root module's variables to a build. No variable comes from both a set and the
// deployment, so the order does not matter.
func (s *Service) addVariables(ctx context.Context, tenant string, c Content, source *protocol.Source) error {
	for name, value := range c.plainValues() {
		source.Variables[name] = c.parseIfCollection(name, value)
		if usesUpstream(c.Variables[name]) {
			decoded, _ := decodeValue(value) // The value is known to be valid JSON.
			var err error
			source.Variables[name], err = json.Marshal(replaceUpstream(decoded, c.valueOf))
			if err != nil {
				return fmt.Errorf("encoding the variable %q: %w", name, err)
			}
		}
	}
	for _, refs := range []map[string]secret.Ref{c.SharedSecrets, c.VariableSecrets} {
		for name, ref := range sorted(refs) {
			value, err := s.Vault.Get(ctx, tenant, ref)
			if err != nil {
				return fmt.Errorf("reading the secret variable %q: %w", name, err)
			}
			source.Secrets[name] = c.parseIfCollection(name, json.RawMessage(value.Reveal()))
		}
	}
	return nil
}

// WithoutSecrets returns the content without its secret variables, for an operation that has passed no gate.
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
