package plan

import (
	"cmp"
	"slices"
)

// Change is what a plan does to one object.
type Change struct {
	Address  string `json:"address"`
	Module   string `json:"module,omitempty" doc:"The address of the module instance; absent in the root module."`
	Type     string `json:"type"`
	Provider string `json:"provider"`
	Action   Action `json:"action" enum:"create,update,replace,delete,forget,import,move"`
	Order    Order  `json:"order,omitempty" enum:"delete_then_create,create_then_delete,forget_then_create,create_then_forget"`
	Deposed  string `json:"deposed,omitempty" doc:"The key of an object left over from an unfinished replacement."`
	// ImportID is set if and only if the change imports. For an import by identity, it is the identity as JSON.
	ImportID        string      `json:"import_id,omitempty" doc:"What is imported."`
	PreviousAddress string      `json:"previous_address,omitempty" doc:"Where the object moves from."`
	Reason          string      `json:"reason,omitempty" doc:"The engine's reason, such as replace_because_tainted."`
	ReplacePaths    []string    `json:"replace_paths,omitempty" doc:"The attributes that force the replacement."`
	Attributes      []Attribute `json:"attributes,omitempty" doc:"The values that change."`
	Sentence        string      `json:"sentence" doc:"The change in plain words."`
}

// Output is a change to an output of the root module.
type Output struct {
	Name    string `json:"name"`
	Action  Action `json:"action" enum:"create,update,delete"`
	Before  any    `json:"before,omitempty"`
	After   any    `json:"after,omitempty"`
	Unknown bool   `json:"unknown,omitempty" doc:"Some or all of the new value is known only after apply."`
	Secret  bool   `json:"secret,omitempty" doc:"Some or all of a value is redacted."`
}

// Invocation is a provider's action that the apply runs.
type Invocation struct {
	Address  string      `json:"address"`
	Type     string      `json:"type"`
	Provider string      `json:"provider"`
	Trigger  string      `json:"trigger,omitempty" doc:"The resource whose change runs it; absent if it was asked for."`
	Event    string      `json:"event,omitempty" doc:"When in that change it runs, such as AfterCreate."`
	Config   []Attribute `json:"config,omitempty"`
	Sentence string      `json:"sentence" doc:"The invocation in plain words."`
}

// Changes returns what the plan does to managed resources, by address. Data reads, ephemeral resources and resources
// that stay as they are do not appear.
func (p *Plan) Changes() []Change {
	var changes []Change
	for r := range p.changed("resource_changes") {
		change := r.describe(p.changedSecrets("resource_changes", r))
		change.Sentence = change.sentence()
		changes = append(changes, change)
	}
	return sortChanges(changes)
}

// Drift returns what was changed or deleted outside the engine, by address. Before is the value in the state, and
// After the value that was found.
func (p *Plan) Drift() []Change {
	var changes []Change
	for r := range p.changed("resource_drift") {
		change := r.describe(p.changedSecrets("resource_drift", r))
		// The engines also list as drift a move, and a refresh that only turned null into an empty value. Neither is a
		// change that someone made.
		change.Attributes = slices.DeleteFunc(change.Attributes, func(a Attribute) bool {
			return isBlank(a.Before) && isBlank(a.After)
		})
		if change.Action == Delete || len(change.Attributes) > 0 {
			change.Sentence = change.driftSentence()
			changes = append(changes, change)
		}
	}
	return sortChanges(changes)
}

// Deferred returns the changes that the engine leaves to a later plan, by address, each with the reason.
func (p *Plan) Deferred() []Change {
	var changes []Change
	for _, entry := range asList(p.doc["deferred_changes"]) {
		if r := newResource(member(entry, "resource_change")); r.isChange() {
			change := r.describe(nil)
			change.Reason = asString(member(entry, "reason"))
			change.Sentence = change.deferredSentence()
			changes = append(changes, change)
		}
	}
	return sortChanges(changes)
}

// Outputs returns the root outputs that change, by name.
func (p *Plan) Outputs() []Output {
	var outputs []Output
	for _, name := range p.changedOutputs() {
		change := asObject(member(p.doc, "output_changes", name))
		parsed, _ := parseActions(change["actions"])
		outputs = append(outputs, Output{
			Name: name, Action: parsed.action, Before: change["before"], After: change["after"],
			Unknown: anyLeaf(change["after_unknown"], isTrue),
			Secret:  IsRedacted(change["before"]) || IsRedacted(change["after"]),
		})
	}
	return outputs
}

// Invocations returns the actions that the apply runs, in the plan's order.
func (p *Plan) Invocations() []Invocation {
	var invocations []Invocation
	for _, entry := range asList(p.doc["action_invocations"]) {
		entry := asObject(entry)
		invocation := Invocation{
			Address:  asString(entry["address"]),
			Type:     asString(entry["type"]),
			Provider: asString(entry["provider_name"]),
			Trigger:  asString(member(entry, "lifecycle_action_trigger", "triggering_resource_address")),
			Event:    asString(member(entry, "lifecycle_action_trigger", "action_trigger_event")),
			Config:   forDisplay(diffObjects(nil, entry["config_values"], entry["config_unknown"], nil)),
		}
		invocation.Sentence = invocation.sentence()
		invocations = append(invocations, invocation)
	}
	return invocations
}

func (r resource) describe(changedSecrets object) Change {
	change := Change{
		Address:         r.address(),
		Module:          asString(r.entry["module_address"]),
		Type:            asString(r.entry["type"]),
		Provider:        asString(r.entry["provider_name"]),
		Action:          r.action,
		Order:           r.order,
		Deposed:         asString(r.entry["deposed"]),
		ImportID:        importID(r.change["importing"]),
		PreviousAddress: r.movedFrom(),
		Reason:          asString(r.entry["action_reason"]),
	}
	for _, steps := range asList(r.change["replace_paths"]) {
		change.ReplacePaths = append(change.ReplacePaths, formatPath(asList(steps)))
	}
	slices.Sort(change.ReplacePaths)
	if r.action != Forget {
		change.Attributes = forDisplay(r.diff(differ{changedSecrets: changedSecrets}))
	}
	markForcing(change.Attributes, change.ReplacePaths)
	return change
}

func (r resource) diff(d differ) []Attribute {
	return d.objects(r.change["before"], r.change["after"], r.change["after_unknown"])
}

func importID(importing any) string {
	id, identity := asString(member(importing, "id")), member(importing, "identity")
	switch {
	case importing == nil || id != "":
		return id
	case identity != nil:
		return string(appendJSON(nil, identity))
	}
	return unknownText
}

func sortChanges(changes []Change) []Change {
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Deposed, b.Deposed))
	})
	return changes
}

// isBlank reports whether a value is null, or is an empty string, list or object.
func isBlank(v any) bool {
	switch v := v.(type) {
	case object:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil || v == ""
}
