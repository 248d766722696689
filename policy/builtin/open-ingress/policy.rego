package open_ingress

import data.firewalls
import data.lib.azapi
import data.lib.config
import data.lib.plan
import data.lib.templates

deny contains plan.finding(affected(r, named), certainty, message(certainty, r, form, at, opened)) if {
	some [r, type] in relevant
	some [form, place] in forms(type)
	some at in find(r, [], place)
	named := groups(r, form, at)
	width := max({w | w := reach(r, form, at)} | {group.certainty | some group in named})
	is_rule(r, form, at)
	opened := {port | some port in ports(r, form, at); not allowed(form, port)}
	certainty := min([width, applies(r, form, at), max({legible(port) | some port in opened})])
	certainty >= form.least_certainty
}

deny contains plan.finding(r, plan.maybe, "Cannot tell whether the rules in its template open ports to everyone.") if {
	some r in templates.mentioning(firewalls.in_templates)
}

# No plan shows a sensitive_body, and it may replace any part of the body.
deny contains plan.finding(r, plan.maybe, plan.undecided("whether its sensitive_body opens ports to everyone")) if {
	some [r, _] in relevant
	regex.match(`(rules|securitygroups|rulecollectiongroups|azurefirewalls)$`, r.azure_type)
	config.block(r).expressions.sensitive_body != {"constant_value": null}
}

deny contains plan.finding(r, plan.maybe, plan.undecided("whether what it writes to Azure opens ports")) if {
	some r in azapi.resources
	plan.hidden(r.azure_type)
}

# Each resource of a type in the table, with that type.
relevant := array.concat(
	[[r, r.type] | some r in plan.kept; r.type in types],
	[[azapi.folded(r), r.azure_type] | some r in azapi.resources; r.azure_type in types],
)

types := {type | some entry in entries; some type, _ in entry.rules} | object.keys(firewalls.groups)

# An entry whose fixed ports are all allowed can find nothing.
entries := [entry | some entry in firewalls.entries; not only_allowed_ports(entry)]

only_allowed_ports(entry) if every port in entry.opens { port in plan.parameters.allowed_ports }

# The entries for a type, each with the path to its rules.
forms(type) := [[object.union(blank_form, object.remove(entry, ["rules"])), entry.rules[type]] | some entry in entries]

blank_form := {
	"names": [], "when": {}, "unless": {}, "sources": [], "not_everyone": [], "groups": [], "protocols": [],
	"ports": [], "opens": [], "least_certainty": plan.maybe,
}

is_rule(r, form, at) if {
	not config.left_to_provider(r, at)
	not exempt(r, form, at)
	not passed_over(r, form, at)
}

exempt(r, form, at) if {
	some path, pattern in form.unless
	some v in given(r, at, [path])
	fits(v, pattern)
}

# A partial update that sets nothing which decides the rule leaves it as it is.
passed_over(r, form, at) if {
	r.partial
	deciding := {path |
		some key in ["sources", "source_range", "groups", "ports", "port_range", "protocols"]
		some path in form[key]
	}
	count(given(r, at, deciding | object.keys(form.when))) == 0
}

applies(r, form, at) := min((conditions | doubts) | {has_ports(planned(r, at, form.protocols))}) if {
	conditions := {holds(planned(r, at, [path]), pattern) | some path, pattern in form.when}
	not never in conditions
	doubts := {plan.maybe | some text, _ in form.unless; some path in find(r, at, text); may_exempt(r, path)}
}

# An exemption is not presumed from a value that is unknown, unless the code sets it.
may_exempt(r, path) if {
	plan.hidden(plan.value(r, path))
	plan.value(r, path) != plan.unknown
}

may_exempt(r, path) if {
	plan.value(r, path) == plan.unknown
	config.written(config.without_keys(r.address), config.names(path))
}

never := 0

holds(found, pattern) := plan.sure if {
	some v in found
	not plan.hidden(v)
	fits(v, pattern)
} else := plan.maybe if {
	some v in found
	plan.hidden(v)
} else := never

fits(v, pattern) if regex.match(sprintf("(?i)^(%s)$", [pattern]), sprintf("%v", [v]))

legible(v) := plan.maybe if plan.hidden(v)

else := plan.sure

# Widening a group changes the rules that name it, though the plan shows them as untouched.
affected(r, named) := object.union(r, {"change": {"actions": ["update"]}}) if {
	some group in named
	group.changed
} else := r
