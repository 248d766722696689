package required_tags

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

messages(document) := fixtures.messages(results) if results := deny with input as document

complete := {"environment": "prod", "owner": "ops", "project": "x", "IaC Technology": "tofu", "IaC Source": "git"}

created(type, after) := fixtures.plan(fixtures.created(type, after))

pending(type, after, unknown) := fixtures.plan(fixtures.pending(type, after, unknown))

test_complete_tags_pass if levels(created("azurerm_managed_disk", {"tags": complete})) == []

test_missing_and_blank_tags_are_named if {
	tags := object.union(object.remove(complete, ["project"]), {"owner": " "})
	messages(created("azurerm_managed_disk", {"tags": tags})) == {
		`Required tags are missing or empty: "owner", "project".`,
	}
}

test_letter_case_is_ignored if {
	shouted := {upper(name): text | some name, text in complete}
	levels(created("azurerm_managed_disk", {"tags": shouted})) == []
	levels(created("aws_vpc", {"tags": shouted, "tags_all": shouted})) == []
}

test_hyphens_stand_for_spaces if {
	hyphenated := {replace(name, " ", "-"): text | some name, text in complete}
	levels(created("azurerm_dns_zone", {"tags": hyphenated})) == []
	levels(created("azurerm_managed_disk", {"tags": hyphenated})) == []
	levels(created("aws_vpc", {"tags": hyphenated, "tags_all": hyphenated})) == []
	levels(created("azurerm_dns_zone", {"tags": object.union(hyphenated, {"IaC-Source": fixtures.secret})})) == ["review"]
}

test_a_type_that_refuses_spaces_is_advised_hyphens if {
	after := {"tags": object.remove(complete, ["IaC Source"])}
	messages(created("azurerm_private_dns_zone", after)) == {`Required tags are missing or empty: "IaC-Source".`}
	messages(created("azurerm_managed_disk", after)) == {`Required tags are missing or empty: "IaC Source".`}
}

test_aws_default_tags_count if levels(created("aws_vpc", {"tags": null, "tags_all": complete})) == []

test_unknown_tags_all_is_decided_only_without_default_tags if {
	document := pending("aws_vpc", {"tags": null}, {"tags_all": true})
	providers := {"configuration": {"provider_config": {"aws": {"expressions": {}}}}}
	defaults := {"configuration": {"provider_config": {"aws": {"expressions": {"default_tags": [{}]}}}}}
	levels(document) == ["review"]
	levels(object.union(document, providers)) == ["block"]
	levels(object.union(document, defaults)) == ["review"]
}

test_google_labels_stand_for_names_they_cannot_spell if {
	labels := {"environment": "prod", "owner": "ops", "project": "x", "iac_technology": "tofu", "iac-source": "git"}
	levels(created("google_storage_bucket", {"labels": null, "terraform_labels": labels})) == []
	levels(created("google_storage_bucket", {"labels": null})) == ["block"]
	levels(created("google_sql_database_instance", {"settings": [{"user_labels": labels}]})) == []
	levels(created("google_sql_database_instance", {"settings": [{"user_labels": {}}]})) == ["block"]
}

test_azapi_needs_tags_only_where_azure_keeps_them if {
	subnet := "Microsoft.Network/virtualNetworks/subnets@2024-05-01"
	network := "Microsoft.Network/virtualNetworks@2024-05-01"
	levels(created("azapi_resource", {"type": network, "location": "westeurope", "tags": null})) == ["block"]
	levels(created("azapi_resource", {"type": subnet, "location": null, "tags": null})) == []
	levels(pending("azapi_resource", {"type": subnet}, {"location": true, "tags": true})) == []
	levels(pending("azapi_resource", {"type": network}, {"location": true, "tags": true})) == ["review"]
}

test_what_cannot_carry_tags_is_skipped if {
	levels(created("azurerm_subnet", {"name": "app"})) == []
	levels(created("azurerm_api_management_named_value", {"tags": null})) == []
	levels(created("google_compute_instance_group", {"tags": ["web"]})) == []
	levels(created("google_monitoring_metric_descriptor", {"labels": [{"key": "store"}]})) == []
	levels(created("aws_inspector_resource_group", {"tags": {"Env": "prod"}})) == []
	levels(created("aws_autoscaling_group_tag", {"tag": [{"key": "owner", "value": "ops"}]})) == []
	levels(created("kubernetes_labels", {"labels": null})) == []
}

test_what_leaves_is_skipped if {
	every action in ["delete", "forget"] {
		levels(fixtures.plan(fixtures.resource("azurerm_managed_disk", [action], {"before": {"tags": null}}))) == []
	}
}

test_data_sources_are_skipped if {
	disk := fixtures.created("azurerm_managed_disk", {"tags": null})
	levels(fixtures.plan(object.union(disk, {"mode": "data"}))) == []
}

test_hidden_tags_need_review if {
	levels(pending("azurerm_managed_disk", {}, {"tags": true})) == ["review"]
	levels(created("azurerm_managed_disk", {"tags": fixtures.secret})) == ["review"]
	levels(created("azurerm_managed_disk", {"tags": object.union(complete, {"owner": fixtures.secret})})) == ["review"]
	known := object.remove(complete, ["owner"])
	levels(pending("azurerm_managed_disk", {"tags": known}, {"tags": {"owner": true}})) == ["review"]
}

