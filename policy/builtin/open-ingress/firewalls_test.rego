package open_ingress

import data.lib.fixtures

# A plan in which ANY stands for a source.
from(source, r) := fixtures.plan(json.unmarshal(replace(json.marshal(r), "ANY", source)))

# Open to everyone it is blocked, and open to a private network it passes.
guarded(r) if {
	levels(from("0.0.0.0/0", r)) == ["block"]
	levels(from("10.1.0.0/16", r)) == []
}

azapi(type, properties) := fixtures.azapi(type, {"body": {"properties": properties}})

inbound := {"direction": "Inbound", "access": "Allow", "protocol": "Tcp", "destinationPortRanges": ["22"]}

dnat := {"name": "rdp", "source_addresses": ["ANY"], "destination_ports": ["3389"], "protocols": ["TCP"]}

azapi_dnat := {"name": "rdp", "sourceAddresses": ["ANY"], "destinationPorts": ["3389"]}

test_azurerm_rules if {
	batch_rule := {"access": "Allow", "source_address_prefix": "ANY"}
	every type, after in {
		"azurerm_network_manager_admin_rule": {
			"direction": "Inbound", "action": "AlwaysAllow", "protocol": "Any",
			"source": [{"address_prefix": "ANY"}],
		},
		"azurerm_network_security_perimeter_access_rule": {"direction": "Inbound", "address_prefixes": ["ANY"]},
		"azurerm_firewall_nat_rule_collection": {"rule": [dnat]},
		"azurerm_firewall_policy_rule_collection_group": {"nat_rule_collection": [{"rule": [dnat]}]},
		"azurerm_firewall_network_rule_collection": {
			"action": "Allow",
			"rule": [object.union(dnat, {"destination_addresses": ["10.0.0.4"]})],
		},
		"azurerm_palo_alto_local_rulestack_rule": {
			"action": "Allow", "protocol_ports": ["TCP:22"],
			"source": [{"cidrs": ["ANY"]}], "destination": [{"cidrs": ["192.168.0.0/24"]}],
		},
		"azurerm_batch_pool": {"network_configuration": [{"endpoint_configuration": [{
			"backend_port": 22,
			"network_security_group_rules": [batch_rule],
		}]}]},
		"azurerm_container_app": {"ingress": [{
			"external_enabled": true, "transport": "tcp", "target_port": 5432,
			"ip_security_restriction": [{"action": "Allow", "ip_address_range": "ANY"}],
		}]},
		"azurerm_cosmosdb_account": {"ip_range_filter": ["0.0.0.0", "ANY"]},
		"azurerm_servicebus_namespace": {"network_rule_set": [{"ip_rules": ["ANY"]}]},
		"azurerm_iothub_dps": {"ip_filter_rule": [{"action": "Accept", "ip_mask": "ANY"}]},
	} {
		guarded(fixtures.created(type, after))
	}
}

test_azapi_rules if {
	every type, properties in {
		"Microsoft.AzureStackHCI/networkSecurityGroups/securityRules": object.union(inbound, {"sourceAddressPrefixes": ["ANY"]}),
		"Microsoft.Network/networkManagers/securityAdminConfigurations/ruleCollections/rules": object.union(
			inbound,
			{"sources": [{"addressPrefix": "ANY"}]},
		),
		"Microsoft.Network/azureFirewalls": {"natRuleCollections": [{"properties": {
			"action": {"type": "Dnat"},
			"rules": [azapi_dnat],
		}}]},
		"Microsoft.Network/firewallPolicies/ruleCollectionGroups": {"ruleCollections": [{
			"action": {"type": "DNAT"},
			"rules": [azapi_dnat],
		}]},
		"Microsoft.Network/networkVirtualAppliances/inboundSecurityRules": {"rules": [{
			"sourceAddressPrefix": "ANY",
			"destinationPortRange": 22,
		}]},
		"Microsoft.DocumentDB/databaseAccounts": {"ipRules": [{"ipAddressOrRange": "ANY"}]},
	} {
		guarded(azapi(type, properties))
	}
}

