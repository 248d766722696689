package azure.tags

import data.lib

deny contains {"msg": msg, "severity": "high"} if {
	some r in lib.created
	is_object(lib.tags(r))
	missing := {name | some name in data.required} - object.keys(lib.tags(r))
	count(missing) > 0
	msg := sprintf("%s lacks %v", [r.address, missing])
}

# METADATA
# title: Owners are known
warn_owner contains msg if {
	some r in lib.created
	owner := lib.tags(r).owner
	not owner in data.teams.owners
	msg := sprintf("%s: %q is not (%s)", [rego.metadata.rule().title, owner, r.name])
}

# A failed call is undefined.
deny_number contains r.address if {
	some r in lib.created
	to_number(r.change.after.version) > 12
	to_number(r.change.after.name) > 0
}

deny_ports := {22, 3389}

deny_limits := {"size": "large"}

warn_fixed := ["a constant list of messages"]
