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
	levels(created("aws_autoscaling_group", {"tags": null, "tag": [{"key": "owner"}]})) == []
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
