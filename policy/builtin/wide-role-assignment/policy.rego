package wide_role_assignment

import data.lib.azapi
import data.lib.plan
import data.lib.templates

deny contains plan.finding(grant.by, certainty, message(certainty, grant)) if {
	some grant in grants
	certainty := wide(grant)
	not allowed(grant.role.name)
}

deny contains plan.finding(r, plan.maybe, "Cannot tell whether its template grants a role above a resource group.") if {
	some r in templates.mentioning(`(?i)role(Assignments|\w+ScheduleRequests)|registrationAssignments`)
	startswith(r.type, "az")
}

deny contains plan.finding(r, plan.maybe, plan.undecided("whether what it writes to Azure grants a role")) if {
	some r in azapi.resources
	plan.hidden(r.azure_type)
}

wide(grant) := plan.maybe if {
	plan.hidden(grant.scope.id)
	not within_group(grant.scope)
} else := plan.sure if {
	is_string(grant.scope.id)
	not plan.hidden(grant.scope.id)
	not narrow(grant.scope.id)
}

# Only what lies within a subscription is narrow, so a kind of scope that Azure adds later counts as wide.
narrow(id) if regex.match(`(?i)^/?subscriptions/[^/]+/(resourcegroups/[^/]|providers/[^/]+/[^/]+/[^/])`, id)

allowed(role) if {
	plan.legible(role)
	some entry in plan.parameters.allowed_roles
	lower(entry) == lower(last_part(role))
}

last_part(role) := regex.replace(sprintf("%v", [role]), `^.*/`, "")

message(certainty, grant) := sprintf(
	"Grants %s above a resource group. Grant it on a resource group or a resource.",
	[role_name(grant.role)],
) if {
	certainty == plan.sure
	grant.scope.secret
} else := sprintf(
	"Grants %s on %s, which is above a resource group. Grant it on a resource group or a resource.",
	[role_name(grant.role), scope_name(grant.scope.id)],
) if {
	certainty == plan.sure
} else := plan.undecided(sprintf("whether %s is granted above a resource group", [role_name(grant.role)]))

role_name(role) := last_part(role.name) if {
	plan.legible(role.name)
	not role.secret
} else := "a role"

scope_name(id) := sprintf("the subscription %s", [id]) if regex.match(`(?i)^/?subscriptions/[^/]+/?$`, id)

else := sprintf("the management group %s", [id]) if contains(lower(id), "/managementgroups/")

else := sprintf("the scope %s", [id]) if contains(id, "/")

else := id
