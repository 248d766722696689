package tfconfig

import "github.com/hashicorp/hcl/v2"

// schemaOf returns the attributes and nested blocks that are read from a block type. For "", it returns the blocks that
// a file may hold. JSON has no block syntax, so a block in JSON is found only if it is listed here.
func schemaOf(blockType string) *hcl.BodySchema {
	switch blockType {
	case "":
		return schema(nil,
			header("terraform"), header("language"), header("locals"), header("moved"), header("removed"),
			header("import"), header("provider", "name"), header("variable", "name"), header("output", "name"),
			header("module", "name"), header("check", "name"), header("resource", "type", "name"),
			header("data", "type", "name"), header("ephemeral", "type", "name"), header("action", "type", "name"))
	case "terraform":
		return schema([]string{"required_version"}, header("required_providers"),
			header("backend", "type"), header("cloud"), header("state_store", "type"), header("encryption"))
	case "language":
		return schema(nil, header("compatible_with"))
	case "compatible_with":
		return schema([]string{"opentofu"})
	case "provider":
		return schema([]string{"alias", "version"})
	case "variable":
		return schema([]string{"description", "type", "default", "nullable", "sensitive", "ephemeral"}, header("validation"))
	case "validation":
		return schema([]string{"condition", "error_message"})
	case "output":
		return schema([]string{"description", "sensitive", "ephemeral"})
	case "module":
		return schema([]string{"source", "version", "providers"})
	case "resource", "removed":
		return schema([]string{"provider"}, header("provisioner", "type"))
	case "data", "ephemeral", "action":
		return schema([]string{"provider"})
	case "check":
		return schema(nil, header("data", "type", "name"))
	}
	return schema(nil)
}

func schema(attributes []string, blocks ...hcl.BlockHeaderSchema) *hcl.BodySchema {
	s := &hcl.BodySchema{Blocks: blocks}
	for _, name := range attributes {
		s.Attributes = append(s.Attributes, hcl.AttributeSchema{Name: name})
	}
	return s
}

func header(blockType string, labels ...string) hcl.BlockHeaderSchema {
	return hcl.BlockHeaderSchema{Type: blockType, LabelNames: labels}
}
