# The configuration behind a plan's resources.
package lib.config

import data.lib.plan

# Each resource block by its address, which has no instance keys.
blocks := {concat("", [module_prefix(path), block.address]): block |
	some path in module_paths
	some block in module_at(path).resources
}

module_at(path) := object.get(input.configuration.root_module, path, {})

module_paths contains []

module_paths contains array.concat(["module_calls"], path) if {
	walk(input.configuration.root_module.module_calls, [path, _])
	count(path) % 3 == 2
	every i, step in path { leads_to_module(i % 3, step) }
}

leads_to_module(0, _)

leads_to_module(1, "module")

leads_to_module(2, "module_calls")

module_prefix(path) := concat("", [sprintf("module.%s.", [name]) | some i, name in path; i % 3 == 1])

block(r) := blocks[without_keys(r.address)]

without_keys(address) := regex.replace(address, `\[(\d+|"([^"\\]|\\.)*")\]`, "")

# Whether the attribute at a path is unknown only because the code leaves it, or a block around it, to the provider.
left_to_provider(r, path) if {
	unknown := plan.flagged(r.change.after_unknown, path)
	count(unknown) > 0
	block(r)
	not written(without_keys(r.address), names(unknown))
	no_dynamic_block(r, path, unknown)
}

names(path) := [step | some step in path; is_string(step)]

# Whether an expression sets what these names lead to, in any of the blocks that have them.
written(address, wanted) if {
	walk(blocks[address].expressions, [path, found])
	is_string(path[count(path) - 1])
	sets(names(path), found, wanted)
}

sets(wanted, _, wanted)

sets(around, found, wanted) if {
	around == array.slice(wanted, 0, count(around))
	is_object(found)
	count(object.keys(found) - {"references", "constant_value"}) == 0
}

# A plan's configuration leaves out dynamic blocks. An operation's runner reads them from the code. Without that, only
# an attribute of the resource itself, or of blocks that are all written out, is sure not to come from one.
no_dynamic_block(r, _, unknown) if {
	input.plangate.dynamic_blocks
	not dynamic(r, unknown)
}

no_dynamic_block(_, [name], [name]) if not input.plangate.dynamic_blocks

no_dynamic_block(r, [parent, i, name], [parent, i, name]) if {
	not input.plangate.dynamic_blocks
	count(block(r).expressions[parent]) == count(r.change.after[parent])
}

# Whether the code has a dynamic block at a path, or around it.
dynamic(r, path) if {
	some dotted in input.plangate.dynamic_blocks[without_keys(r.address)]
	steps := split(dotted, ".")
	steps == array.slice(names(path), 0, count(steps))
}
