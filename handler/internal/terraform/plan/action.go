package plan

import (
	"iter"
	"slices"
)

// Action is what a change does.
type Action string

// The actions. A change has the action Import or Move only if it does nothing else. A change with any other action may
// import or move its object too.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Import  Action = "import"
	Move    Action = "move"
)

// The engines also list these actions, which change nothing.
const (
	noOp       Action = "no-op"
	readAction Action = "read"
	openAction Action = "open"
)

// Order says in which order a replacement creates the new object and gets rid of the old one.
type Order string

// The orders of a replacement. If the old object is forgotten, it leaves the state but continues to exist.
const (
	DeleteThenCreate Order = "delete_then_create"
	CreateThenDelete Order = "create_then_delete"
	ForgetThenCreate Order = "forget_then_create"
	CreateThenForget Order = "create_then_forget"
)

// effect is what one of the engine's action lists, such as ["delete", "create"], means.
type effect struct {
	action Action
	order  Order
}

var (
	singleActions = []Action{noOp, Create, Update, Delete, Forget, readAction, openAction}
	orders        = map[[2]Action]Order{
		{Delete, Create}: DeleteThenCreate,
		{Create, Delete}: CreateThenDelete,
		{Forget, Create}: ForgetThenCreate,
		{Create, Forget}: CreateThenForget,
	}
)

func parseActions(actions any) (_ effect, known bool) {
	first, second := Action(asString(element(actions, 0))), Action(asString(element(actions, 1)))
	switch len(asList(actions)) {
	case 1:
		return effect{action: first}, slices.Contains(singleActions, first)
	case 2:
		order, known := orders[[2]Action{first, second}]
		return effect{action: Replace, order: order}, known
	}
	return effect{}, false
}

// resource is an entry of resource_changes, or of a list with the same form, such as resource_drift.
type resource struct {
	effect
	entry, change object
}

func newResource(entry any) resource {
	r := resource{entry: asObject(entry), change: asObject(member(entry, "change"))}
	r.effect, _ = parseActions(r.change["actions"])
	switch {
	case r.entry["mode"] == "data" && (r.action == Delete || r.action == noOp):
		// Older engines list a data source that leaves the state as deleted.
		r.action = noOp
	case r.action == noOp && r.imported():
		r.action = Import
	case r.action == noOp && r.movedFrom() != "":
		r.action = Move
	}
	return r
}

func (r resource) address() string { return asString(r.entry["address"]) }

// name identifies the object in messages. A deposed object has the same address as its replacement, so its name
// includes its key.
func (r resource) name() string {
	if key := asString(r.entry["deposed"]); key != "" {
		return r.address() + " (deposed object " + key + ")"
	}
	return r.address()
}

func (r resource) imported() bool { return r.change["importing"] != nil }

func (r resource) movedFrom() string { return asString(r.entry["previous_address"]) }

func (r resource) isChange() bool {
	return r.action != noOp && r.action != readAction && r.action != openAction
}

// resources yields the entries of a top-level list of the plan, such as resource_changes.
func (p *Plan) resources(list string) iter.Seq[resource] {
	return func(yield func(resource) bool) {
		for _, entry := range asList(p.doc[list]) {
			if !yield(newResource(entry)) {
				return
			}
		}
	}
}

// changed is like resources, but skips no-ops, data reads and ephemeral resources.
func (p *Plan) changed(list string) iter.Seq[resource] {
	return func(yield func(resource) bool) {
		for r := range p.resources(list) {
			if r.isChange() && !yield(r) {
				return
			}
		}
	}
}

// changedOutputs returns the names of the root outputs that change, sorted.
func (p *Plan) changedOutputs() []string {
	outputs := asObject(p.doc["output_changes"])
	return slices.DeleteFunc(sortedKeys(outputs), func(name string) bool {
		parsed, _ := parseActions(member(outputs[name], "actions"))
		return parsed.action == noOp
	})
}
