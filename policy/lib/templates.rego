# Resources that hand a template to the cloud. A plan does not show what the template makes.
package lib.templates

import data.lib.azapi
import data.lib.plan

places := {
	"azurerm_management_group_template_deployment": ["template_content"],
	"azurerm_resource_group_template_deployment": ["template_content"],
	"azurerm_subscription_template_deployment": ["template_content"],
	"azurerm_tenant_template_deployment": ["template_content"],
	"microsoft.resources/deployments": ["body"],
	"microsoft.resources/deploymentstacks": ["body"],
	"aws_cloudformation_stack": ["template_body"],
	"aws_cloudformation_stack_set": ["template_body"],
	"aws_cloudcontrolapi_resource": ["type_name"],
	"google_deployment_manager_deployment": ["target"],
}

types := object.keys(places)

deployments := array.concat(
	[[r, places[r.type]] | some r in plan.kept; r.type in types],
	[[r, places[r.azure_type]] | some r in azapi.resources; r.azure_type in types],
)

# The resources whose template matches a pattern.
mentioning(pattern) := [r |
	some [r, path] in deployments
	regex.match(pattern, json.marshal(plan.value(r, path)))
]
