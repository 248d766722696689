package public_storage

import data.lib.azapi
import data.lib.config
import data.lib.plan

deny contains plan.finding(r, certainty, message(certainty, setting.path)) if {
	some [r, type] in stores
	some setting in settings[type]
	not left_to_provider(r, setting.path)
	certainty := max({exposes(setting, v) | some v in plan.listed(r, setting.path)})
}

stores := array.concat(
	[[r, r.type] | some r in plan.kept; settings[r.type]],
	[[r, r.azure_type] | some r in azapi.resources; settings[r.azure_type]],
)

message(certainty, path) := sprintf("Allows anonymous access through %s.", [concat(".", path)]) if {
	certainty == plan.sure
} else := plan.undecided(sprintf("whether %s allows anonymous access", [concat(".", path)]))

# For each type, the settings that make it public: by one of some values, by a pattern, or as a policy document.
settings := {
	"azurerm_storage_account": [{"path": ["allow_nested_items_to_be_public"], "values": {true}}],
	"azurerm_storage_container": [{"path": ["container_access_type"], "values": {"blob", "container"}}],
	"microsoft.storage/storageaccounts": [{"path": ["body", "properties", "allowBlobPublicAccess"], "values": {true}}],
	"microsoft.storage/storageaccounts/blobservices/containers": [{
		"path": ["body", "properties", "publicAccess"],
		"pattern": `(?i)^(blob|container)$`,
	}],
	"aws_s3_bucket": [canned_acl, bucket_policy],
	"aws_s3_bucket_acl": [canned_acl, granted_acl],
	"aws_s3_bucket_policy": [bucket_policy],
	"aws_s3_bucket_public_access_block": access_block,
	"aws_s3_account_public_access_block": access_block,
	"google_storage_bucket_iam_member": [google("member")],
	"google_storage_bucket_iam_binding": [google("members")],
	"google_storage_bucket_iam_policy": [google("policy_data")],
	"google_storage_bucket_access_control": [google("entity")],
	"google_storage_default_object_access_control": [google("entity")],
	"google_storage_default_object_acl": [google("role_entity")],
	"google_storage_bucket_acl": [google("role_entity"), google("predefined_acl"), google("default_acl")],
}

canned_acl := {"path": ["acl"], "values": {"public-read", "public-read-write", "authenticated-read"}}

granted_acl := {"path": ["access_control_policy"], "pattern": `global/(All|Authenticated)Users`}

bucket_policy := {"path": ["policy"], "document": true}

access_block := [{"path": [name], "values": {false, null}} |
	some name in ["block_public_acls", "block_public_policy", "ignore_public_acls", "restrict_public_buckets"]
]

google(name) := {"path": [name], "pattern": `\ball(Authenticated)?Users\b|^(public|authenticated)Read`}

exposes(_, v) := plan.maybe if plan.hidden(v)

exposes(setting, v) := plan.sure if {
	not plan.hidden(v)
	public(setting, v)
}

public(setting, v) if v in setting.values

public(setting, v) if regex.match(setting.pattern, sprintf("%v", [v]))

public(setting, v) if {
	setting.document
	is_string(v)
	json.is_valid(v)
	some statement in as_list(json.unmarshal(v).Statement)
	statement.Effect == "Allow"
	not statement.Condition
	walk(statement.Principal, [_, "*"])
}

as_list(v) := v if is_array(v)

else := [v]

# A setting that the provider computes is unknown in every new resource. That says nothing unless it is configured.
left_to_provider(r, path) if {
	not startswith(r.type, "azapi_")
	plan.value(r, path) == plan.unknown
	block := config.block(r)
	not block.expressions[path[0]]
	not config.dynamic(r, path)
}