test_aws_rules if {
	tcp := {"protocol": "tcp", "from_port": 22, "to_port": 22}
	every type, after in {
		"aws_default_security_group": {"ingress": [object.union(tcp, {"cidr_blocks": ["ANY"]})]},
		"aws_network_acl": {"ingress": [object.union(tcp, {"action": "allow", "cidr_block": "ANY"})]},
		"aws_default_network_acl": {"ingress": [object.union(tcp, {"action": "allow", "cidr_block": "ANY"})]},
		"aws_network_acl_rule": object.union(tcp, {"rule_action": "allow", "egress": false, "cidr_block": "ANY"}),
		"aws_lightsail_instance_public_ports": {"port_info": [object.union(tcp, {"cidrs": ["ANY"]})]},
		"aws_gamelift_fleet": {"ec2_inbound_permission": [object.union(tcp, {"ip_range": "ANY"})]},
		"aws_medialive_input_security_group": {"whitelist_rules": [{"cidr": "ANY"}]},
		"aws_networkfirewall_rule_group": {"rule_group": [{"rules_source": [{"stateful_rule": [{
			"action": "PASS",
			"header": [{"source": "ANY", "destination": "$HOME_NET", "destination_port": "20:25", "protocol": "TCP"}],
		}]}]}]},
	} {
		guarded(fixtures.created(type, after))
	}
}

layer4 := [{"ip_protocol": "tcp", "ports": ["22"]}]

policy_rule := {"action": "allow", "direction": "INGRESS", "match": [{"src_ip_ranges": ["ANY"], "layer4_configs": layer4}]}

test_google_rules if {
	every type, after in {
		"google_compute_firewall_policy_rule": policy_rule,
		"google_compute_region_network_firewall_policy_rule": policy_rule,
		"google_compute_network_firewall_policy_with_rules": {"rule": [{
			"action": "allow",
			"match": [{"src_ip_ranges": ["ANY"], "layer4_config": layer4}],
		}]},
		"google_compute_organization_security_policy_rule": {
			"action": "allow", "direction": "INGRESS",
			"match": [{"config": [{"src_ip_ranges": ["ANY"], "layer4_config": layer4}]}],
		},
		"google_vmwareengine_external_access_rule": {
			"action": "ALLOW", "ip_protocol": "TCP", "destination_ports": ["22"],
			"source_ip_ranges": [{"ip_address_range": "ANY"}],
		},
		"google_sql_database_instance": {"settings": [{"ip_configuration": [{"authorized_networks": [{"value": "ANY"}]}]}]},
		"google_alloydb_instance": {"network_config": [{"authorized_external_networks": [{"cidr_range": "ANY"}]}]},
	} {
		guarded(fixtures.created(type, after))
	}
}

test_a_google_policy_rule_that_admits_nobody_passes if {
	every changes in [{"action": "deny"}, {"action": "goto_next"}, {"direction": "EGRESS"}, {"disabled": true}] {
		levels(from("0.0.0.0/0", fixtures.created("google_compute_firewall_policy_rule", object.union(policy_rule, changes)))) == []
	}
	secret := object.union(policy_rule, {"direction": fixtures.secret})
	levels(from("0.0.0.0/0", fixtures.created("google_compute_firewall_policy_rule", secret))) == ["review"]
}

test_ranges_of_addresses if {
	everyone := {"startIpAddress": "0.0.0.0", "endIpAddress": "255.255.255.255"}
	every r in [
		azapi("Microsoft.DBforPostgreSQL/flexibleServers/firewallRules", everyone),
		azapi("Microsoft.DataLakeStore/accounts", {"firewallRules": [{"properties": everyone}]}),
		azapi("Microsoft.Sql/servers/ipv6FirewallRules", {"startIPv6Address": "::", "endIPv6Address": "ffff::"}),
		fixtures.created("azurerm_analysis_services_server", {"ipv4_firewall_rule": [{
			"range_start": "0.0.0.0",
			"range_end": "255.255.255.255",
		}]}),
	] {
		levels(fixtures.plan(r)) == ["block"]
	}
}

