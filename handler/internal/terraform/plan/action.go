package plan

import (
	"iter"
	"slices"
)

// Action is what a change does.
type Action string

// The actions. Import and Move are the action of a change that does nothing else; any change may also import or move.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Forget  Action = "forget"
	Import  Action = "import"
	Move    Action = "move"
)

// What the engine lists that is no change.
const (
	noOp Action = "no-op"
	read Action = "read"
	open Action = "open"
)

// Order is how a replacement goes about it.
type Order string

// The orders of a replacement. Those that forget leave the old object in existence.
const (
	DeleteThenCreate Order = "delete_then_create"
	CreateThenDelete Order = "create_then_delete"
	ForgetThenCreate Order = "forget_then_create"
	CreateThenForget Order = "create_then_forget"
)

// effect is the meaning of one of the engine's action lists.
type effect struct {
	action Action
	order  Order
}

var (
	singleActions = []Action{noOp, Create, Update, Delete, Forget, read, open}
	orders        = map[[2]Action]Order{
		{Delete, Create}: DeleteThenCreate,
		{Create, Delete}: CreateThenDelete,
		{Forget, Create}: ForgetThenCreate,
		{Create, Forget}: CreateThenForget,
	}
)

func parseActions(v any) (e effect, known bool) {
	first, second := Action(asString(element(v, 0))), Action(asString(element(v, 1)))
	switch len(asList(v)) {
	case 1:
		return effect{action: first}, slices.Contains(singleActions, first)
	case 2:
		order, known := orders[[2]Action{first, second}]
		return effect{action: Replace, order: order}, known
	}
	return effect{}, false
}

// resource is an entry of resource_changes, or of another list of that form.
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

// name tells a deposed object from the current one at the same address.
func (r resource) name() string {
	if key := asString(r.entry["deposed"]); key != "" {
		return r.address() + " (deposed object " + key + ")"
	}
	return r.address()
}

func (r resource) imported() bool { return r.change["importing"] != nil }

func (r resource) movedFrom() string { return asString(r.entry["previous_address"]) }

func (r resource) isChange() bool { return r.action != noOp && r.action != read && r.action != open }

// resources yields the entries of the named list.
func (p *Plan) resources(list string) iter.Seq[resource] {
	return func(yield func(resource) bool) {
		for _, entry := range asList(p.doc[list]) {
			if !yield(newResource(entry)) {
				return
			}
		}
	}
}

// changed yields the entries of the named list that are changes.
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
		e, _ := parseActions(member(outputs[name], "actions"))
		return e.action == noOp
	})
}
