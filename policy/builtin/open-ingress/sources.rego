# Whom a rule admits.
package open_ingress

import data.firewalls
import data.lib.plan

# How surely a rule's own sources are everyone; undefined if they are not.
reach(r, form, at) := plan.sure if {
	form.open_without
	count(planned(r, at, form.open_without)) == 0
} else := max({everyone(source) | some source in sources(r, form, at); not source in form.not_everyone})

sources(r, form, at) := {sprintf("%v-%v", [first, last]) |
	some first in planned(r, at, [form.source_range[0]])
	some last in planned(r, at, [form.source_range[1]])
} if {
	form.source_range
} else := planned(r, at, form.sources)

everyone(source) := plan.maybe if plan.hidden(source)

else := plan.sure if {
	is_string(source)
	wide(lower(trim_space(source)))
}

wide(source) if source in {"*", "any", "internet", "0.0.0.0"}

# Two halves such as 0.0.0.0/1 and 128.0.0.0/1 are everyone too. Only IPv6 has a private range as wide as these.
wide(source) if {
	regex.match(`/[0-7]\s*(,|$)`, source)
	source != "fc00::/7"
}

wide(source) if {
	[first, last] := split(source, "-")
	far_apart(trim_space(first), trim_space(last))
}

far_apart(first, last) if number(last) - number(first) >= 16777216

far_apart(first, last) if {
	contains(last, ":")
	split(first, ":")[0] != split(last, ":")[0]
}

number(address) := sum([bits.lsh(to_number(octet), 24 - (8 * i)) | some i, octet in split(address, ".")]) if {
	regex.match(`^((0|[1-9]\d{0,2})(\.|$)){4}$`, address)
	not endswith(address, ".")
}

# The plan's address groups that hold everyone, by id: how surely, and whether the plan changes them. All new groups
# share the id plan.unknown.
wide_groups[lower(id)] contains {"certainty": certainty, "changed": r.change.actions != ["no-op"]} if {
	some [r, type] in relevant
	group := firewalls.groups[type]
	width := max({everyone(source) | some source in given(r, [], group.sources)})
	id := plan.value(r, [group.id])
	is_string(id)
	certainty := min([width, legible(id)])
}

# The same for the groups that a rule names.
groups(r, form, at) := {group |
	count(wide_groups) > 0
	some id in given(r, at, form.groups)
	is_string(id)
	some group in wide_groups[lower(id)]
}
