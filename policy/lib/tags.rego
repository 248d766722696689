# Where each provider keeps tags, and how it compares their names.
package lib.tags

import data.lib.plan

cloud(type) := split(type, "_")[0]

# The attributes that can hold tags. The first that a resource has is the most complete: it includes provider defaults.
places := {
	"azurerm": [["tags"]],
	"azapi": [["tags"]],
	"aws": [["tags_all"], ["tags"]],
	"google": [["terraform_labels"], ["user_labels"], ["resource_labels"], ["labels"], ["settings", 0, "user_labels"]],
}

# These have an attribute of the right name that holds something else. A list gives itself away, unless it is null.
lookalikes := {
	"aws_autoscaling_group",
	"azurerm_api_management_named_value",
	"azurerm_api_management_workspace_named_value",
	"azurerm_sentinel_threat_intelligence_indicator",
	"google_cloud_identity_group",
}

candidates(type) := places[cloud(type)] if not type in lookalikes

# The path of a resource's tags; undefined if it cannot carry any.
place(r) := [path |
	some path in candidates(r.type)
	object.get(r.change.after, path, object.get(object.get(r.change, "after_unknown", {}), path, false)) != false
	not is_array(object.get(r.change.after, path, null))
][0]

# The planned tags at a path, by name; or a hidden value if not even their names are known.
planned(r, path) := with_unknown(object.get(r.change.after, path, null), marks) if {
	marks := object.get(object.get(r.change, "after_unknown", {}), path, {})
}

with_unknown(tags, marks) := plan.unknown if marks == true

else := tags if plan.hidden(tags)

else := object.union(tags, {name: plan.unknown | some name, true in marks}) if is_object(tags)

else := {}

# The form in which a cloud compares tag names. Azure ignores case. Google allows neither capitals nor spaces, so
# iac-source and iac_source both stand for "IaC Source".
key(cloud_name, name) := name if cloud_name == "aws"

else := regex.replace(lower(name), `[ _]`, "-") if cloud_name == "google"

else := lower(name)

hyphenated(name) := replace(name, " ", "-")

# Azure DNS and Traffic Manager take no space in a tag's name. Package tags, in Go, has the same pattern.
refuses_spaces(type) if regex.match(
	`^azurerm_((private_)?dns_(zone|[a-z]+_record)|private_dns_zone_virtual_network_link|traffic_manager_profile)$`,
	type,
)
