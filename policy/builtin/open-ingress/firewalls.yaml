# Every way to admit traffic by its source, from the schemas of azurerm 4.74.0, aws 6.46.0 and google 7.33.0, and the
# Azure type definitions in azapi 2.12.0. A type with a slash is an Azure type, as azapi writes it.
#
# A path has at most two stars, each for every member of a list or map. All but those under `rules` start at the rule.
# A pattern is a regular expression for the whole value, in any case.
#
#   rules            For each type, the path to its rules.
#   names            Where a rule's name may be.
#   when, unless     Paths with patterns. A rule counts if it fits every `when` and no `unless`.
#   sources          Addresses, prefixes and tags. source_range has a first and a last address instead.
#   groups           Ids of the address groups at the end of this file.
#   open_without     The rule admits everyone if none of these is set.
#   not_everyone     Sources that mean something else here.
#   protocols        A rule for ICMP alone opens no port.
#   ports            port_range has a first and a last port instead, and opens lists fixed ones. None means all.
#   stateless        The ephemeral ports are allowed.
#   least_certainty  2 reports only what is sure.
entries:
  # Azure: security groups
  - rules:
      azurerm_network_security_group: security_rule/*
      azurerm_network_security_rule: .
    names: [name]
    when: {direction: inbound, access: allow}
    sources: [source_address_prefix, source_address_prefixes]
    protocols: [protocol]
    ports: [destination_port_range, destination_port_ranges]
  - rules:
      microsoft.network/networksecuritygroups: body/properties/securityRules/*/properties
      microsoft.network/networksecuritygroups/securityrules: body/properties
      microsoft.azurestackhci/networksecuritygroups/securityrules: body/properties
      microsoft.servicefabric/managedclusters: body/properties/networkSecurityRules/*
      microsoft.servicefabric/managedclusters/nodetypes: body/properties/networkSecurityRules/*
    names: [name, ../name, ../../name]
    when: {direction: inbound, access: allow}
    sources: [sourceAddressPrefix, sourceAddressPrefixes]
    protocols: [protocol]
    ports: [destinationPortRange, destinationPortRanges]
  - rules: {microsoft.network/networkvirtualappliances/inboundsecurityrules: body/properties/rules/*}
    names: [name]
    sources: [sourceAddressPrefix]
    ports: [destinationPortRange, destinationPortRanges]
  - rules: {microsoft.security/locations/jitnetworkaccesspolicies/initiate: body/virtualMachines/*/ports/*}
    sources: [allowedSourceAddressPrefix]
    ports: [number]
  - rules: {microsoft.networkcloud/accessbridges: body/properties/securityRules/*}
    when: {direction: inbound}
    sources: [ipv4Addresses, ipv6Addresses]
    ports: [port]
  - rules:
      oracle.database/cloudvmclusters: body/properties/nsgCidrs/*
      oracle.database/exadbvmclusters: body/properties/nsgCidrs/*
    sources: [source]
    port_range: [destinationPortRange/min, destinationPortRange/max]

  # Azure: network managers and perimeters
  - rules: {azurerm_network_manager_admin_rule: .}
    names: [name]
    when: {direction: inbound, action: allow|alwaysallow}
    sources: [source/*/address_prefix]
    open_without: [source/*/address_prefix]
    protocols: [protocol]
    ports: [destination_port_ranges]
  - rules: {microsoft.network/networkmanagers/securityadminconfigurations/rulecollections/rules: body/properties}
    names: [../../name]
    when: {direction: inbound, access: allow|alwaysallow}
    sources: [sources/*/addressPrefix]
    open_without: [sources/*/addressPrefix]
    protocols: [protocol]
    ports: [destinationPortRanges]
  - rules: {microsoft.network/networkmanagers/securityuserconfigurations/rulecollections/rules: body/properties}
    names: [../../name]
    when: {direction: inbound}
    sources: [sources/*/addressPrefix]
    open_without: [sources/*/addressPrefix]
    protocols: [protocol]
    ports: [destinationPortRanges]
  - rules: {azurerm_network_security_perimeter_access_rule: .}
    names: [name]
    when: {direction: inbound}
    sources: [address_prefixes, service_tags]
  - rules: {microsoft.network/networksecurityperimeters/profiles/accessrules: body/properties}
    names: [../../name]
    when: {direction: inbound}
    sources: [addressPrefixes, serviceTags]

  # Azure: firewalls. A network rule has no direction, and is inbound if it names a private destination.
  - rules:
      azurerm_firewall_nat_rule_collection: rule/*
      azurerm_firewall_policy_rule_collection_group: nat_rule_collection/*/rule/*
    names: [name]
    sources: [source_addresses]
    groups: [source_ip_groups]
    ports: [destination_ports]
  - rules:
      azurerm_firewall_network_rule_collection: rule/*
      azurerm_firewall_policy_rule_collection_group: network_rule_collection/*/rule/*
    names: [name]
    when:
      ../../action: allow
      destination_addresses: &private (10|192\.168|172\.(1[6-9]|2\d|3[01]))\..*|\$HOME_NET
    sources: [source_addresses]
    groups: [source_ip_groups]
    protocols: [protocols]
    ports: [destination_ports]
  - rules:
      microsoft.network/azurefirewalls: body/properties/natRuleCollections/*/properties/rules/*
      microsoft.network/firewallpolicies/rulecollectiongroups: body/properties/ruleCollections/*/rules/*
      microsoft.network/firewallpolicies/rulecollectiongroups/rulecollectiongroupdrafts:
        body/properties/ruleCollections/*/rules/*
    names: [name]
    when: {../../action/type: dnat}
    sources: [sourceAddresses]
    groups: [sourceIpGroups]
    ports: [destinationPorts]
  - rules:
      microsoft.network/azurefirewalls: body/properties/networkRuleCollections/*/properties/rules/*
      microsoft.network/firewallpolicies/rulecollectiongroups: body/properties/ruleCollections/*/rules/*
      microsoft.network/firewallpolicies/rulecollectiongroups/rulecollectiongroupdrafts:
        body/properties/ruleCollections/*/rules/*
    names: [name]
    when: {../../action/type: allow, destinationAddresses: *private}
    unless: {ruleType: ApplicationRule}
    sources: [sourceAddresses]
    groups: [sourceIpGroups]
    protocols: [protocols, ipProtocols]
    ports: [destinationPorts]
  - rules: {microsoft.network/firewallpolicies/rulegroups: body/properties/rules/*/ruleCondition}
    names: [name]
    when: {../action/type: dnat}
    sources: [sourceAddresses]
    groups: [sourceIpGroups]
    ports: [destinationPorts]
  - rules: {microsoft.network/firewallpolicies/rulegroups: body/properties/rules/*/ruleConditions/*}
    names: [name]
    when: {../../action/type: allow, ruleConditionType: NetworkRuleCondition, destinationAddresses: *private}
    sources: [sourceAddresses]
    groups: [sourceIpGroups]
    protocols: [ipProtocols]
    ports: [destinationPorts]
  - rules: {azurerm_palo_alto_local_rulestack_rule: .}
    names: [name]
    when: {action: allow, destination/0/cidrs: *private}
    unless: {enabled: "false", negate_source: "true", negate_destination: "true"}
    sources: [source/0/cidrs]
    ports: [protocol, protocol_ports]
  - rules:
      paloaltonetworks.cloudngfw/localrulestacks/localrules: body/properties
      paloaltonetworks.cloudngfw/globalrulestacks/prerules: body/properties
      paloaltonetworks.cloudngfw/globalrulestacks/postrules: body/properties
    names: [ruleName]
    when: {destination/cidrs: *private}
    unless: {actionType: deny.*, ruleState: disabled, negateSource: "true", negateDestination: "true"}
    sources: [source/cidrs]
    ports: [protocol, protocolPortList]

  # Azure: machines that open their own ports
  - rules: {azurerm_batch_pool: network_configuration/0/endpoint_configuration/*}
    names: [name]
    open_without: [network_security_group_rules/*/access]
    ports: [backend_port]
  - rules: {azurerm_batch_pool: network_configuration/0/endpoint_configuration/*/network_security_group_rules/*}
    names: [../../name]
    when: {access: allow}
    sources: [source_address_prefix]
    ports: [../../backend_port]
  - rules:
      microsoft.batch/batchaccounts/pools: body/properties/networkConfiguration/endpointConfiguration/inboundNatPools/*
    names: [name]
    open_without: [networkSecurityGroupRules/*/access]
    ports: [backendPort]
  - rules:
      microsoft.batch/batchaccounts/pools:
        body/properties/networkConfiguration/endpointConfiguration/inboundNatPools/*/networkSecurityGroupRules/*
    names: [../../name]
    when: {access: allow}
    sources: [sourceAddressPrefix]
    ports: [../../backendPort]
  - rules: {azurerm_container_group: container/*/ports/*}
    when: {../../../../ip_address_type: public}
    unless: {../../../../exposed_port/*/port: \d+}
    open_without: []
    ports: [port]
  - rules: {azurerm_container_group: exposed_port/*}
    when: {../../ip_address_type: public}
    open_without: []
    ports: [port]
    least_certainty: 2
  - rules: {microsoft.containerinstance/containergroups: body/properties/ipAddress/ports/*}
    when: {../../type: public}
    open_without: []
    ports: [port]
  - rules: {azurerm_container_app: ingress/*}
    when: {external_enabled: "true", transport: tcp}
    unless: {ip_security_restriction/*/action: allow}
    open_without: []
    ports: [exposed_port, target_port]
  - rules: {azurerm_container_app: ingress/*/ip_security_restriction/*}
    names: [name]
    when: {../../external_enabled: "true", ../../transport: tcp, action: allow}
    sources: [ip_address_range]
    ports: [../../exposed_port, ../../target_port]
  - rules: {microsoft.app/containerapps: body/properties/configuration/ingress}
    when: {external: "true", transport: tcp}
    unless: {ipSecurityRestrictions/*/action: allow}
    open_without: []
    ports: [exposedPort, targetPort]
  - rules: {microsoft.app/containerapps: body/properties/configuration/ingress/ipSecurityRestrictions/*}
    names: [name]
    when: {../../external: "true", ../../transport: tcp, action: allow}
    sources: [ipAddressRange]
    ports: [../../exposedPort, ../../targetPort]
  - rules: {microsoft.app/containerapps: body/properties/configuration/ingress/additionalPortMappings/*}
    when: {external: "true"}
    unless: {../../ipSecurityRestrictions/*/action: allow}
    open_without: []
    ports: [exposedPort, targetPort]
  - rules:
      azurerm_kubernetes_cluster: default_node_pool/0/node_network_profile/0/allowed_host_ports/*
      azurerm_kubernetes_cluster_node_pool: node_network_profile/0/allowed_host_ports/*
    when: {../../../../node_public_ip_enabled: "true"}
    open_without: []
    port_range: [port_start, port_end]
  - rules:
      microsoft.containerservice/managedclusters: body/properties/agentPoolProfiles/*/networkProfile/allowedHostPorts/*
      microsoft.containerservice/managedclusters/agentpools: body/properties/networkProfile/allowedHostPorts/*
    when: {../../../enableNodePublicIP: "true"}
    open_without: []
    port_range: [portStart, portEnd]
  - rules:
      azurerm_dev_test_linux_virtual_machine: inbound_nat_rule/*
      azurerm_dev_test_windows_virtual_machine: inbound_nat_rule/*
      azurerm_dev_test_virtual_network: subnet/*/shared_public_ip_address/0/allowed_ports/*
      azurerm_service_fabric_managed_cluster: lb_rule/*
    open_without: []
    ports: [backend_port]
  - rules:
      microsoft.devtestlab/labs/virtualmachines:
        body/properties/networkInterface/sharedPublicIpAddressConfiguration/inboundNatRules/*
      microsoft.devtestlab/labs/virtualnetworks:
        body/properties/subnetOverrides/*/sharedPublicIpAddressConfiguration/allowedPorts/*
    open_without: []
    ports: [backendPort]
  - rules: {azurerm_machine_learning_compute_cluster: .}
    when: {ssh_public_access_enabled: "true"}
    unless: {node_public_ip_enabled: "false"}
    open_without: []
    opens: [22]
  - rules: {azurerm_machine_learning_compute_instance: ssh/*}
    when: {public_key: .+}
    unless: {../../node_public_ip_enabled: "false"}
    open_without: []
    opens: [22]
  - rules: {microsoft.machinelearningservices/workspaces/computes: body/properties/properties}
    when: {remoteLoginPortPublicAccess: enabled}
    unless: {enableNodePublicIp: "false"}
    open_without: []
    opens: [22]
  - rules: {microsoft.machinelearningservices/workspaces/computes: body/properties/properties}
    when: {sshSettings/sshPublicAccess: enabled}
    unless: {enableNodePublicIp: "false"}
    open_without: []
    opens: [22]
  - rules: {microsoft.hybridcontainerservice/provisionedclusterinstances: body/properties/clusterVMAccessProfile}
    sources: [authorizedIPRanges]
    opens: [22]
  - rules: {microsoft.labservices/labs: body/properties/connectionProfile}
    when: {clientSshAccess: public}
    open_without: []
    opens: [22]
  - rules: {microsoft.labservices/labs: body/properties/connectionProfile}
    when: {clientRdpAccess: public}
    open_without: []
    opens: [3389]
  - rules: {microsoft.servicefabric/managedclusters: body/properties}
    when: {allowRdpAccess: "true"}
    open_without: []
    opens: [3389]

  # Azure: databases and messaging. The types for MariaDB, MySQL and SQL without "flexible" or "mssql" are of azurerm 3.
  - rules:
      azurerm_cosmosdb_postgresql_firewall_rule: .
      azurerm_mariadb_firewall_rule: .
      azurerm_mongo_cluster_firewall_rule: .
      azurerm_mssql_firewall_rule: .
      azurerm_mysql_firewall_rule: .
      azurerm_mysql_flexible_server_firewall_rule: .
      azurerm_postgresql_firewall_rule: .
      azurerm_postgresql_flexible_server_firewall_rule: .
      azurerm_sql_firewall_rule: .
      azurerm_synapse_firewall_rule: .
    names: [name]
    source_range: [start_ip_address, end_ip_address]
  - {rules: {azurerm_redis_firewall_rule: .}, names: [name], source_range: [start_ip, end_ip]}
  - rules: {azurerm_analysis_services_server: ipv4_firewall_rule/*}
    names: [name]
    source_range: [range_start, range_end]
  - rules:
      microsoft.databasefleetmanager/fleets/fleetspaces/firewallrules: body/properties
      microsoft.datalakeanalytics/accounts: body/properties/firewallRules/*/properties
      microsoft.datalakeanalytics/accounts/firewallrules: body/properties
      microsoft.datalakestore/accounts: body/properties/firewallRules/*/properties
      microsoft.datalakestore/accounts/firewallrules: body/properties
      microsoft.dbformariadb/servers/firewallrules: body/properties
      microsoft.dbformysql/flexibleservers/firewallrules: body/properties
      microsoft.dbformysql/servers/firewallrules: body/properties
      microsoft.dbforpostgresql/flexibleservers/firewallrules: body/properties
      microsoft.dbforpostgresql/servergroupsv2/firewallrules: body/properties
      microsoft.dbforpostgresql/servers/firewallrules: body/properties
      microsoft.documentdb/mongoclusters/firewallrules: body/properties
      microsoft.horizondb/clusters/pools/firewallrules: body/properties
      microsoft.sql/servers/firewallrules: body/properties
      microsoft.synapse/workspaces/firewallrules: body/properties
      microsoft.synapse/workspaces/replaceallipfirewallrules: body/ipFirewallRules/*
    names: [../name, ../../name]
    source_range: [startIpAddress, endIpAddress]
  - rules: {microsoft.sql/servers/ipv6firewallrules: body/properties}
    names: [../../name]
    source_range: [startIPv6Address, endIPv6Address]
  - {rules: {microsoft.cache/redis/firewallrules: body/properties}, names: [../../name], source_range: [startIP, endIP]}
  - rules: {microsoft.analysisservices/servers: body/properties/ipV4FirewallSettings/firewallRules/*}
    names: [firewallRuleName]
    source_range: [rangeStart, rangeEnd]
  - rules:
      azurerm_cosmosdb_account: ip_range_filter
      microsoft.documentdb/databaseaccounts: body/properties/ipRules/*/ipAddressOrRange
    sources: [.]
    not_everyone: [0.0.0.0]
  - {rules: {microsoft.documentdb/databaseaccounts: body/properties}, sources: [ipRangeFilter], not_everyone: [0.0.0.0]}
  - rules:
      azurerm_oracle_autonomous_database: allowed_ips
      azurerm_oracle_autonomous_database_clone_from_backup: allowed_ip_addresses
      azurerm_oracle_autonomous_database_clone_from_database: allowed_ip_addresses
      oracle.database/autonomousdatabases: body/properties/whitelistedIps
      microsoft.servicelinker/linkers: body/properties/publicNetworkSolution/firewallRules/ipRanges
      microsoft.servicelinker/locations/connectors: body/properties/publicNetworkSolution/firewallRules/ipRanges
    sources: [.]
  # These services admit everyone until they are given a list, so a list that is not yet known is no worse than none.
  - rules:
      azurerm_eventhub_namespace: network_rulesets/0/ip_rule/*/ip_mask
      azurerm_servicebus_namespace: network_rule_set/0/ip_rules
      microsoft.eventhub/namespaces/networkrulesets: body/properties/ipRules/*/ipMask
      microsoft.relay/namespaces/networkrulesets: body/properties/ipRules/*/ipMask
      microsoft.servicebus/namespaces/networkrulesets: body/properties/ipRules/*/ipMask
      microsoft.eventhub/namespaces/ipfilterrules: body/properties/ipMask
      microsoft.servicebus/namespaces/ipfilterrules: body/properties/ipMask
    unless: {../action: reject}
    sources: [.]
    opens: [443, 5671]
    least_certainty: 2
  - rules:
      azurerm_eventgrid_namespace: inbound_ip_rule/*/ip_mask
      azurerm_iotcentral_application_network_rule_set: ip_rule/*/ip_mask
      azurerm_iothub: network_rule_set/*/ip_rule/*/ip_mask
      azurerm_iothub_dps: ip_filter_rule/*/ip_mask
      microsoft.devices/iothubs: body/properties/networkRuleSets/ipRules/*/ipMask
      microsoft.devices/provisioningservices: body/properties/ipFilterRules/*/ipMask
      microsoft.eventgrid/namespaces: body/properties/inboundIpRules/*/ipMask
      microsoft.iotcentral/iotapps: body/properties/networkRuleSets/ipRules/*/ipMask
    unless: {../action: reject}
    sources: [.]
    opens: [443, 8883]
    least_certainty: 2
  - rules: {microsoft.devices/iothubs: body/properties/ipFilterRules/*}
    when: {action: accept}
    sources: [ipMask]
    opens: [443, 8883]
    least_certainty: 2

  # AWS
  - rules:
      aws_default_security_group: ingress/*
      aws_security_group: ingress/*
      aws_security_group_rule: .
    names: [description]
    unless: {type: egress}
    sources: [cidr_blocks, ipv6_cidr_blocks]
    groups: [prefix_list_ids]
    protocols: [protocol]
    port_range: [from_port, to_port]
  - rules: {aws_vpc_security_group_ingress_rule: .}
    names: [description]
    sources: [cidr_ipv4, cidr_ipv6]
    groups: [prefix_list_id]
    protocols: [ip_protocol]
    port_range: [from_port, to_port]
  - &acl
    rules: {aws_network_acl: ingress/*}
    when: {action: allow}
    sources: [cidr_block, ipv6_cidr_block]
    protocols: [protocol]
    port_range: [from_port, to_port]
    stateless: true
  # AWS makes the default ACL with a rule that allows all traffic, so stating that rule opens nothing.
  - {<<: *acl, rules: {aws_default_network_acl: ingress/*}, unless: {protocol: -1|all}}
  - {<<: *acl, rules: {aws_network_acl_rule: .}, when: {rule_action: allow}, unless: {egress: "true"}}
  - &managed_acl
    <<: *acl
    rules:
      aws_fms_policy:
        security_service_policy_data/0/policy_option/0/network_acl_common_policy/0/network_acl_entry_set/0/first_entry/*
    when: {rule_action: allow}
    unless: {egress: "true"}
    port_range: [port_range/0/from, port_range/0/to]
  - <<: *managed_acl
    rules:
      aws_fms_policy:
        security_service_policy_data/0/policy_option/0/network_acl_common_policy/0/network_acl_entry_set/0/last_entry/*
  - rules: {aws_networkfirewall_rule_group: rule_group/0/rules_source/0/stateful_rule/*/header/0}
    when: {../../action: pass, destination: *private}
    sources: [source]
    protocols: [protocol]
    ports: [destination_port]
  - rules:
      aws_networkfirewall_rule_group:
        rule_group/0/rules_source/0/stateless_rules_and_custom_actions/0/stateless_rule/*/rule_definition/0/match_attributes/0
    when: {../../actions: "aws:pass", destination/*/address_definition: *private}
    unless: {destination_port/*/from_port: .+}
    sources: [source/*/address_definition]
    open_without: [source/*/address_definition]
    protocols: [protocols]
  - rules:
      aws_networkfirewall_rule_group:
        rule_group/0/rules_source/0/stateless_rules_and_custom_actions/0/stateless_rule/*/rule_definition/0/match_attributes/0/destination_port/*
    when: {../../../../actions: "aws:pass", ../../destination/*/address_definition: *private}
    sources: [../../source/*/address_definition]
    open_without: [../../source/*/address_definition]
    port_range: [from_port, to_port]
    stateless: true
  - rules: {aws_lightsail_instance_public_ports: port_info/*}
    sources: [cidrs, ipv6_cidrs]
    open_without: [cidrs, ipv6_cidrs, cidr_list_aliases]
    protocols: [protocol]
    port_range: [from_port, to_port]
  - {rules: {aws_lightsail_database: .}, when: {publicly_accessible: "true"}, open_without: []}
  - {rules: {aws_gamelift_fleet: ec2_inbound_permission/*}, sources: [ip_range], port_range: [from_port, to_port]}
  - {rules: {aws_medialive_input_security_group: whitelist_rules/*}, sources: [cidr]}
  - {rules: {aws_workspaces_ip_group: rules/*}, names: [description], sources: [source], opens: [443, 4172]}

  # Google
  - rules: {google_compute_firewall: allow/*}
    names: [../../name]
    unless: {../../direction: egress, ../../disabled: "true"}
    sources: [../../source_ranges]
    open_without: [../../source_ranges, ../../source_tags, ../../source_service_accounts]
    protocols: [protocol]
    ports: [ports]
  - rules:
      google_compute_firewall_policy_rule: match/0/layer4_configs/*
      google_compute_firewall_policy_with_rules: rule/*/match/0/layer4_config/*
      google_compute_network_firewall_policy_rule: match/0/layer4_configs/*
      google_compute_network_firewall_policy_with_rules: rule/*/match/0/layer4_config/*
      google_compute_region_network_firewall_policy_rule: match/0/layer4_configs/*
      google_compute_region_network_firewall_policy_with_rules: rule/*/match/0/layer4_config/*
    names: [../../../../rule_name]
    when: {../../../../action: allow|apply_security_profile_group}
    unless:
      ../../../../direction: egress
      ../../../../disabled: "true"
      ../../src_network_context: non_internet|intra_vpc|vpc_networks
    sources: [../../src_ip_ranges]
    groups: [../../src_address_groups]
    protocols: [ip_protocol]
    ports: [ports]
  # Only google-beta has the ports, which make this a firewall rule.
  - rules: {google_compute_organization_security_policy_rule: match/0/config/0/layer4_config/*}
    when: {../../../../../../action: allow}
    unless: {../../../../../../direction: egress}
    sources: [../../src_ip_ranges]
    protocols: [ip_protocol]
    ports: [ports]
  # An external proxy ends connections itself, so the network's firewall never sees a client's address.
  - rules: {google_compute_global_forwarding_rule: .}
    names: [name]
    when: {load_balancing_scheme: external|external_managed}
    open_without: []
    ports: [port_range]
  - rules: {google_compute_forwarding_rule: .}
    names: [name]
    when: {load_balancing_scheme: external_managed}
    open_without: []
    ports: [port_range]
  - rules: {google_vmwareengine_external_access_rule: .}
    names: [name]
    when: {action: allow}
    sources: [source_ip_ranges/*/ip_address_range]
    protocols: [ip_protocol]
    ports: [destination_ports]
  - rules:
      google_alloydb_instance: network_config/0/authorized_external_networks/*/cidr_range
      google_database_migration_service_connection_profile: cloudsql/0/settings/0/ip_config/0/authorized_networks/*/value
      google_sql_database_instance: settings/0/ip_configuration/0/authorized_networks/*/value
    names: [../name]
    sources: [.]

  # Lists in front of web endpoints, in any cloud. They matter once 443 is not an allowed port.
  - rules:
      azurerm_ai_services: network_acls/0/ip_rules
      azurerm_batch_account: network_profile/0/account_access/0/ip_rule/*/ip_range
      azurerm_cognitive_account: network_acls/0/ip_rules
      azurerm_container_app: ingress/0/ip_security_restriction/*/ip_address_range
      azurerm_container_registry: network_rule_set/0/ip_rule/*/ip_range
      azurerm_eventgrid_domain: inbound_ip_rule/*/ip_mask
      azurerm_eventgrid_partner_namespace: inbound_ip_rule/*/ip_mask
      azurerm_eventgrid_topic: inbound_ip_rule/*/ip_mask
      azurerm_key_vault: network_acls/0/ip_rules
      azurerm_kubernetes_cluster: api_server_access_profile/0/authorized_ip_ranges
      azurerm_kusto_cluster: allowed_ip_ranges
      azurerm_logic_app_workflow: access_control/0/trigger/0/allowed_caller_ip_address_range
      azurerm_search_service: allowed_ips
      azurerm_storage_account: network_rules/0/ip_rules
      azurerm_storage_account_network_rules: ip_rules
      microsoft.app/containerapps: body/properties/configuration/ingress/ipSecurityRestrictions/*/ipAddressRange
      microsoft.batch/batchaccounts: body/properties/networkProfile/accountAccess/ipRules/*/value
      microsoft.cognitiveservices/accounts: body/properties/networkAcls/ipRules/*/value
      microsoft.containerregistry/registries: body/properties/networkRuleSet/ipRules/*/value
      microsoft.containerservice/managedclusters: body/properties/apiServerAccessProfile/authorizedIPRanges
      microsoft.durabletask/schedulers: body/properties/ipAllowlist
      microsoft.eventgrid/domains: body/properties/inboundIpRules/*/ipMask
      microsoft.eventgrid/partnernamespaces: body/properties/inboundIpRules/*/ipMask
      microsoft.eventgrid/topics: body/properties/inboundIpRules/*/ipMask
      microsoft.keyvault/managedhsms: body/properties/networkAcls/ipRules/*/value
      microsoft.keyvault/vaults: body/properties/networkAcls/ipRules/*/value
      microsoft.kusto/clusters: body/properties/allowedIpRangeList
      microsoft.logic/workflows: body/properties/accessControl/triggers/allowedCallerIpAddresses/*/addressRange
      microsoft.machinelearningservices/workspaces: body/properties/networkAcls/ipRules/*/value
      microsoft.network/bastionhosts: body/properties/networkAcls/ipRules/*/addressPrefix
      microsoft.notificationhubs/namespaces: body/properties/networkAcls/ipRules/*/ipMask
      microsoft.search/searchservices: body/properties/networkRuleSet/ipRules/*/value
      microsoft.servicenetworking/trafficcontrollers/securitypolicies:
        body/properties/ipAccessRulesPolicy/rules/*/sourceAddressPrefixes
      microsoft.signalrservice/signalr: body/properties/networkACLs/ipRules/*/value
      microsoft.signalrservice/webpubsub: body/properties/networkACLs/ipRules/*/value
      microsoft.storage/storageaccounts: body/properties/networkAcls/ipRules/*/value
      microsoft.web/hostingenvironments: body/properties/userWhitelistedIpRanges
      aws_codepipeline_webhook: authentication_configuration/0/allowed_ip_range
      aws_eks_cluster: vpc_config/0/public_access_cidrs
      aws_sagemaker_workforce: source_ip_config/0/cidrs
      aws_workspacesweb_ip_access_settings: ip_rule/*/ip_range
      google_app_engine_firewall_rule: source_range
      google_composer_environment: config/0/web_server_network_access_control/0/allowed_ip_range/*/value
      google_container_cluster: master_authorized_networks_config/0/cidr_blocks/*/cidr_block
      google_storage_bucket: ip_filter/0/public_network_source/0/allowed_ip_cidr_ranges
    unless: {../action: deny, ../endpoint_public_access: "false"}
    sources: [.]
    opens: [443]
  - rules:
      azurerm_app_service: site_config/0/ip_restriction/*
      azurerm_app_service_slot: site_config/0/ip_restriction/*
      azurerm_function_app: site_config/0/ip_restriction/*
      azurerm_function_app_flex_consumption: site_config/0/ip_restriction/*
      azurerm_function_app_slot: site_config/0/ip_restriction/*
      azurerm_linux_function_app: site_config/0/ip_restriction/*
      azurerm_linux_function_app_slot: site_config/0/ip_restriction/*
      azurerm_linux_web_app: site_config/0/ip_restriction/*
      azurerm_linux_web_app_slot: site_config/0/ip_restriction/*
      azurerm_logic_app_standard: site_config/0/ip_restriction/*
      azurerm_windows_function_app: site_config/0/ip_restriction/*
      azurerm_windows_function_app_slot: site_config/0/ip_restriction/*
      azurerm_windows_web_app: site_config/0/ip_restriction/*
      azurerm_windows_web_app_slot: site_config/0/ip_restriction/*
      microsoft.web/sites: body/properties/siteConfig/ipSecurityRestrictions/*
      microsoft.web/sites/config: body/properties/ipSecurityRestrictions/*
      microsoft.web/sites/slots: body/properties/siteConfig/ipSecurityRestrictions/*
      microsoft.web/sites/slots/config: body/properties/ipSecurityRestrictions/*
    names: [name]
    unless: {action: deny}
    sources: [ip_address, service_tag, ipAddress]
    opens: [443]
  - rules:
      azurerm_app_service: site_config/0/scm_ip_restriction/*
      azurerm_app_service_slot: site_config/0/scm_ip_restriction/*
      azurerm_function_app: site_config/0/scm_ip_restriction/*
      azurerm_function_app_flex_consumption: site_config/0/scm_ip_restriction/*
      azurerm_function_app_slot: site_config/0/scm_ip_restriction/*
      azurerm_linux_function_app: site_config/0/scm_ip_restriction/*
      azurerm_linux_function_app_slot: site_config/0/scm_ip_restriction/*
      azurerm_linux_web_app: site_config/0/scm_ip_restriction/*
      azurerm_linux_web_app_slot: site_config/0/scm_ip_restriction/*
      azurerm_logic_app_standard: site_config/0/scm_ip_restriction/*
      azurerm_windows_function_app: site_config/0/scm_ip_restriction/*
      azurerm_windows_function_app_slot: site_config/0/scm_ip_restriction/*
      azurerm_windows_web_app: site_config/0/scm_ip_restriction/*
      azurerm_windows_web_app_slot: site_config/0/scm_ip_restriction/*
      microsoft.web/sites: body/properties/siteConfig/scmIpSecurityRestrictions/*
      microsoft.web/sites/config: body/properties/scmIpSecurityRestrictions/*
      microsoft.web/sites/slots: body/properties/siteConfig/scmIpSecurityRestrictions/*
      microsoft.web/sites/slots/config: body/properties/scmIpSecurityRestrictions/*
    names: [name]
    unless: {action: deny}
    sources: [ip_address, service_tag, ipAddress]
    opens: [443]

# Lists of addresses that rules name by id.
groups:
  azurerm_ip_group: {id: id, sources: [cidrs]}
  azurerm_ip_group_cidr: {id: ip_group_id, sources: [cidr]}
  microsoft.network/ipgroups: {id: id, sources: [body/properties/ipAddresses]}
  aws_ec2_managed_prefix_list: {id: id, sources: [entry/*/cidr]}
  aws_ec2_managed_prefix_list_entry: {id: prefix_list_id, sources: [cidr]}
  google_network_security_address_group: {id: id, sources: [items]}

# What gives away inbound rules in an ARM, CloudFormation or Deployment Manager template.
in_templates: (?i)securityRules|firewallRules|natRuleCollection|securityAdminConfigurations|SecurityGroupIngress|^"AWS::EC2::SecurityGroup"|NetworkAclEntry|compute\.\w+\.firewall|compute-\w+:firewalls
