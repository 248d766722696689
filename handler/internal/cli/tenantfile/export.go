package tenantfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Export returns the records that the caller can see, in the form that [Read] takes. It holds no secret.
func Export(ctx context.Context, api client.Client) ([]byte, error) {
	t, err := readTenant(ctx, api)
	if err != nil {
		return nil, err
	}
	file := struct {
		Steps        map[string]step.New        `json:"steps,omitempty"`
		Environments map[string]environment.New `json:"environments,omitempty"`
		VariableSets map[string]variableset.New `json:"variable_sets,omitempty"`
		Modules      map[string]module.New      `json:"modules,omitempty"`
		Guardrails   map[string]guardrailEntry  `json:"guardrails,omitempty"`
		Deployments  map[string]deployment.New  `json:"deployments,omitempty"`
		Grants       []object                   `json:"grants,omitempty"`
	}{
		Environments: entriesOf(t.environments, environmentEntry), VariableSets: entriesOf(t.sets, setEntry),
		Modules: entriesOf(t.modules, moduleEntry), Steps: entriesOf(t.steps, stepEntry),
		Guardrails: map[string]guardrailEntry{}, Deployments: map[string]deployment.New{},
	}
	for name, g := range t.guardrails {
		file.Guardrails[name], err = t.readGuardrail(ctx, g)
		if err != nil {
			return nil, err
		}
	}
	for name := range t.deployments {
		var d deployment.Deployment
		if err := t.get(ctx, &d, deployments.route, name); err != nil {
			return nil, err
		}
		entry := deploymentEntry(d)
		// In a file a key adopts a state, so the one that Plangate chose is left out.
		if entry.State.Key == state.Key(t.caller.Tenant, d.ID) {
			entry.State.Key = ""
		}
		file.Deployments[name] = entry
	}
	for _, g := range sorted(t.grants) {
		// The grants on a deleted deployment remain for a few minutes.
		if g.Scope.Kind != access.OnDeployment || t.deployments[g.Scope.Name].ID == g.Scope.ID {
			file.Grants = append(file.Grants, grantEntry(g))
		}
	}

	return Marshal(file)
}

// Marshal writes a [Config], or a value with the same sections, in the form that [Read] takes.
func Marshal(file any) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(encode(file)))
	decoder.UseNumber()
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(toYAML(decoder, 0)), encoder.Close())
	return out.Bytes(), err
}

func entriesOf[R, E any](records map[string]R, entry func(R) E) map[string]E {
	entries := make(map[string]E, len(records))
	for name, record := range records {
		entries[name] = entry(record)
	}
	return entries
}

// entryDepth is how deep an entry is in a file.
const entryDepth = 2

// toYAML converts the next value of valid JSON, keeping the order of fields and the digits of numbers. It leaves out
// the names of entries, which are their keys.
func toYAML(decoder *json.Decoder, depth int) *yaml.Node {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			node.Content = append(node.Content, toYAML(decoder, depth+1))
		}
		_, _ = decoder.Token()
		if depth == entryDepth && len(node.Content) > 0 && node.Content[0].Value == "name" {
			node.Content = node.Content[2:]
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}
		// The library writes a block that starts with white space wrongly, and takes << for a merge. Unicode's line breaks
		// would end a line that has been commented out.
		if strings.TrimLeftFunc(token, unicode.IsSpace) != token || token == "<<" ||
			strings.ContainsAny(token, "\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(encode(token))}
	}
}
