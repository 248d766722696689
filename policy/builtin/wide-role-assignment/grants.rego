# Every way to grant an Azure role outside one resource, from the schema of azurerm 4.74.0 and the Azure type
# definitions in azapi 2.12.0. A grant has the resource that makes it, a role and a scope.
package wide_role_assignment

import data.lib.azapi
import data.lib.config
import data.lib.plan

grants := [grant | some [r, kind] in granting; some grant in grants_of(kind, r)]

granting := array.concat(
	[[r, kinds[r.type]] | some r in plan.kept],
	[[azapi.folded(r), azure_kind(r.azure_type)] | some r in azapi.resources; azure_kind(r.azure_type)],
)

kinds := {
	"azurerm_role_assignment": "assignment",
	"azurerm_pim_active_role_assignment": "assignment",
	"azurerm_pim_eligible_role_assignment": "assignment",
	"azurerm_marketplace_role_assignment": "marketplace",
	"azurerm_lighthouse_assignment": "delegation",
	"azurerm_lighthouse_definition": "offer",
	"microsoft.authorization/roleassignments": "azapi assignment",
	"microsoft.authorization/roleassignmentschedulerequests": "azapi assignment",
	"microsoft.authorization/roleeligibilityschedulerequests": "azapi assignment",
	"microsoft.authorization/elevateaccess": "elevation",
	"microsoft.blueprint/blueprints/artifacts": "blueprint",
	"microsoft.managedservices/registrationassignments": "delegation",
	"microsoft.managedservices/registrationdefinitions": "offer",
	"microsoft.subscription/aliases": "new subscription",
}

azure_kind(type) := kinds[type] if kinds[type]

else := "billing" if regex.match(`^microsoft\.billing/.*/((create)?billingroleassignments?|elevate)$`, type)

grants_of("assignment", r) := [{"by": r, "role": azurerm_role(r), "scope": scope(r, "scope")}]

grants_of("marketplace", r) := [{"by": r, "role": azurerm_role(r), "scope": {"id": "/providers/Microsoft.Marketplace"}}]

grants_of("azapi assignment", r) := [{"by": r, "role": role(r, in_body("roledefinitionid")), "scope": parent(r)}] if {
	not plan.value(r, in_body("requesttype")) in {"adminremove", "selfdeactivate"}
}

grants_of("elevation", r) := [{"by": r, "role": {"name": "User Access Administrator"}, "scope": {"id": "/"}}]

grants_of("billing", r) := [{"by": r, "role": billing_role(r), "scope": {"id": "a billing scope"}}]

grants_of("blueprint", r) := [{"by": r, "role": role(r, in_body("roledefinitionid")), "scope": assigned}] if {
	plan.one_of(plan.value(r, ["body", "kind"]), {"roleassignment"})
	plan.value(r, in_body("resourcegroup")) in {null, ""}
	assigned := {"id": "each subscription that gets the blueprint"}
}

grants_of("new subscription", r) := [{"by": r, "role": {"name": "Owner"}, "scope": {"id": "the new subscription"}}] if {
	not object.get(r.change.after, owner, null) in {null, ""}
} else := [{"by": r, "role": {"name": "Owner"}, "scope": {"id": plan.unknown}}] if {
	plan.value(r, owner) == plan.unknown
}

owner := ["body", "properties", "additionalproperties", "subscriptionownerid"]

# Lighthouse: an assignment grants the roles of its definition, so a change to either grants them.
grants_of("delegation", r) := [{"by": changing(r, offer), "role": granted, "scope": delegated(r)} |
	some offer in offers_of(r)
	some granted in offered(offer)
] if {
	count(offers_of(r)) > 0
} else := [{"by": r, "role": {"name": null}, "scope": delegated(r)}]

changing(assignment, offer) := offer if {
	plan.changed(offer)
	not plan.changed(assignment)
} else := assignment

delegated(r) := parent(r) if r.azure_type

else := scope(r, "scope")

offers := [r | some [r, "offer"] in granting]

offers_of(r) := [offer | some offer in offers; lower(offer.change.after.id) == lower(id)] if {
	some id in [plan.value(r, ["lighthouse_definition_id"]), plan.value(r, in_body("registrationdefinitionid"))]
	is_string(id)
	not plan.hidden(id)
} else := [offer |
	[origin] := [origin | some origin in origins(config.without_keys(r.address), "lighthouse_definition_id")]
	some offer in offers
	origin == concat(".", [config.without_keys(offer.address), "id"])
]

offered(offer) := [role(offer, path) |
	some [list, name] in [
		[["authorization"], "role_definition_id"],
		[["authorization"], "delegated_role_definition_ids"],
		[["eligible_authorization"], "role_definition_id"],
		[in_body("authorizations"), "roledefinitionid"],
		[in_body("authorizations"), "delegatedroledefinitionids"],
		[in_body("eligibleauthorizations"), "roledefinitionid"],
	]
	some at in plan.elements(offer, list)
	some path in one_or_each(offer, array.concat(at, [name]))
]

one_or_each(r, path) := plan.elements(r, path) if is_array(plan.value(r, path))

else := [path | plan.value(r, path) != null]

in_body(name) := ["body", "properties", name]

azurerm_role(r) := role(r, ["role_definition_name"]) if plan.legible(plan.value(r, ["role_definition_name"]))

else := role(r, ["role_definition_id"])

billing_role(r) := role(r, ["body", "roledefinitionid"]) if r.change.after.body.roledefinitionid

else := role(r, in_body("roledefinitionid"))

role(r, path) := {"name": plan.value(r, path), "secret": secret(r, path)}

scope(r, name) := {"id": plan.value(r, [name]), "secret": secret(r, [name]), "of": r.address, "attribute": name}

# What an azapi resource extends. An update or an action may give the whole id instead.
parent(r) := scope(r, "parent_id") if {
	r.type == "azapi_resource"
} else := scope(r, "parent_id") if {
	plan.legible(plan.value(r, ["parent_id"]))
} else := scope(r, "resource_id") if {
	plan.hidden(plan.value(r, ["resource_id"]))
} else := {"id": concat("", ["/", trim_left(id, "/")]), "secret": secret(r, ["resource_id"])} if {
	id := regex.replace(azapi.url(r), `/providers/[^/]+/[^/]+/[^/]+$`, "")
}

secret(r, path) if plan.marked(r, path)

else := false
