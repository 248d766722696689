package open_ingress

import data.lib.plan

message(certainty, r, form, at, opened) := text if {
	certainty == plan.sure
	text := sprintf("%s opens %s to everyone.", [title(r, form, at), port_names(r, form, at, opened)])
} else := plan.undecided(sprintf("whether the rule %q opens ports to everyone", [name])) if {
	name := rule_name(r, form, at)
} else := plan.undecided("whether a rule opens ports to everyone")

title(r, form, at) := sprintf("The rule %q", [name]) if name := rule_name(r, form, at)

else := "A rule"

rule_name(r, form, at) := [name |
	some text in form.names
	some path in find(r, at, text)
	name := plan.value(r, path)
	is_string(name)
	plan.legible(name)
	not plan.marked(r, path)
][0]

port_names(r, form, at, opened) := "ports that are not allowed" if {
	some text in array.concat(form.ports, object.get(form, "port_range", []))
	some path in find(r, at, text)
	plan.marked(r, path)
} else := "all ports" if {
	"*" in opened
} else := sprintf("port %s", [list]) if {
	list := port_list(opened)
	regex.match(`^\d+$`, list)
} else := sprintf("ports %s", [port_list(opened)])

port_list(opened) := concat(", ", {port | some port in opened; not plan.hidden(port)})
