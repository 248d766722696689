# Traces a scope that is known only after apply back to the resources whose id it is.
package wide_role_assignment

import data.lib.azapi
import data.lib.config
import data.lib.plan

# Whether everything that a scope refers to is the id of a resource group, or of a resource in one.
within_group(scope) if {
	scope.id == plan.unknown
	traces_to_groups(origins(config.without_keys(scope.of), scope.attribute))
}

traces_to_groups(start) if {
	count(start) > 0
	every node in start { flows[node] }
	every node in graph.reachable(flows, start) {
		every origin in flows[node] { flows[origin] }
	}
}

# What a resource block's attribute refers to.
origins(address, attribute) := referred(prefix, block, block.expressions[attribute]) if {
	block := config.blocks[address]
	prefix := trim_suffix(address, block.address)
}

# Where each module's variables and outputs get their values. A narrow id needs nothing more, and so ends a trace.
# Whatever else a trace meets is missing here: a constant, a root variable, or a local value, which plans leave out.
flows := {node: sources |
	some list in [variables, outputs, ids]
	some [node, sources] in list
}

variables := [[concat("", [prefix, "module.", name, ".var.", variable]), sources] |
	some path in config.module_paths
	prefix := config.module_prefix(path)
	some name, call in config.module_at(path).module_calls
	some variable, expression in call.expressions
	sources := referred(prefix, call, expression)
	count(sources) > 0
]

outputs := [[concat("", [prefix, "output.", name]), sources] |
	some path in config.module_paths
	prefix := config.module_prefix(path)
	some name, output in config.module_at(path).outputs
	sources := referred(prefix, {}, output.expression)
	count(sources) > 0
]

ids := [[concat("", [address, suffix]), sources] |
	some address, standings in instances
	not "unclear" in standings
	sources := id_sources(address, standings)
	some suffix in array.concat([".id", ".resource_manager_id", ".resource_versionless_id"], whole(standings))
]

id_sources(address, standings) := set() if not "as its parent" in standings

else := sources if {
	sources := origins(address, "parent_id")
	count(sources) > 0
}

# A reference with a computed index, such as group[each.key].id, names only the resource. That is its id if nothing
# else of it is unknown.
whole(standings) := ["" | not "more unknown" in standings]

instances[config.without_keys(r.address)] contains fact if {
	some r in input.resource_changes
	is_object(r.change.after)
	some fact in array.concat([standing(r)], ["more unknown" | more_unknown(r)])
}

more_unknown(r) if {
	some name, true in r.change.after_unknown
	name != "id"
}

standing(r) := "narrow" if {
	r.type == "azurerm_resource_group"
} else := "narrow" if {
	startswith(r.type, "azurerm_")
	some name in containers
	plan.value(r, [name]) != null
} else := "unclear" if {
	r.type != "azapi_resource"
} else := "narrow" if {
	azapi.declared_type(r) == "microsoft.resources/resourcegroups"
} else := "as its parent" if {
	plan.value(r, ["parent_id"]) == plan.unknown
} else := "narrow" if {
	narrow(azapi.text(r, "parent_id"))
} else := "unclear"

# The attributes by which azurerm places a resource in a group, or in a resource that is in one.
containers := [
	"resource_group_name", "resource_group_id", "cognitive_account_id", "key_vault_id", "kubernetes_cluster_id",
	"namespace_id", "server_id", "storage_account_id", "storage_account_name", "topic_id",
]

# What an expression in a module refers to. each.value stands for what its block's for_each refers to.
referred(prefix, block, expression) := {node(prefix, target) |
	some steps in references(expression)
	not steps in {["each", "key"], ["count", "index"]}
	some target in through_each(block, steps)
}

through_each(block, steps) := [member(source, array.slice(steps, 2, count(steps))) | some source in sources] if {
	array.slice(steps, 0, 2) == ["each", "value"]
	sources := references(block.for_each_expression)
	count(sources) > 0
} else := [steps]

member(source, rest) := array.concat(source, rest) if count(source) == 2

else := source

# A plan lists each reference with the shorter ones that it starts with.
references(expression) := [steps | some steps in all; not steps in starts] if {
	all := {split(config.without_keys(text), ".") | some text in expression.references}
	starts := {array.slice(steps, 0, length) | some steps in all; some length, _ in steps}
}

node(prefix, steps) := concat("", [prefix, "var.", steps[1]]) if steps[0] == "var"

else := concat("", [prefix, "module.", steps[1], ".output.", steps[2]]) if steps[0] == "module"

else := concat("", [prefix, concat(".", steps)])
