package public_storage

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

created(type, after) := fixtures.plan(fixtures.created(type, after))

policy(statement) := {"policy": json.marshal({"Statement": statement})}

all_users := {"uri": "http://acs.amazonaws.com/groups/global/AllUsers"}

anyone := {"Effect": "Allow", "Principal": {"AWS": "*"}}

test_public_settings_are_blocked if {
	every document in [
		created("azurerm_storage_account", {"allow_nested_items_to_be_public": true}),
		created("azurerm_storage_container", {"container_access_type": "blob"}),
		created("azapi_resource", {
			"type": "Microsoft.Storage/storageAccounts@2023-05-01",
			"body": {"properties": {"allowBlobPublicAccess": true}},
		}),
		created("aws_s3_bucket_acl", {"acl": "public-read"}),
		created("aws_s3_bucket_acl", {"access_control_policy": [{"grant": [{"grantee": [all_users]}]}]}),
		created("aws_s3_bucket_policy", policy(anyone)),
		created("aws_s3_bucket_policy", policy([{"Effect": "Allow", "Principal": "*"}])),
		created("aws_s3_bucket_public_access_block", {
			"block_public_acls": true, "block_public_policy": false,
			"ignore_public_acls": true, "restrict_public_buckets": true,
		}),
		created("google_storage_bucket_iam_binding", {"members": ["group:a@example.com", "allUsers"]}),
		created("google_storage_bucket_acl", {"predefined_acl": "publicRead"}),
	] {
		levels(document) == ["block"]
	}
}

test_private_settings_pass if {
	every document in [
		created("azurerm_storage_account", {"allow_nested_items_to_be_public": false}),
		created("azurerm_storage_container", {"container_access_type": "private"}),
		created("aws_s3_bucket_policy", policy([object.union(anyone, {"Effect": "Deny"})])),
		created("aws_s3_bucket_policy", policy([object.union(anyone, {"Condition": {}})])),
		created("google_storage_bucket_iam_member", {"member": "group:a@example.com"}),
	] {
		levels(document) == []
	}
}

test_a_hidden_setting_needs_review if {
	levels(created("azurerm_storage_container", {"container_access_type": fixtures.secret})) == ["review"]
}

test_an_unknown_setting_matters_only_if_it_is_configured if {
	document := fixtures.plan(fixtures.pending("aws_s3_bucket", {}, {"acl": true}))
	levels(object.union(document, configuration({}))) == []
	levels(object.union(document, configuration({"acl": {}}))) == ["review"]
}

configuration(expressions) := {"configuration": {"root_module": {"resources": [{
	"address": "aws_s3_bucket.this",
	"expressions": expressions,
}]}}}

test_a_dynamic_block_over_unknown_values_needs_review if {
	acl := fixtures.pending("aws_s3_bucket_acl", {}, {"access_control_policy": true})
	levels(fixtures.operated(acl, {}, [])) == []
	levels(fixtures.operated(acl, {}, ["access_control_policy"])) == ["review"]
}
