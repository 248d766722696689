package scopecheck

import (
	"slices"
	"strings"
)

// A resource's arguments can hold many Azure ids. This file says which of them are "location arguments", which decide
// where the resource is created, as opposed to ids of other resources that it merely refers to. The tables follow
// azurerm 4.74. An id that they do not list counts as a location, so a gap in them blocks too much rather than too
// little.

const groupArgument = "resource_group_name"

// knownLocationArguments returns the arguments that are known to decide where an object is, if they are set.
func knownLocationArguments(obj *object, values map[string]any) []string {
	apiType, _, _ := strings.Cut(text(values, "type"), "@")
	switch {
	case obj.resourceType == "azurerm_resource_group",
		obj.resourceType == "azapi_resource" && strings.EqualFold(apiType, "Microsoft.Resources/resourceGroups"):
		return []string{"name"}
	case isAzAPI(obj.provider):
		return []string{"parent_id", "resource_id"}
	}
	return append([]string{groupArgument}, locationArguments[strings.TrimPrefix(obj.resourceType, "azurerm_")]...)
}

// mayBeLocationArgument reports whether an argument may name the object's parent. It is used for objects that set none
// of the known location arguments.
func mayBeLocationArgument(name string) bool {
	if name == "scope" || name == "storage_account_name" || name == "storage_share_url" {
		return true
	}
	return strings.HasSuffix(name, "_id") &&
		!slices.ContainsFunc(referenceSuffixes, func(end string) bool { return strings.HasSuffix("_"+name, "_"+end) })
}

// referenceSuffixes are the endings of argument names that never name a parent.
var referenceSuffixes = []string{
	"application_security_group_id", "client_id", "data_collection_endpoint_id", "data_collection_rule_id",
	"identity_id", "identity_resource_id", "key_vault_certificate_id", "key_vault_key_id", "key_vault_secret_id",
	"network_security_group_id", "object_id", "policy_assignment_id", "policy_definition_id", "principal_id",
	"public_ip_address_id", "public_ip_prefix_id", "remote_virtual_network_id", "remote_vpn_site_id",
	"role_definition_id", "service_plan_id", "subnet_resource_id", "template_spec_version_id", "tenant_id",
	"web_application_firewall_policy_id",
}

// locationArguments holds the arguments that name the parent, by resource type without "azurerm_". It lists only the
// types that also take other ids, which mayBeLocationArgument would mistake for a parent.
var locationArguments = byType(map[string][]string{
	"api_management_id": {"api_management_gateway_host_name_configuration", "api_management_redis_cache"},
	"app_service_id": {
		"app_service_connection", "app_service_slot_virtual_network_swift_connection",
		"app_service_virtual_network_swift_connection", "linux_web_app_slot", "windows_web_app_slot",
	},
	"application_load_balancer_id": {"application_load_balancer_subnet_association"},
	"backend_address_pool_id":      {"lb_backend_address_pool_address"},
	"cdn_frontdoor_profile_id":     {"cdn_frontdoor_custom_domain"},
	"data_factory_id": {
		"data_factory_linked_service_azure_databricks", "data_factory_linked_service_key_vault",
		"data_factory_managed_private_endpoint", "data_factory_trigger_blob_event", "data_factory_trigger_custom_event",
	},
	"dns_forwarding_ruleset_id": {"private_dns_resolver_virtual_network_link"},
	"express_route_gateway_id":  {"express_route_connection"},
	"function_app_id":           {"function_app_connection", "linux_function_app_slot", "windows_function_app_slot"},
	"key_vault_id":              {"key_vault_access_policy", "key_vault_certificate", "key_vault_key", "key_vault_secret"},
	"kubernetes_cluster_id":     {"kubernetes_cluster_node_pool", "kubernetes_cluster_trusted_access_role_binding"},
	"loadbalancer_id":           {"lb_backend_address_pool"},
	"managed_hsm_id":            {"key_vault_managed_hardware_security_module_role_assignment"},
	"managed_instance_id":       {"mssql_managed_instance_transparent_data_encryption"},
	"namespace_id":              {"eventhub"},
	"network_interface_id": {
		"network_interface_application_gateway_backend_address_pool_association",
		"network_interface_backend_address_pool_association", "network_interface_nat_rule_association",
	},
	"parent_id":               {"federated_identity_credential"},
	"private_dns_resolver_id": {"private_dns_resolver_outbound_endpoint"},
	"profile_id":              {"traffic_manager_azure_endpoint", "traffic_manager_nested_endpoint"},
	"scope": {
		"eventgrid_event_subscription", "lighthouse_assignment", "role_assignment", "role_definition",
	},
	"search_service_id": {"search_shared_private_link_service"},
	"server_id": {
		"mssql_database", "mssql_server_transparent_data_encryption", "mssql_virtual_network_rule",
	},
	"storage_account_id":   {"security_center_storage_defender", "storage_account_customer_managed_key"},
	"subnet_id":            {"subnet_nat_gateway_association", "subnet_route_table_association"},
	"synapse_workspace_id": {"synapse_managed_private_endpoint", "synapse_sql_pool"},
	"target_resource_id":   {"monitor_diagnostic_setting"},

	"user_assigned_identity_id": {"federated_identity_credential"},
	"vault_id": {
		"data_protection_backup_instance_blob_storage", "data_protection_backup_instance_disk",
		"data_protection_backup_instance_kubernetes_cluster", "data_protection_backup_instance_postgresql_flexible_server",
	},
	"virtual_machine_id": {
		"maintenance_assignment_virtual_machine", "virtual_machine_automanage_configuration_assignment",
		"virtual_machine_gallery_application_assignment",
	},
})

func byType(byArgument map[string][]string) map[string][]string {
	arguments := map[string][]string{}
	for argument, types := range byArgument {
		for _, typ := range types {
			arguments[typ] = append(arguments[typ], argument)
			slices.Sort(arguments[typ])
		}
	}
	return arguments
}
