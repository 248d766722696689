# Where each provider keeps tags, and how it compares their names.
package lib.tags

import data.lib.plan
import data.tag_places

cloud(type) := split(type, "_")[0]

# The attributes that usually hold tags. The first that a resource has is the most complete: it includes provider
# defaults. The plan has every attribute of a type's schema, so this serves types that are newer than tag_places too.
usual := {
	"azurerm": [["tags"]],
	"azapi": [["tags"]],
	"aws": [["tags_all"], ["tags"]],
	"google": [["terraform_labels"], ["user_labels"], ["resource_labels"], ["labels"]],
}

# The types for which that is wrong, each with the right path, or an empty one if it has no tags.
unusual := tag_places.types

# The paths of a resource's tags: none if it cannot carry any, and several if it stands for several objects.
places(r) := unusual_places(r, unusual[r.type]) if unusual[r.type]

else := [["body", "tags"]] if {
	r.type == "azapi_resource"
	is_object(r.change.after.body.tags)
	not is_object(object.get(r.change.after, "tags", null))
} else := array.slice(present, 0, 1) if {
	present := [path |
		some path in usual[cloud(r.type)]
		object.get(r.change.after, path, object.get(object.get(r.change, "after_unknown", {}), path, false)) != false
		not is_array(object.get(r.change.after, path, null))
	]
}

unusual_places(r, path) := [] if path == []

else := [array.concat(at, array.slice(path, 2, count(path))) | some at in plan.elements(r, [path[0]])] if path[1] == "*"

# Before version 5 of the AWS provider, an Auto Scaling group could have its list under either name.
else := [["tags"]] if {
	path == ["tag"]
	is_array(r.change.after.tags)
	count(r.change.after.tags) > 0
} else := [path]

# The planned tags at a path, by name; or a hidden value if not even their names are known.
planned(r, path) := with_unknown(tags, object.get(object.get(r.change, "after_unknown", {}), path, {})) if {
	tags := object.get(r.change.after, path, null)
	is_object(tags)
} else := from_blocks(r, path) if {
	is_array(plan.value(r, path))
} else := with_unknown(plan.value(r, path), object.get(object.get(r.change, "after_unknown", {}), path, {}))

# The same for the tags that a resource has now.
current(r, path) := planned({"change": {"after": r.change.before}}, path)

# Tags as a list of blocks, each with a key and a value. Of two with one key, the last counts.
from_blocks(r, path) := plan.unknown if {
	some at in plan.elements(r, path)
	plan.hidden(plan.field(r, at, "key"))
} else := object.union_n([{name: plan.field(r, at, "value")} |
	some at in plan.elements(r, path)
	name := plan.field(r, at, "key")
	is_string(name)
])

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
