package allowed_regions

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

in_europe(r) := fixtures.configured(r, {"regions": ["West Europe", "eu-west-1", "europe-west1"]})

test_each_cloud_is_read_in_its_own_spelling if {
	every r in [
		fixtures.created("azurerm_resource_group", {"location": "westeurope"}),
		fixtures.created("azurerm_monitor_action_group", {"location": "Global"}),
		fixtures.created("azurerm_subnet", {}),
		fixtures.created("aws_vpc", {"region": "eu-west-1"}),
		fixtures.created("aws_iam_role", {}),
		fixtures.created("google_storage_bucket", {"location": "EUROPE-WEST1"}),
		fixtures.pending("google_compute_instance", {"zone": "europe-west1-b"}, {"region": true}),
	] {
		levels(in_europe(r)) == []
	}
}

test_other_regions_are_blocked if {
	levels(in_europe(fixtures.created("azapi_resource", {"location": "eastus"}))) == ["block"]
	levels(in_europe(fixtures.created("aws_vpc", {"region": "us-east-1"}))) == ["block"]
}

test_an_unknown_region_needs_review if {
	levels(in_europe(fixtures.pending("azurerm_resource_group", {}, {"location": true}))) == ["review"]
}

test_an_older_aws_provider_gives_the_region_itself if {
	document := in_europe(fixtures.created("aws_vpc", {}))
	configuration := {
		"provider_config": {"aws": {"expressions": {"region": {"constant_value": "us-east-1"}}}},
		"root_module": {"resources": [{"address": "aws_vpc.this", "provider_config_key": "aws"}]},
	}
	levels(object.union(document, {"configuration": configuration})) == ["block"]
	levels(document) == ["review"]
}

test_a_sensitive_region_is_judged_and_not_quoted if {
	r := fixtures.marked("azurerm_resource_group", {"location": "eastus"}, {"location": true})
	results := deny with input as fixtures.configured(r, {"regions": ["westeurope"]})
	fixtures.messages(results) == {`Is not in an allowed region ("westeurope").`}
}
