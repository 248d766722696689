package cli

import (
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

const (
	resources   = oneDeployment + "/resources"
	oneResource = resources + "/{RESOURCE}"
	planNext    = "plan {DEPLOYMENT}"
)

func resourceNoun() noun {
	const long = "Values are read as the module's variables say: text as it is, and any other type as HCL or JSON.\n" +
		"--var wins over --var-file, and a later file over an earlier one."
	flags := append([]field{
		flag(aText, "version", "the module's `version`; for a new Resource, the latest if absent"),
		option(repeats, "var", "an input, as `name=value`; may be repeated"),
		option(repeats, "var-file", "inputs from a .tfvars or JSON `file`, or - for standard input; may be repeated"),
		option(repeats, "ref",
			"an input from another Resource's output or a part of it, as `name=resource.output`; may be repeated"),
		flag(pairs, "alias=aliases", "which alias configures a provider, as `provider=alias`; may be repeated"),
		wholeBody,
	}, formSecretFlags("")...)
	return noun{
		name: "resource", short: "Add, change and remove a deployment's Resources", columns: "name module version address",
		calls: []call{
			{use: "list DEPLOYMENT", route: "GET " + resources, short: "List a deployment's Resources"},
			{use: "show DEPLOYMENT RESOURCE", route: "GET " + oneResource, short: "Show a Resource", columns: allFields},
			{
				use: "add DEPLOYMENT RESOURCE", route: "POST " + resources, short: "Add a Resource", long: long,
				example: "--module postgres --var-file db.tfvars --secret password\n" +
					`--module postgres --var size=32 --var 'zones=["1", "2"]' --ref subnet_id=network.subnet_id` + "\n" +
					`--module postgres --ref 'subnet_id=network.subnets["db"].id'`,
				flags: append([]field{flag(aText, "module", "the `module` that it is an instance of")}, flags...),
				fixed: object{"name": argumentValue("RESOURCE")}, amend: setInputs, next: planNext,
			},
			{
				use: "update DEPLOYMENT RESOURCE", route: "PUT " + oneResource, edits: oneResource,
				short: "Change a Resource's inputs, version or name", long: long + "\nOther inputs stay as they are.",
				example: "--version 2.0.1 --var size=64", amend: setInputs, next: planNext,
				flags: append([]field{
					flag(aText, "rename=name", "its new `name`, which plans no change"),
					option(aList, "unset", "`inputs` to take back to their defaults, plain or secret"),
				}, flags...),
			},
			{
				use: "remove DEPLOYMENT RESOURCE", route: "DELETE " + oneResource, example: "\n--mode forget",
				short: "Remove a Resource, so that the next apply destroys or forgets it", next: planNext,
				flags:   []field{flag(aText, "mode", "`destroy` (the default), or forget to leave it running")},
				columns: "deployment=name revision=revision.number change=revision.change",
			},
		},
	}
}

func setInputs(s *session, body object) error {
	f, err := s.newForm(body)
	if err != nil {
		return err
	}
	return f.fill(s)
}

func (s *session) newForm(body object) (form, error) {
	f := form{
		open: within(body, "inputs"), secrets: within(body, "secret_inputs"), remove: removing(body, "remove_secret_inputs"),
	}
	f.module, _ = body["module"].(string)
	if f.module == "" {
		return f, unusable(`Name the module with --module. "plangate module list" shows them.`)
	}
	var module struct {
		Latest    string            `json:"latest"`
		Variables []inputs.Variable `json:"variables"`
	}
	version, _ := body["version"].(string)
	if version == "" {
		if err := s.get(client.Path("modules", f.module), &module); err != nil {
			return f, err
		}
		version = module.Latest
		if version == "" {
			return f, exit(exitFailed, "%s has no approved version. See: plangate module version list %[1]s", f.module)
		}
		body["version"] = version
	}
	err := s.get(client.Path("modules", f.module, "versions", version), &module)
	f.variables = byName(module.Variables)
	return f, err
}
