package main

deny contains "every plain rule of this package is lifted"

exception contains [""]

violation_planned contains msg if {
	walk(input.planned_values, [_, resource])
	resource.type == "azurerm_network_security_group"
	msg := sprintf("%s has %v", [resource.address, resource.values.security_rule])
}

warn_config contains msg if {
	print("this goes nowhere")
	some name, provider in input.configuration.provider_config
	msg := sprintf("%s is %s %v", [name, provider.full_name, parse_config("yaml", "a: [1, b]")])
}

warn_with contains msg if {
	pretended := count(data.lib.created) with input.resource_changes as []
	msg := sprintf("%d created, or %d", [count(data.lib.created), pretended])
}

warn_walk contains sprintf("walked to %v", [path]) if walk(input, [path, "azurerm_role_assignment"])
