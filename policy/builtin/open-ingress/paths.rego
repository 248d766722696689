# Follows the paths of firewalls.yaml.
package open_ingress

import data.lib.config
import data.lib.plan

# The values at some paths from a place in a resource. One that the code leaves to the provider counts as not set.
given(r, at, paths) := {v |
	some text in paths
	some path in find(r, at, text)
	some v in plan.listed(r, path)
	not v in {null, ""}
	not computed(r, path, v)
}

computed(r, path, v) if {
	v == plan.unknown
	config.left_to_provider(r, path)
}

# The same, but what a partial update leaves out keeps a value that the plan does not show.
planned(r, at, paths) := {plan.unknown} if {
	r.partial
	count(paths) > 0
	count(given(r, at, paths)) == 0
} else := given(r, at, paths)

find(r, at, text) := below(r, array.concat(array.slice(at, 0, count(at) - route.up), route.parts[0]), route.parts) if {
	route := parsed(text, "azure_type" in object.keys(r))
}

below(_, start, [_]) := [start]

below(r, start, [_, second]) := [array.concat(at, second) | some at in members(r, start)]

below(r, start, [_, second, third]) := [array.concat(inner, third) |
	some at in members(r, start)
	some inner in members(r, array.concat(at, second))
]

members(r, path) := [array.concat(path, [key]) | some key, _ in found] if {
	found := plan.value(r, path)
	is_object(found)
} else := plan.elements(r, path)

# How far a path goes up, and its steps between stars. The names of an azapi body are in lower case.
parsed(text, folded) := {
	"up": strings.count(text, ".."),
	"parts": [[step(name, folded) | some name in split(part, "/"); not name in {"", ".", ".."}] |
		some part in split(text, "*")
	],
}

step(name, folded) := 0 if name == "0"

else := lower(name) if folded

else := name
