package open_ingress

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

messages(document) := fixtures.messages(results) if results := deny with input as document

ssh := {
	"name": "ssh", "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
	"source_address_prefix": "*", "destination_port_range": "22",
}

azure(changes) := fixtures.plan(fixtures.created("azurerm_network_security_rule", object.union(ssh, changes)))

created(type, after) := fixtures.plan(fixtures.created(type, after))

test_every_spelling_of_everyone_is_blocked if {
	every source in ["*", "Internet", "0.0.0.0/0", "::/0", "128.0.0.0/1", "Any"] {
		messages(azure({"source_address_prefix": source})) == {`The rule "ssh" opens port 22 to everyone.`}
	}
}

test_lists_of_sources_and_ports_are_read if {
	messages(azure({
		"source_address_prefix": "", "source_address_prefixes": ["10.0.0.0/8", "0.0.0.0/0"],
		"destination_port_range": null, "destination_port_ranges": ["443", "3389", "80-81"],
	})) == {`The rule "ssh" opens ports 3389, 80-81 to everyone.`}
}

test_harmless_rules_pass if {
	every changes in [
		{"source_address_prefix": "10.0.0.0/8"}, {"source_address_prefix": "VirtualNetwork"},
		{"source_address_prefix": "fc00::/7"}, {"direction": "Outbound"}, {"access": "Deny"},
		{"destination_port_range": "443"}, {"protocol": "Icmp", "destination_port_range": "*"},
	] {
		levels(azure(changes)) == []
	}
}

test_a_range_needs_all_its_ports_allowed if {
	levels(azure({"destination_port_range": "80-443"})) == ["block"]
	rule := fixtures.created("azurerm_network_security_rule", object.union(ssh, {"destination_port_range": "22-23"}))
	levels(fixtures.configured(rule, {"allowed_ports": [23, 22]})) == []
}

test_any_hidden_deciding_value_needs_review if {
	every name in ["direction", "access", "protocol", "source_address_prefix", "destination_port_range"] {
		levels(azure({name: fixtures.secret})) == ["review"]
		rule := fixtures.pending("azurerm_network_security_rule", object.remove(ssh, [name]), {name: true})
		levels(fixtures.plan(rule)) == ["review"]
	}
}

test_a_hidden_value_that_decides_nothing_changes_nothing if {
	levels(azure({"name": fixtures.secret, "source_address_prefixes": [fixtures.secret]})) == ["block"]
	levels(azure({"source_address_prefix": fixtures.secret, "access": "Deny"})) == []
}

test_hidden_inline_rules_need_review if {
	group := "azurerm_network_security_group"
	levels(created(group, {"security_rule": fixtures.secret})) == ["review"]
	levels(created(group, {"security_rule": [fixtures.secret]})) == ["review"]
	levels(fixtures.plan(fixtures.pending(group, {}, {"security_rule": true}))) == ["review"]
	levels(created(group, {"security_rule": []})) == []
}

test_an_untouched_rule_earns_advice if {
	levels(fixtures.plan(fixtures.untouched("azurerm_network_security_rule", ssh))) == ["advise"]
}

test_azapi_bodies_are_read_as_objects_and_as_json if {
	properties := {
		"direction": "Inbound", "access": "Allow", "protocol": "*",
		"sourceAddressPrefix": "*", "destinationPortRange": "*",
	}
	body := {"properties": {"securityRules": [{"name": "all", "properties": properties}]}}
	every form in [body, json.marshal(body)] {
		group := {"type": "Microsoft.Network/networkSecurityGroups@2024-05-01", "body": form}
		messages(created("azapi_resource", group)) == {`The rule "all" opens all ports to everyone.`}
	}
	rule := {
		"type": "Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01",
		"body": {"properties": properties},
	}
	levels(created("azapi_resource", rule)) == ["block"]
}

