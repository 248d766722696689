package required_tags

import data.lib.azapi
import data.lib.plan
import data.lib.tags

deny contains plan.finding(r, problem.certainty, problem.message) if {
	some r in plan.kept
	not ignored(r.type)
	path := tags.place(r)
	not cannot_carry_tags(r)
	some problem in problems(r.type, effective(r, path))
}

ignored(type) if plan.matches(plan.parameters.ignored_types, type)

problems(_, planned) := [{"certainty": plan.maybe, "message": plan.undecided("whether the required tags are set")}] if {
	plan.hidden(planned)
	count(plan.parameters.tags) > 0
}

problems(type, planned) := array.concat(lacking(missing), doubtful(unclear)) if {
	is_object(planned)
	cloud := tags.cloud(type)
	filled := {key(cloud, name) | some name, text in planned; not blank(text)}
	legible := {key(cloud, name) | some name, text in planned; not blank(text); not plan.hidden(text)}
	missing := [advised(type, name) | some name in plan.parameters.tags; not among(filled, cloud, name)]
	unclear := [advised(type, name) |
		some name in plan.parameters.tags
		among(filled, cloud, name)
		not among(legible, cloud, name)
	]
}

# Letter case is ignored on AWS too, because Plangate does not add "owner" beside a typed "Owner".
key(cloud, name) := lower(tags.key(cloud, name))

among(keys, cloud, required) if key(cloud, required) in keys

among(keys, cloud, required) if key(cloud, tags.hyphenated(required)) in keys

advised(type, name) := tags.hyphenated(name) if tags.refuses_spaces(type)

else := name

blank(null)

blank(text) if {
	is_string(text)
	trim_space(text) == ""
}

lacking(names) := [{"certainty": plan.sure, "message": message} |
	count(names) > 0
	message := sprintf("Required tags are missing or empty: %s.", [plan.quoted(names)])
]

doubtful(names) := [{"certainty": plan.maybe, "message": message} |
	count(names) > 0
	message := plan.undecided(sprintf("whether these required tags are filled in (%s)", [plan.quoted(names)]))
]

# AWS plans tags_all as unknown when a resource has no tags at all. Without default_tags, it can only equal tags.
effective(r, path) := tags.planned(r, ["tags"]) if {
	path == ["tags_all"]
	plan.hidden(plan.value(r, path))
	no_default_tags
} else := tags.planned(r, path)

no_default_tags if {
	every provider in input.configuration.provider_config {
		object.get(provider, ["expressions", "default_tags"], []) == []
	}
}

# Every azapi resource has the attribute, but Azure keeps tags only on those that have a location.
cannot_carry_tags(r) if {
	startswith(r.type, "azapi_")
	not is_object(plan.value(r, ["tags"]))
	not located(r)
}

located(r) if {
	location := plan.value(r, ["location"])
	not location in {null, "", plan.unknown}
}

# While its body is unknown, so is its location. Child resources and assignments seldom have one.
located(r) if {
	plan.value(r, ["location"]) == plan.unknown
	count(split(azapi.azure_type(r), "/")) <= 2
	not startswith(azapi.azure_type(r), "microsoft.authorization/")
}
