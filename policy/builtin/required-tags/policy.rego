package required_tags

import data.azure_tags
import data.lib.azapi
import data.lib.config
import data.lib.plan
import data.lib.tags

deny contains plan.finding(r, problem.certainty, problem.message) if {
	some r in plan.kept
	not ignored(r.type)
	some path in tags.places(r)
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
# Cloud SQL does the same with user_labels, to which no defaults are added.
effective(r, path) := tags.planned(r, ["tags"]) if {
	path == ["tags_all"]
	plan.hidden(plan.value(r, path))
	no_default_tags
} else := {} if {
	path[count(path) - 1] == "user_labels"
	config.left_to_provider(r, path)
} else := tags.planned(r, path)

no_default_tags if {
	every provider in input.configuration.provider_config {
		object.get(provider, ["expressions", "default_tags"], []) == []
	}
}

# Every azapi resource has the attribute, so Azure's type definitions decide. A type that they lack can carry tags if
# it is given tags or a location, as all that Azure tracks are.
cannot_carry_tags(r) if {
	startswith(r.type, "azapi_")
	not taggable(r)
}

taggable(r) := answer if {
	answer := defined(plan.value(r, ["type"]))
} else if {
	is_object(plan.value(r, ["tags"]))
} else := located(r)

defined(type) := in_version(azure_tags.types[namespace][name], version) if {
	is_string(type)
	[[_, namespace, name, version]] := regex.find_all_string_submatch_n(`^([^/]+)/([^@]+)@?(.*)$`, lower(type), 1)
}

# Where API versions differ, the data has the answer from each version on.
in_version(answer, version) := answer if is_boolean(answer)

else := answer[max({since | some since, _ in answer; since <= version})]

located(r) if not plan.value(r, ["location"]) in {null, "", plan.unknown}

# While its body is unknown, so is its location. Child resources seldom have one.
located(r) if {
	plan.value(r, ["location"]) == plan.unknown
	count(split(azapi.declared_type(r), "/")) <= 2
}
