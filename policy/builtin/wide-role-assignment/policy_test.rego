package wide_role_assignment

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

messages(document) := fixtures.messages(results) if results := deny with input as document

assignment(scope) := fixtures.created("azurerm_role_assignment", {"scope": scope, "role_definition_name": "Reader"})

test_scopes_above_a_resource_group_are_blocked if {
	every scope in [
		"/", "/subscriptions/1", "/SUBSCRIPTIONS/1/", "/subscriptions/1/resourceGroups/",
		"/providers/Microsoft.Management/managementGroups/root", "/providers/Microsoft.Capacity",
	] {
		levels(fixtures.plan(assignment(scope))) == ["block"]
	}
}

test_groups_and_resources_pass if {
	every scope in [
		"/subscriptions/1/resourcegroups/a",
		"/subscriptions/1/resourceGroups/a/providers/Microsoft.Web/sites/b",
	] {
		levels(fixtures.plan(assignment(scope))) == []
	}
}

test_a_hidden_scope_needs_review if {
	levels(fixtures.plan(assignment(fixtures.secret))) == ["review"]
	levels(fixtures.plan(fixtures.pending("azurerm_role_assignment", {}, {"scope": true}))) == ["review"]
}

test_roles_can_be_allowed if levels(fixtures.configured(assignment("/"), {"allowed_roles": ["reader"]})) == []

test_azapi_assignments_are_scoped_by_their_parent if {
	r := fixtures.created("azapi_resource", {
		"type": "Microsoft.Authorization/roleAssignments@2022-04-01",
		"parent_id": "/subscriptions/1",
		"body": {"properties": {"roleDefinitionId": "/providers/Microsoft.Authorization/roleDefinitions/acdd"}},
	})
	some message in messages(fixtures.plan(r))
	startswith(message, "Grants acdd on the subscription /subscriptions/1,")
	levels(fixtures.configured(r, {"allowed_roles": ["acdd"]})) == []
}

test_marked_values_are_judged_and_not_quoted if {
	after := {"scope": "/subscriptions/1", "role_definition_name": "Owner"}
	r := fixtures.marked("azurerm_role_assignment", after, {"scope": true, "role_definition_name": true})
	messages(fixtures.plan(r)) == {"Grants a role above a resource group. Grant it on a resource group or a resource."}
}

action(type, id, name, method) := fixtures.created("azapi_resource_action", {
	"type": type, "resource_id": id, "action": name, "method": method,
	"body": {"properties": {"roleDefinitionId": "8e3a"}},
})

assignments := "Microsoft.Authorization/roleAssignments@2022-04-01"

test_every_way_to_grant_a_wide_role_is_blocked if {
	every r in [
		fixtures.created("azurerm_marketplace_role_assignment", {"role_definition_name": "Marketplace Admin"}),
		fixtures.created("azurerm_pim_eligible_role_assignment", {"scope": "/subscriptions/1"}),
		fixtures.created("azurerm_lighthouse_assignment", {"scope": "/subscriptions/1"}),
		fixtures.azapi("Microsoft.ManagedServices/registrationAssignments", {"parent_id": "/subscriptions/1"}),
		fixtures.azapi("Microsoft.Authorization/roleEligibilityScheduleRequests", {"parent_id": "/subscriptions/1"}),
		fixtures.azapi("Microsoft.Billing/billingAccounts/enrollmentAccounts/billingRoleAssignments", {}),
		fixtures.azapi("Microsoft.Blueprint/blueprints/artifacts", {"body": {"kind": "roleAssignment"}}),
		fixtures.azapi(
			"Microsoft.Subscription/aliases",
			{"body": {"properties": {"additionalProperties": {"subscriptionOwnerId": "1"}}}},
		),
		fixtures.created("azapi_update_resource", {
			"type": assignments,
			"resource_id": "/subscriptions/1/providers/Microsoft.Authorization/roleAssignments/2",
		}),
		action(assignments, "/providers/Microsoft.Authorization/roleAssignments/2", null, "PUT"),
		action("Microsoft.Resources/subscriptions@2022-12-01", "/subscriptions/1", "providers/Microsoft.Authorization/roleAssignments/2", "PUT"),
		action("Microsoft.Resources/tenants@2015-07-01", "/", "providers/Microsoft.Authorization/elevateAccess", "POST"),
		action("Microsoft.Billing/billingAccounts@2024-04-01", "/providers/Microsoft.Billing/billingAccounts/1", "createBillingRoleAssignment", "POST"),
	] {
		levels(fixtures.plan(r)) == ["block"]
	}
}

test_what_grants_nothing_wide_passes if {
	every r in [
		fixtures.created("azurerm_lighthouse_assignment", {"scope": "/subscriptions/1/resourceGroups/a"}),
		fixtures.created("azurerm_lighthouse_definition", {"scope": "/subscriptions/1"}),
		fixtures.created("azurerm_role_definition", {"scope": "/subscriptions/1"}),
		fixtures.azapi("Microsoft.Subscription/aliases", {"body": {"properties": {"displayName": "a"}}}),
		fixtures.azapi(
			"Microsoft.Authorization/roleAssignmentScheduleRequests",
			{"parent_id": "/subscriptions/1", "body": {"properties": {"requestType": "AdminRemove"}}},
		),
		action(assignments, "/subscriptions/1/resourceGroups/a/providers/Microsoft.Authorization/roleAssignments/2", "", "PUT"),
		action(assignments, "/subscriptions/1/providers/Microsoft.Authorization/roleAssignments/2", null, "DELETE"),
	] {
		levels(fixtures.plan(r)) == []
	}
}

offer := {"id": "/subscriptions/1/offer", "authorization": [{"role_definition_id": "acdd"}, {"role_definition_id": "b249"}]}

test_a_delegation_grants_the_roles_of_its_definition if {
	delegation := {"scope": "/subscriptions/1", "lighthouse_definition_id": offer.id}
	widened := fixtures.resource("azurerm_lighthouse_definition", ["update"], {"after": offer})
	results := deny with input as {
		"resource_changes": [widened, fixtures.untouched("azurerm_lighthouse_assignment", delegation)],
		"plangate": {"parameters": {"allowed_roles": ["acdd"]}},
	}
	[result] := [result | some result in results]
	[result.address, result.level] == [widened.address, "block"]
	startswith(result.msg, "Grants b249 on the subscription")
}

test_a_new_delegation_is_matched_to_its_definition_by_reference if {
	delegation := fixtures.pending("azurerm_lighthouse_assignment", {"scope": "/subscriptions/1"}, {"lighthouse_definition_id": true})
	definition := fixtures.pending("azurerm_lighthouse_definition", object.remove(offer, ["id"]), {"id": true})
	levels(object.union(fixtures.coded(delegation, {"lighthouse_definition_id": id_of(definition.address)}), {
		"resource_changes": [delegation, definition],
		"plangate": {"parameters": {"allowed_roles": ["acdd", "b249"]}},
	})) == []
}

test_a_template_that_assigns_roles_needs_review if {
	template := {"template_content": `{"resources": [{"type": "Microsoft.Authorization/roleAssignments"}]}`}
	levels(fixtures.plan(fixtures.created("azurerm_subscription_template_deployment", template))) == ["review"]
}
