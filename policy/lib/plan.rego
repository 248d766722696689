# What every built-in guardrail needs: its parameters, the plan's resources, and their values.
package lib.plan

parameters := object.union(data.defaults, object.get(input, ["plangate", "parameters"], {}))

# Lists of resources are arrays throughout. A set would have to be sorted, which is not linear.
managed := [r | some r in input.resource_changes; object.get(r, "mode", "managed") == "managed"]

# The resources that Terraform manages once the plan is applied.
kept := [r | some r in managed; not r.change.actions in {["delete"], ["forget"]}; r.change.after != null]

changed(r) if r.change.actions != ["no-op"]

# A value is hidden if it is redacted, in whole or in part, or is known only after apply.
redacted := "[redacted"

unknown := concat("", [redacted, " until apply"])

hidden(v) if {
	is_string(v)
	contains(v, redacted)
}

# The planned value at a path: null if it is not set, and hidden if it or anything around it is.
value(r, path) := v if {
	v := object.get(r.change.after, path, null)
	v != null
} else := unknown if {
	object.get(r.change.after_unknown, path, false) == true
} else := absent(r.change, array.slice(path, 0, count(path) - 1))

# What a missing member of a block stands for. Rego remembers the answer, so the block's other members get it free.
absent(change, block) := unknown if {
	some length in numbers.range(0, count(block))
	concealed(change, array.slice(block, 0, length))
} else := null

concealed(change, path) if object.get(change, array.concat(["after_unknown"], path), false) == true

concealed(change, path) if hidden(object.get(change, array.concat(["after"], path), null))

# The paths of the elements of the list at a path. A hidden list counts as one element, in which everything is hidden.
elements(r, path) := [array.concat(path, [i]) | some i, _ in list] if {
	list := value(r, path)
	is_array(list)
} else := [array.concat(path, [0])] if {
	hidden(value(r, path))
} else := []

field(r, path, name) := value(r, array.concat(path, [name]))

# The values at a path that may hold one value or a list.
listed(r, path) := [value(r, p) | some p in elements(r, path)] if is_array(value(r, path))

else := [value(r, path)]

legible(v) if {
	not v in {null, ""}
	not hidden(v)
}

# Whether the plan marks the value at a path as sensitive, or anything around or in it. A message quotes no such value,
# so it reads the same for the real plan and for the redacted one.
marked(r, path) if flagged(r.change.after_sensitive, path)

marked(r, path) if {
	is_object(r.change.after_sensitive)
	walk(object.get(r.change.after_sensitive, path, false), [_, true])
}

# The part of a path at which marks, such as after_unknown, are true.
flagged(marks, path) := [] if marks == true

else := [start |
	is_object(marks)
	some i, _ in path
	start := array.slice(path, 0, i + 1)
	object.get(marks, start, false) == true
][0]

# How far a condition holds. Where it surely does not, the functions that return these are undefined.
sure := 2

maybe := 1

one_of(v, wanted) := maybe if hidden(v)

else := sure if {
	is_string(v)
	lower(v) in wanted
}

# The result for a resource that breaks a rule, or may. A resource that the plan leaves as it is only earns advice.
finding(r, certainty, message) := result(r, levels[certainty], certainty, message) if enforced(r)

else := result(r, "advise", certainty, message) if parameters.unchanged_resources == "advise"

result(r, level, certainty, message) := {
	"address": r.address, "level": level, "msg": message,
	"undecided": certainty == maybe,
}

levels := {sure: "block", maybe: "review"}

enforced(r) if changed(r)

enforced(_) if parameters.unchanged_resources == "enforce"

undecided(what) := sprintf("Cannot tell %s: the deciding value is known only after apply, or redacted.", [what])

quoted(names) := concat(", ", [json.marshal(name) | some name in names])

# Whether a name fits one of the patterns, in which * stands for any text.
matches(patterns, name) if {
	some pattern in patterns
	glob.match(pattern, null, name)
}
