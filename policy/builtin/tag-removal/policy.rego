package tag_removal

import data.lib.plan
import data.lib.tags

deny contains {"address": r.address, "msg": message(r, path, name)} if {
	some [r, path, before, after] in retagged
	is_object(before)
	is_object(after)
	cloud := tags.cloud(r.type)
	remaining := {tags.key(cloud, name) | some name, text in after; text != null}
	some name, text in before
	text != null
	not tags.key(cloud, name) in remaining
	not plan.matches(plan.parameters.ignored_tags, name)
}

deny contains plan.result(r, "review", plan.maybe, plan.undecided("whether tags are removed")) if {
	some [r, _, before, after] in retagged
	some side in [before, after]
	plan.hidden(side)
}

# Each resource that has tags and is updated or replaced, with where they are, and what they are before and after.
retagged := [[r, path, before, tags.planned(r, path)] |
	some r in plan.kept
	is_object(r.change.before)
	plan.changed(r)
	some path in tags.places(r)
	before := tags.current(r, path)
	before != {}
]

message(r, path, name) := "Removes a tag whose name is sensitive." if {
	plan.flagged(r.change.before_sensitive, path)
} else := sprintf("Removes the tag %q, which was set by hand, outside Terraform.", [name]) if {
	[r.address, name] in set_by_hand
} else := sprintf("Removes the tag %q.", [name])

set_by_hand contains [drift.address, name] if {
	some drift in input.resource_drift
	drift.change.actions == ["update"]
	some path in tags.places(drift)
	before := tags.current(drift, path)
	some name, _ in tags.planned(drift, path)
	not has(before, name)
}

has(names, name) if names[name] != null
