package plan

// A layout tells values from structure in one part of a plan. Scrubbing must spare the structure: if it did not,
// making "delete" or "azurerm_role_assignment" a secret would hide a change from the guardrails. Whatever a layout does
// not name counts as a value, so a member that a later engine adds is scrubbed throughout.
type layout struct {
	scalar scalarKind
	// isStructure reports whether a key is a name from the format or from a schema. If nil, none is.
	isStructure func(key string) bool
	members     map[string]*layout
	// rest is the layout of the members that are not in members; valueLayout if nil.
	rest *layout
	// element is the layout of a list's elements; this layout if nil.
	element *layout
}

// scalarKind says what a string or a number is.
type scalarKind int

const (
	valueScalar scalarKind = iota
	// fixedScalar is a word of the format or a name from the code.
	fixedScalar
	addressScalar
	// keyScalar is a value if it is a string, and a position if it is a number.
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

func (l *layout) spares(key string) bool { return l.isStructure != nil && l.isStructure(key) }

// with gives the named members a layout, and returns l.
func (l *layout) with(child *layout, keys ...string) *layout {
	for _, key := range keys {
		l.members[key] = child
	}
	return l
}

func always(string) bool { return true }

// record is an object whose keys are the format's own.
func record() *layout { return &layout{isStructure: always, members: map[string]*layout{}} }

// named is an object whose keys are names from the code or from a schema.
func named(each *layout) *layout {
	l := record()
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

// newAttributesLayout describes a resource's values. A plan carries no schema, so the shape must tell the names of
// attributes from the keys of maps: a nested block is an object in a list, and its names are in lower case.
func newAttributesLayout() *layout {
	attribute := &layout{}
	attribute.rest = attribute
	attribute.element = &layout{isStructure: isSchemaName, rest: attribute}
	// The body of an azapi resource follows Azure's schema, in objects that look like maps.
	body := &layout{isStructure: isName, members: map[string]*layout{"tags": attribute}}
	body.rest = body
	return named(attribute).with(body, "body")
}

// entry is a record that describes a resource, a module or the like.
func entry() *layout {
	return record().
		with(addressLayout, "address", "previous_address", "module_address", "depends_on").
		with(keyLayout, "index").
		with(fixedLayout, "mode", "type", "name", "provider_name", "provider_config_key", "deposed", "deposed_key",
			"action_reason", "schema_version", "identity_schema_version")
}

func newPlanLayout() *layout {
	change := entry().with(record().
		with(fixedLayout, "actions").
		with(pathLayout, "replace_paths").
		with(record().with(attributesLayout, "identity"), "importing").
		with(attributesLayout, "before", "after", "after_unknown", "before_sensitive", "after_sensitive",
			"before_identity", "after_identity"), "change")
	invocation := entry().
		with(attributesLayout, "config_values", "config_sensitive", "config_unknown").
		with(named(fixedLayout).with(addressLayout, "triggering_resource_address"), "lifecycle_action_trigger")
	module := entry().with(entry().with(attributesLayout, "values", "sensitive_values", "identity"), "resources")
	module.with(module, "child_modules")
	checked := entry().with(fixedLayout, "kind").with(addressLayout, "to_display", "module").
		with(keyLayout, "instance_key")
	check := record().with(checked, "address").with(fixedLayout, "status").with(record(), "problems")
	check.with(check, "instances")
	// A type is fixed words around the keys of objects.
	outputType := &layout{scalar: fixedScalar}
	outputType.rest = outputType

	return record().
		with(fixedLayout, "format_version", "terraform_version", "timestamp").
		with(named(record()), "variables").
		with(named(fixedLayout), outputsMember).
		with(change, "resource_changes", "resource_drift").
		with(record().with(fixedLayout, "reason").with(change, "resource_change"), "deferred_changes").
		with(invocation, "action_invocations").
		with(record().with(fixedLayout, "reason").with(invocation, "action_invocation"), "deferred_action_invocations").
		with(named(record().with(fixedLayout, "actions")), "output_changes").
		with(record().with(module, "root_module").with(named(record().with(outputType, "type")), "outputs"),
			"planned_values").
		with(record().with(addressLayout, "resource").with(pathLayout, "attribute"), "relevant_attributes").
		with(check, "checks").
		with(newConfigurationLayout(), "configuration").
		with(named(named(fixedLayout)), CodeMember).
		with(record().
			with(entry().with(fixedLayout, "digest"), "data_sources").
			with(addressLayout, checkDataMember).
			with(named(named(named(nil))), "changed_secrets"), recordMember)
}

func newConfigurationLayout() *layout {
	expression := record().with(addressLayout, "references").with(attributesLayout.rest, "constant_value")
	expression.rest = expression
	block := func() *layout {
		return entry().with(named(expression), "expressions").
			with(expression, "expression", "count_expression", "for_each_expression").
			with(fixedLayout, "full_name", "alias", "version_constraint")
	}
	module := record().
		with(block().with(block(), "provisioners"), "resources", "actions").
		with(named(block()), "outputs", "variables")
	module.with(named(block().with(module, "module")), "module_calls")
	return record().with(module, "root_module").with(named(block()), "provider_config")
}
