package plantest

import "fmt"

const resourceGroupType = "azurerm_resource_group"

// kind is a resource type with the values that set it apart.
type kind struct {
	typ, prefix         string
	values              object
	computed, sensitive []string
}

var kinds = []func(i int) kind{resourceGroup, storageAccount, virtualNetwork, securityGroup, database}

func resourceGroup(int) kind {
	return kind{typ: resourceGroupType, prefix: "rg", values: object{"managed_by": nil}}
}

func storageAccount(int) kind {
	keys := []string{"primary_access_key", "primary_connection_string", "secondary_access_key"}
	return kind{
		typ: "azurerm_storage_account", prefix: "st",
		values: object{
			"account_kind": "StorageV2", "account_replication_type": "LRS", "account_tier": "Standard",
			"allow_nested_items_to_be_public": false, "custom_domain": []any{}, "edge_zone": nil,
			"https_traffic_only_enabled": true, "identity": []any{}, "min_tls_version": "TLS1_2",
			"public_network_access_enabled": false, "shared_access_key_enabled": true,
			"cross_tenant_replication_enabled": false, "customer_managed_key": []any{}, "is_hns_enabled": false,
			"default_to_oauth_authentication": false, "infrastructure_encryption_enabled": false, "sftp_enabled": false,
			"queue_encryption_key_type": "Service", "table_encryption_key_type": "Service", "nfsv3_enabled": false,
			"local_user_enabled": true, "dns_endpoint_type": "Standard", "allowed_copy_scope": nil,
		},
		computed:  append([]string{"access_tier", "primary_blob_endpoint"}, keys...),
		sensitive: keys,
	}
}

func virtualNetwork(i int) kind {
	return kind{
		typ: "azurerm_virtual_network", prefix: "vnet",
		values: object{
			"address_space": []any{fmt.Sprintf("10.%d.%d.0/24", i/256%256, i%256)}, "bgp_community": nil,
			"ddos_protection_plan": []any{}, "edge_zone": nil, "private_endpoint_vnet_policies": "Disabled",
		},
		computed: []string{"guid"},
	}
}

func securityGroup(i int) kind {
	source, port := fmt.Sprintf("10.%d.%d.0/24", i/256%256, i%256), "443"
	if i%50 == 3 {
		source, port = "*", "22"
	}
	return kind{typ: "azurerm_network_security_group", prefix: "nsg", values: object{"security_rule": []any{object{
		"access": "Allow", "description": "", "direction": "Inbound", "name": "in", "priority": 100, "protocol": "Tcp",
		"destination_address_prefix": "*", "destination_address_prefixes": []any{},
		"destination_port_range": port, "destination_port_ranges": []any{},
		"source_address_prefix": source, "source_address_prefixes": []any{},
		"source_port_range": "*", "source_port_ranges": []any{},
	}}}}
}

func database(i int) kind {
	const password = "administrator_password"
	return kind{
		typ: "azurerm_postgresql_flexible_server", prefix: "psql",
		values: object{
			"administrator_login": "dba", password: secret(password, i), "high_availability": []any{},
			"public_network_access_enabled": false, "sku_name": "B_Standard_B1ms", "version": "16", "zone": nil,
			"auto_grow_enabled": false, "create_mode": nil, "customer_managed_key": []any{}, "delegated_subnet_id": nil,
			"geo_redundant_backup_enabled": false, "maintenance_window": []any{}, "source_server_id": nil,
		},
		computed:  []string{"fqdn", "storage_tier"},
		sensitive: []string{password},
	}
}
