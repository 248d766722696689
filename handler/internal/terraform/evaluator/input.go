package evaluator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Subject says which deployment a plan belongs to. Policies read it at input.plangate.
type Subject struct {
	Deployment  string
	Environment string
	Author      string
	// PlanFile is the path of the plan, if it came from a file. Policies read it at data.conftest.file.
	PlanFile string

	// Steps holds the JSON that steps have written about the plan, by step and by file.
	Steps map[string]any
	// dynamicBlocks is nil unless the plan came with its code.
	dynamicBlocks map[string]any
}

// inputs builds the Rego input of each guardrail from one plan. Each top-level member of the plan is converted when a
// guardrail first needs it, and the result is then shared by all guardrails and all [aliases].
type inputs struct {
	document map[string]any
	subject  Subject

	addresses func() addresses
	// hasSecrets reports whether the parts of the plan that a bundle reads hold a secret. If so, the bundle's errors
	// must not quote values.
	hasSecrets func(*usage) bool

	mu        *sync.Mutex
	converter *converter
	roots     map[string]*ast.Term
}

func newInputs(document map[string]any, subject Subject) *inputs {
	return (&inputs{subject: subject, mu: new(sync.Mutex), converter: newConverter()}).withDocument(document)
}

// withDocument returns the inputs for another version of the same plan, such as its redacted copy. The parts that the
// two versions share are converted only once.
func (in *inputs) withDocument(document map[string]any) *inputs {
	return &inputs{
		document: document, subject: in.subject, mu: in.mu, converter: in.converter, roots: map[string]*ast.Term{},
		addresses:  sync.OnceValue(func() addresses { return addressesOf(document) }),
		hasSecrets: func(*usage) bool { return false },
	}
}

func (in *inputs) build(u *usage, parameters json.RawMessage) (*ast.Term, error) {
	items, err := in.convert(u)
	if err != nil {
		return nil, err
	}
	if u.aliased {
		whole := ast.ObjectTerm(items...)
		for _, alias := range aliases {
			items = append(items, ast.Item(ast.StringTerm(alias), whole))
		}
	}
	var values ast.Value = ast.NewObject()
	if text := bytes.TrimSpace(parameters); len(text) > 0 && string(text) != "null" {
		values, err = ast.ValueFromReader(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("its parameters are not JSON: %w", err)
		}
	}
	subject := ast.NewObject(
		ast.Item(ast.StringTerm("deployment"), ast.StringTerm(in.subject.Deployment)),
		ast.Item(ast.StringTerm("environment"), ast.StringTerm(in.subject.Environment)),
		ast.Item(ast.StringTerm("author"), ast.StringTerm(in.subject.Author)),
		ast.Item(ast.StringTerm("parameters"), ast.NewTerm(values)),
	)
	for key, object := range map[string]map[string]any{
		"dynamic_blocks": in.subject.dynamicBlocks, "steps": in.subject.Steps,
	} {
		if object == nil {
			continue
		}
		value, err := ast.InterfaceToValue(object)
		if err != nil {
			return nil, err
		}
		subject.Insert(ast.StringTerm(key), ast.NewTerm(value))
	}
	return ast.ObjectTerm(append(items, ast.Item(ast.StringTerm(subjectKey), ast.NewTerm(subject)))...), nil
}

func (in *inputs) convert(u *usage) ([][2]*ast.Term, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var items [][2]*ast.Term
	for root, value := range in.document {
		// An uploaded plan must not be able to supply its own input.plangate, or to put another plan under an alias.
		if !u.needs(root) || root == subjectKey || root == plan.CodeMember || isAlias(root) {
			continue
		}
		if in.roots[root] == nil {
			converted := in.converter.convert(value)
			if err := in.converter.err; err != nil {
				return nil, err
			}
			in.roots[root] = converted
		}
		items = append(items, ast.Item(ast.StringTerm(root), in.roots[root]))
	}
	return items, nil
}