test_one_unknown_tag_does_not_excuse_a_missing_one if {
	levels(pending("azurerm_managed_disk", {"tags": {}}, {"tags": {"owner": true}})) == ["block", "review"]
}

test_an_untouched_resource_follows_the_parameter if {
	disk := fixtures.untouched("azurerm_managed_disk", {"tags": {}})
	levels(fixtures.plan(disk)) == ["advise"]
	levels(fixtures.configured(disk, {"unchanged_resources": "enforce"})) == ["block"]
	levels(fixtures.configured(disk, {"unchanged_resources": "ignore"})) == []
}

test_tags_and_types_are_configurable if {
	disk := fixtures.created("azurerm_managed_disk", {"tags": {"team": "a"}})
	levels(fixtures.configured(disk, {"tags": ["team"]})) == []
	levels(fixtures.configured(disk, {"ignored_types": ["*_disk"]})) == []
}

azapi(type, after) := created("azapi_resource", object.union({"type": type, "location": null, "tags": null}, after))

test_azures_definitions_say_which_types_carry_tags if {
	every type in [
		"Microsoft.Authorization/policyAssignments@2024-04-01", "Microsoft.Kusto/clusters/databases@2024-04-13",
		"Microsoft.AppConfiguration/configurationStores/replicas@2024-05-01",
	] {
		levels(azapi(type, {"location": "westeurope"})) == []
		levels(pending("azapi_resource", {"type": type}, {"location": true, "tags": true})) == []
	}
	failover := "Microsoft.Sql/servers/failoverGroups@2023-08-01"
	levels(azapi(failover, {})) == ["block"]
	levels(pending("azapi_resource", {"type": failover}, {"location": true, "tags": true})) == ["review"]
}

test_the_api_version_decides_where_versions_differ if {
	levels(azapi("Microsoft.CognitiveServices/accounts/deployments@2023-05-01", {})) == []
	levels(azapi("Microsoft.CognitiveServices/accounts/deployments@2024-10-01", {})) == ["block"]
	levels(azapi("Microsoft.CognitiveServices/accounts/deployments@2099-01-01", {})) == ["block"]
}

test_an_undefined_azure_type_needs_tags_if_it_has_a_location_or_tags if {
	type := "Microsoft.Future/things@2099-01-01"
	levels(azapi(type, {"location": "westeurope"})) == ["block"]
	levels(azapi(type, {"tags": {"owner": "ops"}})) == ["block"]
	levels(pending("azapi_resource", {"type": type}, {"location": true, "tags": true})) == ["review"]
	levels(azapi(type, {})) == []
}

test_tags_in_a_partly_unknown_body_count if {
	after := {"type": "Microsoft.Network/virtualNetworks@2024-05-01", "body": {"tags": complete}}
	levels(pending("azapi_resource", after, {"tags": true, "body": {"properties": true}})) == []
}

blocks := [{"key": name, "value": text} | some name, text in complete]

test_tags_in_blocks_are_read if {
	group := "aws_autoscaling_group"
	levels(created(group, {"tag": []})) == ["block"]
	levels(created(group, {"tag": blocks})) == []
	levels(created(group, {"tag": [], "tags": blocks})) == []
	messages(created(group, {"tag": [b | some b in blocks; b.key != "owner"]})) == {
		`Required tags are missing or empty: "owner".`,
	}
	levels(created("google_deployment_manager_deployment", {"labels": []})) == ["block"]
}

test_hidden_blocks_need_review if {
	group := "aws_autoscaling_group"
	levels(pending(group, {}, {"tag": true})) == ["review"]
	levels(created(group, {"tag": [fixtures.secret]})) == ["review"]
	late := array.concat([{"key": "owner"}], [b | some b in blocks; b.key != "owner"])
	levels(pending(group, {"tag": late}, {"tag": [{"value": true}]})) == ["review"]
}

test_tags_inside_blocks_are_read if {
	levels(created("google_cloud_run_service", {"metadata": [{"terraform_labels": {}}]})) == ["block"]
	volumes := "azurerm_netapp_volume_group_oracle"
	levels(created(volumes, {"volume": [{"tags": complete}]})) == []
	levels(created(volumes, {"volume": [{"tags": complete}, {"tags": null}]})) == ["block"]
}

test_labels_that_the_code_leaves_out_are_missing if {
	database := fixtures.pending("google_sql_database_instance", {"settings": [{}]}, {"settings": [{"user_labels": true}]})
	levels(fixtures.coded(database, {"settings": [{}]})) == ["block"]
	levels(fixtures.coded(database, {"settings": [{"user_labels": {"references": ["local.labels"]}}]})) == ["review"]
}

test_real_values_are_judged_whatever_their_marks if {
	levels(fixtures.plan(fixtures.marked("azurerm_managed_disk", {"tags": complete}, {"tags": true}))) == []
	blank := {"tags": object.union(complete, {"owner": ""})}
	levels(fixtures.plan(fixtures.marked("azurerm_managed_disk", blank, {"tags": {"owner": true}}))) == ["block"]
}

test_a_marked_block_with_a_tags_text_blanks_no_tag if {
	machine := {"tags": complete, "os_profile": [{"computer_name": complete.owner}]}
	levels({"resource_changes": [
		fixtures.marked("azurerm_virtual_machine", machine, {"os_profile": true}),
		fixtures.created("azurerm_resource_group", {"tags": complete}),
	]}) == []
}
