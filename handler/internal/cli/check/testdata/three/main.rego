package main

deny contains msg if {
	some r in input.resource_changes
	"create" in r.change.actions
	not r.change.after.tags.owner
	msg := sprintf("%s has no owner", [r.address])
}

deny contains msg if {
	some r in input.resource_changes
	some rule in r.change.after.security_rule
	rule.source_address_prefix == "*"
	msg := sprintf("%s is open to everyone on port %s", [r.address, rule.destination_port_range])
}

warn contains msg if {
	some r in input.resource_changes
	"delete" in r.change.actions
	msg := sprintf("%s is destroyed", [r.address])
}
