package lib.plan

resources[r] {
	r := input.resource_changes[_]
	r.mode == "managed"
}

does(r, action) {
	r.change.actions[_] == action
}