test_ports_that_are_open_unless_a_source_is_given if {
	every type, after in {
		"azurerm_network_manager_admin_rule": {"direction": "Inbound", "action": "Allow", "source": []},
		"azurerm_batch_pool": {"network_configuration": [{"endpoint_configuration": [{"backend_port": 22}]}]},
		"azurerm_container_group": {"ip_address_type": "Public", "container": [{"ports": [{"port": 6379}]}]},
		"azurerm_container_app": {"ingress": [{"external_enabled": true, "transport": "tcp", "target_port": 5432}]},
		"azurerm_dev_test_linux_virtual_machine": {"inbound_nat_rule": [{"backend_port": 22}]},
		"azurerm_machine_learning_compute_cluster": {"ssh_public_access_enabled": true},
		"azurerm_kubernetes_cluster_node_pool": {
			"node_public_ip_enabled": true,
			"node_network_profile": [{"allowed_host_ports": [{"port_start": 22, "port_end": 23}]}],
		},
		"aws_lightsail_database": {"publicly_accessible": true},
		"google_compute_global_forwarding_rule": {"load_balancing_scheme": "EXTERNAL", "port_range": "5432"},
		"google_compute_forwarding_rule": {"load_balancing_scheme": "EXTERNAL_MANAGED", "port_range": "5432"},
	} {
		levels(created(type, after)) == ["block"]
	}
}

test_ordinary_uses_pass if {
	everyone := {"action": "allow", "cidr_block": "0.0.0.0/0"}
	egress := {"source_addresses": ["*"], "destination_addresses": ["*"], "destination_ports": ["123"]}
	every type, after in {
		"azurerm_firewall_network_rule_collection": {"action": "Allow", "rule": [egress]},
		"azurerm_container_app": {"ingress": [{"external_enabled": true, "transport": "auto", "target_port": 8080}]},
		"azurerm_container_group": {"ip_address_type": "Private", "container": [{"ports": [{"port": 6379}]}]},
		"azurerm_machine_learning_compute_cluster": {"ssh_public_access_enabled": false},
		"google_compute_global_forwarding_rule": {"load_balancing_scheme": "EXTERNAL", "port_range": "443-443"},
		"google_compute_forwarding_rule": {"load_balancing_scheme": "INTERNAL_MANAGED", "port_range": "5432"},
		"aws_default_network_acl": {"ingress": [object.union(everyone, {"protocol": "-1", "from_port": 0, "to_port": 0})]},
		"aws_network_acl": {"ingress": [object.union(everyone, {"protocol": "6", "from_port": 1024, "to_port": 65535})]},
	} {
		levels(created(type, after)) == []
	}
}

test_a_messaging_service_without_a_list_needs_no_review if {
	levels(fixtures.plan(fixtures.pending("azurerm_eventhub_namespace", {}, {"network_rulesets": true}))) == []
}

test_a_container_group_opens_only_what_it_exposes if {
	group := {"ip_address_type": "Public", "container": [{"ports": [{"port": 443}, {"port": 6379}]}]}
	levels(created("azurerm_container_group", object.union(group, {"exposed_port": [{"port": 443}]}))) == []
	levels(created("azurerm_container_group", object.union(group, {"exposed_port": [{"port": 6379}]}))) == ["block"]
	levels(fixtures.plan(fixtures.pending("azurerm_container_group", group, {"exposed_port": true}))) == ["block"]
	web := {"ip_address_type": "Public", "container": [{"ports": [{"port": 443}]}]}
	levels(fixtures.plan(fixtures.pending("azurerm_container_group", web, {"exposed_port": true}))) == []
}

test_sources_that_the_provider_computes_are_not_set if {
	type := "aws_lightsail_instance_public_ports"
	port := {"protocol": "tcp", "from_port": 22, "to_port": 22}
	unknown := {"ipv6_cidrs": true, "cidr_list_aliases": true}
	private := fixtures.pending(type, {"port_info": [object.union(port, {"cidrs": ["10.0.0.0/8"]})]}, {"port_info": [unknown]})
	levels(fixtures.coded(private, {"port_info": [{"cidrs": {"constant_value": ["10.0.0.0/8"]}}]})) == []
	bare := fixtures.pending(type, {"port_info": [port]}, {"port_info": [object.union(unknown, {"cidrs": true})]})
	levels(fixtures.coded(bare, {"port_info": [{}]})) == ["block"]
	levels(fixtures.coded(bare, {"port_info": [{"cidrs": {"references": ["var.office"]}}]})) == ["review"]
	levels(fixtures.coded(bare, {})) == ["review"]
}

test_lists_in_front_of_web_endpoints_count_once_443_is_not_allowed if {
	every type, after in {
		"azurerm_kubernetes_cluster": {"api_server_access_profile": [{"authorized_ip_ranges": ["0.0.0.0/0"]}]},
		"azurerm_linux_web_app": {"site_config": [{"ip_restriction": [{"action": "Allow", "ip_address": "0.0.0.0/0"}]}]},
		"aws_eks_cluster": {"vpc_config": [{"public_access_cidrs": ["0.0.0.0/0"]}]},
		"google_app_engine_firewall_rule": {"action": "ALLOW", "source_range": "*"},
	} {
		levels(created(type, after)) == []
		levels(fixtures.configured(fixtures.created(type, after), {"allowed_ports": []})) == ["block"]
	}
}

