package terraform.analysis["cost-centre"]

import future.keywords

deny contains msg if {
	some name, output in input.output_changes
	msg := sprintf("the output %s has the actions %v", [name, output.actions])
}

deny_lifted contains "an exception holds only in its own package"
