package wide_role_assignment

import data.lib.fixtures

id_of(address) := {"references": [concat(".", [address, "id"]), address]}

new(type, after) := fixtures.pending(type, after, {"id": true})

group := new("azurerm_resource_group", {"name": "a"})

vault := fixtures.pending("azurerm_key_vault", {"resource_group_name": "a"}, {"id": true, "vault_uri": true})

management_group := new("azurerm_management_group", {})

late := fixtures.pending("azurerm_role_assignment", {"role_definition_name": "Reader"}, {"scope": true})

scoped(block) := levels({
	"resource_changes": [late, group, vault, management_group],
	"configuration": {"root_module": {"resources": [object.union({"address": late.address}, block)]}},
})

referring(references) := scoped({"expressions": {"scope": {"references": references}}})

test_the_id_of_a_new_group_or_of_a_resource_in_one_passes if {
	referring(id_of(group.address).references) == []
	referring(id_of(vault.address).references) == []
	referring([`azurerm_key_vault.this["a"].id`, `azurerm_key_vault.this["a"]`, vault.address]) == []
	referring([group.address, "each.key"]) == []
}

test_any_other_origin_needs_review if {
	every references in [
		id_of(management_group.address).references,
		["azurerm_key_vault.this.tenant_id", vault.address],
		[vault.address, "each.key"],
		["local.scope"], ["var.scope"], ["each.key"], [],
		array.concat(["var.wide"], id_of(group.address).references),
	] {
		referring(references) == ["review"]
	}
}

test_each_value_stands_for_what_for_each_refers_to if {
	block := {"expressions": {"scope": id_of("each.value")}}
	scoped(object.union(block, {"for_each_expression": {"references": [vault.address]}})) == []
	scoped(object.union(block, {"for_each_expression": {"references": [management_group.address]}})) == ["review"]
}

# One module makes a resource and gives its id, and another grants a role on that.
across_modules(made) := levels({
	"resource_changes": [
		object.union(made, {"address": concat(".", ["module.base[0]", made.address])}),
		object.union(late, {"address": concat(".", ["module.access", late.address])}),
	],
	"configuration": {"root_module": {"module_calls": {
		"base": {"module": {"outputs": {"id": {"expression": id_of(made.address)}}}},
		"access": {
			"expressions": {"scope": id_of("module.base[0]")},
			"module": {"resources": [{"address": late.address, "expressions": {"scope": {"references": ["var.scope"]}}}]},
		},
	}}},
})

test_an_id_is_traced_through_outputs_and_variables if {
	across_modules(group) == []
	across_modules(management_group) == ["review"]
}

test_an_azapi_resource_is_where_its_parent_is if {
	type := "Microsoft.Web/sites@2024-04-01"
	across_modules(new("azapi_resource", {"type": "Microsoft.Resources/resourceGroups@2024-03-01"})) == []
	across_modules(new("azapi_resource", {"type": type, "parent_id": "/subscriptions/1/resourceGroups/a"})) == []
	across_modules(new("azapi_resource", {"type": "Microsoft.Management/managementGroups@2023-04-01", "parent_id": "/"})) == ["review"]
	site := fixtures.pending("azapi_resource", {"type": type}, {"id": true, "parent_id": true})
	every parent, found in {group.address: [], management_group.address: ["review"]} {
		found == levels({
			"resource_changes": [late, site, group, management_group],
			"configuration": {"root_module": {"resources": [
				{"address": late.address, "expressions": {"scope": id_of(site.address)}},
				{"address": site.address, "expressions": {"parent_id": id_of(parent)}},
			]}},
		})
	}
}
