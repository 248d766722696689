package tfconfig

import (
	"iter"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Dynamic describes the dynamic blocks of a resource, which a plan's configuration leaves out.
type Dynamic struct {
	// Blocks holds dotted paths, such as site_config.ip_restriction.
	Blocks []string
	// Arguments holds the paths of the arguments that dynamic blocks set from a reference, and of any argument that
	// calls a function whose result is known only during the apply.
	Arguments []string
}

// add records the dynamic blocks in the body of a resource or nested block. prefix is empty, or a path followed by a
// dot. generated is true inside a dynamic block.
func (d *Dynamic) add(body hcl.Body, prefix string, generated bool) {
	native, isNative := body.(*hclsyntax.Body)
	if !isNative {
		// Errors in the body are left for the engine to report.
		attributes, _ := body.JustAttributes()
		for name, attribute := range attributes {
			d.addJSON(name, attribute.Expr, prefix, generated)
		}
		return
	}
	for name, attribute := range native.Attributes {
		if generated && len(attribute.Expr.Variables()) > 0 || isLate(attribute.Expr) {
			d.Arguments = append(d.Arguments, prefix+name)
		}
	}
	for _, nested := range native.Blocks {
		if nested.Type != "dynamic" || len(nested.Labels) != 1 {
			d.add(nested.Body, prefix+nested.Type+".", generated)
			continue
		}
		path := prefix + nested.Labels[0]
		d.Blocks = append(d.Blocks, path)
		for _, content := range nested.Body.Blocks {
			d.add(content.Body, path+".", true)
		}
	}
}

// addJSON is like add for one member of a JSON body, where a block cannot be told from an object.
func (d *Dynamic) addJSON(name string, value hcl.Expression, prefix string, generated bool) {
	if name != "dynamic" {
		if generated && len(value.Variables()) > 0 {
			d.Arguments = append(d.Arguments, prefix+name)
		}
		for member, child := range jsonMembers(value) {
			d.addJSON(member, child, prefix+name+".", generated)
		}
		return
	}
	for label, definition := range jsonMembers(value) {
		d.Blocks = append(d.Blocks, prefix+label)
		for part, content := range jsonMembers(definition) {
			if part == "content" {
				for member, child := range jsonMembers(content) {
					d.addJSON(member, child, prefix+label+".", true)
				}
			}
		}
	}
}

// jsonMembers yields the members of an object, or of each object in a list.
func jsonMembers(value hcl.Expression) iter.Seq2[string, hcl.Expression] {
	return func(yield func(string, hcl.Expression) bool) {
		objects, _ := hcl.ExprList(value)
		for _, object := range append(objects, value) {
			pairs, _ := hcl.ExprMap(object)
			for _, pair := range pairs {
				if name, _ := fixedText(pair.Key); !yield(name, pair.Value) {
					return
				}
			}
		}
	}
}
