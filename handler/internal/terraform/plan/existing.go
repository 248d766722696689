package plan

// Existing is an object that is there before a plan is applied.
type Existing struct {
	Address, Type string
	// Action is [Import] for any change that imports.
	Action Action
	Values map[string]any
}

// ExistingObjects returns the objects that the plan imports, updates, replaces or deletes.
func (p *Plan) ExistingObjects() (objects []Existing) {
	for r := range p.changed("resource_changes") {
		action := r.action
		if r.imported() {
			action = Import
		}
		if action == Import || action == Update || action == Replace || action == Delete {
			objects = append(objects, Existing{
				Address: r.address(), Type: asString(r.entry["type"]), Action: action, Values: asObject(r.change["before"]),
			})
		}
	}
	return objects
}
