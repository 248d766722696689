package cli

import (
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

const (
	resources   = oneDeployment + "/resources"
	oneResource = resources + "/{RESOURCE}"
	planNext    = "plan {DEPLOYMENT}"
)

func resourceNoun() noun {
	const long = "Each value is read by its variable's type: a string as it is, and any other type as HCL or JSON.\n" +
		"--var overrides --var-file, and a later file overrides an earlier one."
	flags := append([]flagSpec{
		flag(textFlag, "version", "the module's `version`; for a new Resource, the latest if absent"),
		option(repeatedFlag, "var", "an input, as `name=value`; may be repeated"),
		option(repeatedFlag, "var-file", "inputs from a .tfvars or JSON `file`, or - for standard input; may be repeated"),
		option(repeatedFlag, "ref",
			"an input from an output or a part of it, as `name=[deployment/]resource.output`; may be repeated"),
		flag(pairsFlag, "alias=aliases", "which alias configures a provider, as `provider=alias`; may be repeated"),
		bodyFile,
	}, editorSecretFlags("")...)
	return noun{
		name: "resource", short: "Add, change and remove a deployment's Resources",
		columns: "name module version state_address=address",
		verbs: []commandSpec{
			{use: "list DEPLOYMENT", route: "GET " + resources, short: "List a deployment's Resources"},
			{use: "show DEPLOYMENT RESOURCE", route: "GET " + oneResource, short: "Show a Resource", columns: allFields},
			{
				use: "add DEPLOYMENT RESOURCE", route: "POST " + resources, short: "Add a Resource", long: long,
				example: "--module postgres --var-file db.tfvars --secret password\n" +
					`--module postgres --var size=32 --var 'zones=["1", "2"]' --ref subnet_id=network.subnet_id` + "\n" +
					`--module postgres --ref 'subnet_id=network.subnets["db"].id'` + "\n" +
					"--module postgres --ref subnet_id=network-prod/vnet.subnet_id",
				flags: append([]flagSpec{flag(textFlag, "module", "the `module` that it is an instance of")}, flags...),
				fixed: object{"name": argumentValue("RESOURCE")}, editBody: setInputs, next: planNext,
			},
			{
				use: "update DEPLOYMENT RESOURCE", route: "PUT " + oneResource, editedPath: oneResource,
				short: "Change a Resource's inputs, version or name", long: long + "\nOther inputs stay as they are.",
				example: "--version 2.0.1 --var size=64", editBody: setInputs, next: planNext,
				flags: append([]flagSpec{
					flag(textFlag, "rename=name", "its new `name`; renaming changes no infrastructure"),
					option(listFlag, "unset", "`inputs` to reset to their defaults, plain or secret"),
				}, flags...),
			},
			{
				use: "remove DEPLOYMENT RESOURCE", route: "DELETE " + oneResource, example: "\n--mode forget",
				short: "Remove a Resource, so that the next apply destroys or forgets it", next: planNext,
				flags: []flagSpec{
					flag(textFlag, "mode", "`what` the next apply does with its objects; destroy if absent").
						choosing(string(deployment.Destroy), string(deployment.Forget)),
				},
				columns: "deployment=name revision=revision.number change=revision.change",
			},
		},
	}
}

func setInputs(inv *invocation, body object) error {
	editor, err := inv.newInputEditor(body)
	if err != nil {
		return err
	}
	return editor.fill(inv)
}

func (inv *invocation) newInputEditor(body object) (valueEditor, error) {
	editor := valueEditor{
		plainValues: objectAt(body, "inputs"), secrets: objectAt(body, "secret_inputs"),
		remove: appendingTo(body, "remove_secret_inputs"),
	}
	editor.module, _ = body["module"].(string)
	if editor.module == "" {
		return editor, unusable(`Name the module with --module. "plangate module list" shows them.`)
	}
	var module struct {
		Latest    string            `json:"latest"`
		Variables []inputs.Variable `json:"variables"`
	}
	version, _ := body["version"].(string)
	if version == "" {
		if err := inv.get(client.Path("modules", editor.module), &module); err != nil {
			return editor, err
		}
		version = module.Latest
		if version == "" {
			return editor, exit(exitFailed, "%s has no approved version. See: plangate module version list %[1]s",
				editor.module)
		}
		body["version"] = version
	}
	err := inv.get(client.Path("modules", editor.module, "versions", version), &module)
	editor.variables = byName(module.Variables)
	return editor, err
}
