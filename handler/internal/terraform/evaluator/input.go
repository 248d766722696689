package evaluator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Subject says whose plan is judged. Policies read it at input.plangate.
type Subject struct {
	Deployment  string
	Environment string
	Author      string
	// PlanFile is the path of the plan, where it came from a file. Policies read it at data.conftest.file.
	PlanFile string

	// dynamicBlocks is nil unless the plan came with its code.
	dynamicBlocks map[string]any
}

// inputs builds each guardrail's input from one plan. A part of the plan is converted when a guardrail first needs
// it, and is then shared by all guardrails and all aliases.
type inputs struct {
	document map[string]any
	subject  Subject

	addresses func() addresses
	// hasSecrets reports whether a bundle reads a secret, which its errors must then not quote.
	hasSecrets func(*usage) bool

	mu        *sync.Mutex
	converter *converter
	roots     map[string]*ast.Term
}

func newInputs(document map[string]any, subject Subject) *inputs {
	return (&inputs{subject: subject, mu: new(sync.Mutex), converter: newConverter()}).of(document)
}

// of returns the inputs of another form of the same plan. They share whatever the two forms do.
func (in *inputs) of(document map[string]any) *inputs {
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
	if in.subject.dynamicBlocks != nil {
		blocks, err := ast.InterfaceToValue(in.subject.dynamicBlocks)
		if err != nil {
			return nil, err
		}
		subject.Insert(ast.StringTerm("dynamic_blocks"), ast.NewTerm(blocks))
	}
	return ast.ObjectTerm(append(items, ast.Item(ast.StringTerm(subjectKey), ast.NewTerm(subject)))...), nil
}

func (in *inputs) convert(u *usage) ([][2]*ast.Term, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var items [][2]*ast.Term
	for root, value := range in.document {
		// An uploaded plan must not be able to pose as its own context, or show an alias another plan.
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