test_aws_rules_in_all_three_forms if {
	rule := {"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}
	levels(created("aws_security_group", {"ingress": [rule]})) == ["block"]
	levels(created("aws_security_group", {"ingress": [], "egress": [rule]})) == []
	levels(created("aws_security_group_rule", object.union(rule, {"type": "ingress"}))) == ["block"]
	levels(created("aws_security_group_rule", object.union(rule, {"type": "egress"}))) == []
	https := {"ip_protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_ipv6": "::/0"}
	levels(created("aws_vpc_security_group_ingress_rule", https)) == []
	everything := object.union(https, {"ip_protocol": "-1"})
	messages(created("aws_vpc_security_group_ingress_rule", everything)) == {"A rule opens all ports to everyone."}
	concealed := object.union(https, {"to_port": fixtures.secret})
	levels(created("aws_vpc_security_group_ingress_rule", concealed)) == ["review"]
}

test_google_firewalls_are_inbound_by_default if {
	firewall := {"name": "f", "source_ranges": ["0.0.0.0/0"], "allow": [{"protocol": "tcp", "ports": []}]}
	levels(fixtures.plan(fixtures.pending("google_compute_firewall", firewall, {"direction": true}))) == ["block"]
	levels(created("google_compute_firewall", object.union(firewall, {"source_ranges": null}))) == ["block"]
	every changes in [{"direction": "EGRESS"}, {"disabled": true}, {"source_ranges": [], "source_tags": ["web"]}] {
		levels(created("google_compute_firewall", object.union(firewall, changes))) == []
	}
}

test_a_database_open_to_every_address_is_blocked if {
	rule := {"name": "all", "start_ip_address": "0.0.0.0", "end_ip_address": "255.255.255.255"}
	levels(created("azurerm_mssql_firewall_rule", rule)) == ["block"]
	levels(created("azurerm_mssql_firewall_rule", object.union(rule, {"end_ip_address": "0.0.0.0"}))) == []
}

test_marked_values_are_judged_and_not_quoted if {
	marked := {name: messages(fixtures.plan(fixtures.marked("azurerm_network_security_rule", ssh, {name: true}))) |
		some name in ["name", "source_address_prefix", "destination_port_range"]
	}
	marked == {
		"name": {"A rule opens port 22 to everyone."},
		"source_address_prefix": {`The rule "ssh" opens port 22 to everyone.`},
		"destination_port_range": {`The rule "ssh" opens ports that are not allowed to everyone.`},
	}
	group := fixtures.marked("azurerm_network_security_group", {"security_rule": [ssh]}, {"security_rule": true})
	messages(fixtures.plan(group)) == {"A rule opens ports that are not allowed to everyone."}
}

test_rules_that_the_code_does_not_set_need_no_review_in_an_operation if {
	every type, name in {
		"azurerm_network_security_group": "security_rule",
		"aws_security_group": "ingress",
		"aws_network_acl": "ingress",
	} {
		group := fixtures.pending(type, {}, {name: true})
		levels(fixtures.operated(group, {}, [])) == []
		levels(fixtures.operated(group, {}, ["timeouts"])) == []
		levels(fixtures.operated(group, {}, [name])) == ["review"]
		levels(fixtures.operated(group, {name: {"references": ["var.rules"]}}, [])) == ["review"]
		levels(fixtures.coded(group, {})) == ["review"]
	}
}

test_dynamic_blocks_are_found_by_address_without_keys if {
	group := object.union(
		fixtures.pending("azurerm_network_security_group", {}, {"security_rule": true}),
		{"address": `module.net["a.b"].azurerm_network_security_group.main[0]`},
	)
	module := {"resources": [{"address": "azurerm_network_security_group.main"}]}
	document := {"resource_changes": [group], "configuration": {"root_module": {"module_calls": {"net": {"module": module}}}}}
	dynamic := {"module.net.azurerm_network_security_group.main": ["security_rule"]}
	levels(object.union(document, {"plangate": {"dynamic_blocks": {}}})) == []
	levels(object.union(document, {"plangate": {"dynamic_blocks": dynamic}})) == ["review"]
}

test_an_inner_block_that_the_code_does_not_set_needs_no_review if {
	unknown := {"settings": [{"ip_configuration": true}]}
	database := fixtures.pending("google_sql_database_instance", {"settings": [{}]}, unknown)
	settings := {"settings": [{"tier": {"constant_value": "small"}}]}
	levels(fixtures.operated(database, settings, [])) == []
	levels(fixtures.operated(database, settings, ["settings.ip_configuration"])) == ["review"]
	levels(fixtures.operated(database, {}, ["settings"])) == ["review"]
	levels(fixtures.coded(database, settings)) == ["review"]
}

test_a_range_wider_than_a_slash_8_is_everyone if {
	found := {last: levels(created("azurerm_redis_firewall_rule", {"start_ip": "10.0.0.0", "end_ip": last})) |
		some last in ["10.255.255.255", "127.255.255.255", "not an address"]
	}
	found == {"10.255.255.255": [], "127.255.255.255": ["block"], "not an address": []}
}
