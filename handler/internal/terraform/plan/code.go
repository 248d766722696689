package plan

import "maps"

// CodeMember is the member of a plan that holds its [Code]. No engine writes it.
const CodeMember = "plangate_code"

// Code is what the HCL says and a plan leaves out, by the address of a resource block or a local value, which has no
// instance keys.
type Code map[string]Block

// Block describes a resource block, the removed block that stands in for one, or a local value.
type Block struct {
	// DynamicBlocks holds dotted paths, such as site_config.ip_restriction.
	DynamicBlocks []string
	// DynamicArguments holds the paths of the arguments that those blocks set from an expression, or that call a
	// function whose result is known only during the apply.
	DynamicArguments []string
	// OnCreate and OnDestroy hold the types of its provisioners.
	OnCreate, OnDestroy []string

	// IsLocal marks a local value that is known wherever all its References are.
	IsLocal    bool
	References []string
}

// WithCode returns the plan with what the code says of its objects, unless that is nil. It stays with the plan when
// that is stored.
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
	return p.with(CodeMember, blocks)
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

// with returns a plan in which one top-level member is set.
func (p *Plan) with(key string, value any) *Plan {
	doc := maps.Clone(p.doc)
	doc[key] = value
	return &Plan{doc: doc}
}
