package allowed_regions

import data.lib.config
import data.lib.plan

deny contains plan.finding(r, plan.sure, message(r, region)) if {
	some [r, region] in placed
	not plan.hidden(region)
	not normal(region) in allowed
}

deny contains plan.finding(r, plan.maybe, plan.undecided("whether its region is allowed")) if {
	some [r, region] in placed
	plan.hidden(region)
}

message(r, region) := sprintf("Is not in an allowed region (%s).", [plan.quoted(plan.parameters.regions)]) if {
	some name in attributes[split(r.type, "_")[0]]
	plan.marked(r, [name])
} else := sprintf("Is in %q, which is not an allowed region (%s).", [region, plan.quoted(plan.parameters.regions)])

allowed := {normal(region) | some region in plan.parameters.regions} | {"global"}

# "West Europe" is westeurope, and Google's zone europe-west1-b is in europe-west1.
normal(region) := regex.replace(replace(lower(region), " ", ""), `(\d)-[a-z]$`, "$1")

placed := [[r, region_of(r)] | some r in plan.kept]

attributes := {
	"azurerm": ["location"],
	"azapi": ["location"],
	"aws": ["region"],
	"google": ["location", "region", "zone"],
}

region_of(r) := known[0] if {
	known := [region | some region in stated(r); not plan.hidden(region)]
} else := plan.unknown if {
	count(stated(r)) > 0
} else := provider_region(r) if {
	startswith(r.type, "aws_")
	not aws_states_regions
	not regex.match(`^aws_(iam|route53|cloudfront|organizations)_`, r.type)
}

stated(r) := [region |
	some name in attributes[split(r.type, "_")[0]]
	region := plan.value(r, [name])
	is_string(region)
	region != ""
]

# From version 6 of the AWS provider every regional resource has a region. Before it, only the provider has.
aws_states_regions if {
	some r in plan.kept
	startswith(r.type, "aws_")
	r.type != "aws_s3_bucket"
	count(stated(r)) > 0
}

provider_region(r) := provider.expressions.region.constant_value if {
	provider := input.configuration.provider_config[config.block(r).provider_config_key]
} else := plan.unknown
