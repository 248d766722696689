# The azapi provider has a few resource types for all of Azure; the real type is an attribute.
package lib.azapi

import data.lib.plan

# Each kept azapi resource that writes to Azure, with its body decoded. azure_type is what it writes, in lower case.
# partial says that Azure keeps what the body leaves out.
resources := [object.union(decoded(r), {"azure_type": azure_type(r), "partial": partial(r)}) |
	some r in plan.kept
	r.type in {"azapi_resource", "azapi_update_resource", "azapi_resource_action"}
	not method(r) in {"get", "head", "delete"}
]

method(r) := lower(text(r, "method"))

text(r, name) := v if {
	v := plan.value(r, [name])
	is_string(v)
} else := ""

partial(r) if r.type == "azapi_update_resource"

else := method(r) == "patch"

# An action's request goes to a path below its resource: a child, an extension, or a verb, which counts as a child.
azure_type(r) := declared if {
	declared := declared_type(r)
	text(r, "action") == ""
} else := plan.unknown if {
	plan.hidden(text(r, "action"))
} else := type_of(extension) if {
	contains(url(r), "/providers/")
	not plan.hidden(regex.replace(url(r), `^.*/providers/`, ""))
	extension := regex.replace(url(r), `^.*/providers/`, "")
} else := concat("/", array.concat([declared_type(r)], every_other(split(action(r), "/"))))

declared_type(r) := lower(split(text(r, "type"), "@")[0])

action(r) := lower(trim(split(text(r, "action"), "?")[0], "/"))

# Where an update or an action is sent, in lower case.
url(r) := trim_right(concat("/", [trim_right(lower(text(r, "resource_id")), "/"), action(r)]), "/")

type_of(id) := concat("/", array.concat([steps[0]], every_other(array.slice(steps, 1, count(steps))))) if {
	steps := split(id, "/")
}

every_other(steps) := [step | some i, step in steps; i % 2 == 0]

# Before version 2 of the provider, the body was a JSON string.
decoded(r) := object.union(r, {"change": {"after": {"body": json.unmarshal(body)}}}) if {
	body := r.change.after.body
	is_string(body)
	json.is_valid(body)
} else := r

# A resource with its body, and the body's marks, in lower case. Azure ignores the case of a body's names.
folded(r) := object.union(object.remove(r, ["change"]), {"change": change}) if {
	change := {side: fold(values) | some side, values in r.change}
}

fold(values) := object.union(object.remove(values, ["body"]), {"body": body}) if {
	body := json.unmarshal(lower(json.marshal(values.body)))
} else := values
