package plan

// A layout says which strings in one part of a plan are users' values, and which are the plan's own structure.
//
// Scrubbing must leave the structure alone. Otherwise someone could hide a change from the guardrails by making
// "delete" or "azurerm_role_assignment" a secret. Anything that a layout does not name counts as a value, so a key that
// a later engine adds is scrubbed completely.
type layout struct {
	scalar scalarKind
	// isStructure reports whether a key is a name from the plan format or from a provider's schema. If it is nil, every
	// key is a value.
	isStructure func(key string) bool
	members     map[string]*layout
	// rest is the layout of any member that is not in members. Nil means valueLayout.
	rest *layout
	// element is the layout of a list's elements. Nil means that the elements have this same layout.
	element *layout
}

// scalarKind says how a string or a number is scrubbed.
type scalarKind int

const (
	// valueScalar is a user's value, and is scrubbed completely.
	valueScalar scalarKind = iota
	// fixedScalar is a keyword of the plan format or a name from the code, and is never scrubbed.
	fixedScalar
	// addressScalar is an address. Only its instance keys are scrubbed.
	addressScalar
	// keyScalar is an instance key. A string is scrubbed, and a number is only a position, so it is kept.
	keyScalar
	// pathScalar is a step of a path into a resource's attributes.
	pathScalar
)

func (l *layout) member(key string) *layout {
	if child := l.members[key]; child != nil {
		return child
	}
	if l.rest != nil {
		return l.rest
	}
	return valueLayout
}

func (l *layout) elements() *layout {
	if l.element != nil {
		return l.element
	}
	return l
}

func (l *layout) keepsKey(key string) bool { return l.isStructure != nil && l.isStructure(key) }

// with gives the members with these keys the layout child. It returns l, so that calls can be chained.
func (l *layout) with(child *layout, keys ...string) *layout {
	for _, key := range keys {
		l.members[key] = child
	}
	return l
}

func always(string) bool { return true }

// formatObject returns the layout of an object whose keys are defined by the plan format.
func formatObject() *layout { return &layout{isStructure: always, members: map[string]*layout{}} }

// namedMembers returns the layout of an object whose keys are names from the code or from a provider's schema.
func namedMembers(each *layout) *layout {
	l := formatObject()
	l.rest = each
	return l
}

var (
	valueLayout      = &layout{}
	fixedLayout      = &layout{scalar: fixedScalar}
	addressLayout    = &layout{scalar: addressScalar}
	keyLayout        = &layout{scalar: keyScalar}
	pathLayout       = &layout{scalar: pathScalar}
	attributesLayout = newAttributesLayout()
	planLayout       = newPlanLayout()
)

// newAttributesLayout describes a resource's values. The names of attributes are structure, but the keys of a map are
// users' values. A plan includes no schema, so the two are told apart by shape: a nested block is an object inside a
// list, and the names of its attributes are in lower case.
func newAttributesLayout() *layout {
	attribute := &layout{}
	attribute.rest = attribute
	attribute.element = &layout{isStructure: isSchemaName, rest: attribute}
	// The body of an azapi resource follows Azure's schema, in objects that look like maps.
	body := &layout{isStructure: isName, members: map[string]*layout{"tags": attribute}}
	body.rest = body
	return namedMembers(attribute).with(body, "body")
}

// entryLayout returns the layout of an object that describes a resource, a module or something similar.
func entryLayout() *layout {
	return formatObject().
		with(addressLayout, "address", "previous_address", "module_address", "depends_on").
		with(keyLayout, "index").
		with(fixedLayout, "mode", "type", "name", "provider_name", "provider_config_key", "deposed", "deposed_key",
			"action_reason", "schema_version", "identity_schema_version")
}

func newPlanLayout() *layout {
	change := entryLayout().with(formatObject().
		with(fixedLayout, "actions").
		with(pathLayout, "replace_paths").
		with(formatObject().with(attributesLayout, "identity"), "importing").
		with(attributesLayout, "before", "after", "after_unknown", "before_sensitive", "after_sensitive",
			"before_identity", "after_identity"), "change")
	invocation := entryLayout().
		with(attributesLayout, "config_values", "config_sensitive", "config_unknown").
		with(namedMembers(fixedLayout).with(addressLayout, "triggering_resource_address"), "lifecycle_action_trigger")
	instance := entryLayout().with(attributesLayout, "values", "sensitive_values", "identity")
	module := entryLayout().with(instance, "resources")
	module.with(module, "child_modules")
	checked := entryLayout().with(fixedLayout, "kind").with(addressLayout, "to_display", "module").
		with(keyLayout, "instance_key")
	check := formatObject().with(checked, "address").with(fixedLayout, "status").with(formatObject(), "problems")
	check.with(check, "instances")
	// An output's type consists of keywords, such as "object", and of object keys. Only the keys are scrubbed.
	outputType := &layout{scalar: fixedScalar}
	outputType.rest = outputType
	outputs := namedMembers(formatObject().with(outputType, "type"))

	return formatObject().
		with(fixedLayout, "format_version", "terraform_version", "timestamp").
		with(namedMembers(formatObject()), "variables").
		with(namedMembers(fixedLayout), outputsMember).
		with(change, "resource_changes", "resource_drift").
		with(formatObject().with(fixedLayout, "reason").with(change, "resource_change"), "deferred_changes").
		with(invocation, "action_invocations").
		with(formatObject().with(fixedLayout, "reason").with(invocation, "action_invocation"), "deferred_action_invocations").
		with(namedMembers(formatObject().with(fixedLayout, "actions")), "output_changes").
		with(formatObject().with(module, "root_module").with(outputs, "outputs"), "planned_values").
		with(formatObject().with(addressLayout, "resource").with(pathLayout, "attribute"), "relevant_attributes").
		with(check, "checks").
		with(newConfigurationLayout(), "configuration").
		with(namedMembers(namedMembers(fixedLayout)), CodeMember).
		with(formatObject().
			with(entryLayout().with(fixedLayout, "digest"), "data_sources").
			with(addressLayout, checkDataMember).
			with(namedMembers(namedMembers(namedMembers(nil))), "changed_secrets"), redactionMember)
}

func newConfigurationLayout() *layout {
	expression := formatObject().with(addressLayout, "references").with(attributesLayout.rest, "constant_value")
	expression.rest = expression
	block := func() *layout {
		return entryLayout().with(namedMembers(expression), "expressions").
			with(expression, "expression", "count_expression", "for_each_expression").
			with(fixedLayout, "full_name", "alias", "version_constraint")
	}
	module := formatObject().
		with(block().with(block(), "provisioners"), "resources", "actions").
		with(namedMembers(block()), "outputs", "variables")
	module.with(namedMembers(block().with(module, "module")), "module_calls")
	return formatObject().with(module, "root_module").with(namedMembers(block()), "provider_config")
}