test_a_source_in_an_address_group if {
	rule := {"ip_protocol": "tcp", "from_port": 22, "to_port": 22, "prefix_list_id": "pl-1"}
	old_rule := fixtures.untouched("aws_vpc_security_group_ingress_rule", rule)
	entry := fixtures.created("aws_ec2_managed_prefix_list_entry", {"prefix_list_id": "pl-1", "cidr": "0.0.0.0/1"})
	levels({"resource_changes": [old_rule, entry]}) == ["block"]
	other := object.union(entry, {"change": {"after": {"prefix_list_id": "pl-2"}}})
	levels({"resource_changes": [old_rule, other]}) == []
	nat := fixtures.pending(
		"azurerm_firewall_nat_rule_collection",
		{"rule": [{"destination_ports": ["22"], "source_ip_groups": [null]}]},
		{"rule": [{"source_ip_groups": [true]}]},
	)
	every cidr, found in {"0.0.0.0/0": ["review"], "10.0.0.0/8": []} {
		levels({"resource_changes": [nat, fixtures.pending("azurerm_ip_group", {"cidrs": [cidr]}, {"id": true})]}) == found
	}
}

group_type := "Microsoft.Network/networkSecurityGroups@2024-05-01"

rule_type := "Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01"

open_rule := object.union(inbound, {"sourceAddressPrefix": "*"})

test_an_action_is_judged_by_where_it_writes if {
	action := {
		"type": group_type, "resource_id": "/subscriptions/1/resourceGroups/a/providers/Microsoft.Network/networkSecurityGroups/b",
		"action": "securityRules/ssh", "method": "PUT", "body": {"properties": open_rule},
	}
	levels(created("azapi_resource_action", action)) == ["block"]
	levels(created("azapi_resource_action", object.union(action, {"type": rule_type, "action": null}))) == ["block"]
	levels(fixtures.plan(fixtures.pending("azapi_resource_action", object.remove(action, ["resource_id"]), {"resource_id": true}))) == ["block"]
	levels(fixtures.plan(fixtures.pending("azapi_resource_action", object.remove(action, ["action"]), {"action": true}))) == ["review"]
	levels(created("azapi_resource_action", object.union(action, {"method": "GET"}))) == []
	levels(created("azapi_resource_action", {
		"type": "Microsoft.Synapse/workspaces@2021-06-01", "action": "replaceAllIpFirewallRules", "method": "POST",
		"body": {"ipFirewallRules": {"all": {"startIpAddress": "0.0.0.0", "endIpAddress": "255.255.255.255"}}},
	})) == ["block"]
}

updated(properties) := created("azapi_update_resource", {"type": rule_type, "body": {"properties": properties}})

test_a_partial_update_keeps_values_that_the_plan_does_not_show if {
	levels(updated(open_rule)) == ["block"]
	levels(updated({"sourceAddressPrefix": "*"})) == ["review"]
	levels(updated({"destinationPortRange": "22"})) == ["review"]
	levels(updated({"sourceAddressPrefix": "10.0.0.0/8"})) == []
	levels(updated({"access": "Deny"})) == []
	levels(updated({"priority": 200})) == []
}

test_the_case_of_a_bodys_names_hides_nothing if {
	levels(updated({upper(name): v | some name, v in open_rule})) == ["block"]
}

test_rules_in_a_sensitive_body_need_review if {
	group := fixtures.created("azapi_resource", {"type": group_type, "body": {}})
	levels(fixtures.coded(group, {"sensitive_body": {"references": ["var.rules"]}})) == ["review"]
	levels(fixtures.coded(group, {})) == []
}

test_a_template_with_inbound_rules_needs_review if {
	type := "azurerm_resource_group_template_deployment"
	levels(created(type, {"template_content": `{"resources": [{"properties": {"securityRules": []}}]}`})) == ["review"]
	levels(created(type, {"template_content": `{"resources": []}`})) == []
	levels(created("aws_cloudformation_stack", {"template_body": "SecurityGroupIngress: []"})) == ["review"]
}
