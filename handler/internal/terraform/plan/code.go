package plan

import "maps"

// CodeMember is the top-level key under which [Plan.WithCode] adds a plan's [Code]. No engine writes this key.
const CodeMember = "plangate_code"

// Code holds the facts that the HCL has and a JSON plan leaves out. Its keys are the addresses, without instance keys,
// of resource blocks and local values.
type Code map[string]Block

// Block describes a resource block, a removed block or a local value.
type Block struct {
	// DynamicBlocks holds the dotted paths of the resource's dynamic blocks, such as site_config.ip_restriction.
	DynamicBlocks []string
	// DynamicArguments holds the paths of the arguments that a dynamic block sets from an expression, and of the
	// arguments that call a function whose result is known only during the apply.
	DynamicArguments []string
	// OnCreate and OnDestroy hold the types of the resource's provisioners, by when they run.
	OnCreate, OnDestroy []string

	// IsLocal is true for a local value that is known whenever all of its References are known.
	IsLocal    bool
	References []string
}

// WithCode returns a copy of the plan that includes what the code says about the plan's resources and local values. The
// addition is part of the plan's JSON, so it is stored with the plan. If code is nil, WithCode returns the plan itself.
func (p *Plan) WithCode(code Code) *Plan {
	if code == nil {
		return p
	}
	blocks := object{}
	for address, b := range code {
		if b.IsLocal {
			blocks[address] = object{"references": sortedList(b.References)}
		}
	}
	for r := range p.resources("resource_changes") {
		address := withoutKeys(r.address())
		if b, described := code[address]; described && blocks[address] == nil {
			blocks[address] = object{
				"dynamic_blocks": sortedList(b.DynamicBlocks), "dynamic_arguments": sortedList(b.DynamicArguments),
				"on_create": sortedList(b.OnCreate), "on_destroy": sortedList(b.OnDestroy),
			}
		}
	}
	return p.withMember(CodeMember, blocks)
}

// DynamicBlocks returns the paths of the dynamic blocks by the address of their resource block, as decoded JSON. It
// returns nil if the plan came without its code.
func (p *Plan) DynamicBlocks() map[string]any {
	if !p.hasCode() {
		return nil
	}
	paths := object{}
	for address, block := range asObject(p.doc[CodeMember]) {
		if list := asList(member(block, "dynamic_blocks")); len(list) > 0 {
			paths[address] = list
		}
	}
	return paths
}

func (p *Plan) hasCode() bool { return asObject(p.doc[CodeMember]) != nil }

// withMember returns a copy of the plan in which one top-level key has the given value.
func (p *Plan) withMember(key string, value any) *Plan {
	doc := maps.Clone(p.doc)
	doc[key] = value
	return &Plan{doc: doc}
}
