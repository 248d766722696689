package main

import data.lib.plan
import input as tfplan

deny[msg] {
	plan.resources[r]
	plan.does(r, "delete")
	msg := sprintf("%s is destroyed by %v", [r.address, r.change.actions])
}

deny[msg] {
	r := tfplan.resource_changes[_]
	re_match("^azurerm_(storage|mssql)", r.type)
	any([r.change.after.public_network_access_enabled])
	msg := sprintf("%s is reachable from anywhere", [r.address])
}

violation[{"msg": msg, "details": {"type": r.type}}] {
	plan.resources[r]
	r.change.after.location == "eastus"
	msg := sprintf("%s is in %s", [r.address, r.change.after.location])
}

deny_role[msg] {
	r := plan.resources[_]
	r.type == "azurerm_role_assignment"
	msg := sprintf("%s grants %s", [r.address, r.change.after.role_definition_name])
}

# One message, as often as its details differ.
violation_pets[{"msg": "only Azure, please", "type": r.type}] {
	plan.resources[r]
	not startswith(r.type, "azurerm_resource")
}

warn[msg] {
	msg := sprintf("%d resources in %s", [count(plan.resources), data.conftest.file.name])
}

warn_drift_2[msg] {
	msg := concat(" drifted: ", [input.resource_drift[i].address, json.marshal(input.resource_drift[i].change.after.tags)])
}

deny_lifted["never shown"] {
	true
}

warn_lifted["nor this"] {
	true
}

deny_on_imports["shown unless something is imported"] {
	true
}

exception[names] {
	names := ["lifted"]
}

exception[names] {
	input.resource_changes[_].change.importing
	names := ["on_imports"]
}

# These names are not run.
denied["no"] {
	true
}

deny__twice["no"] {
	true
}
