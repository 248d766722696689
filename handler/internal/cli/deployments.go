package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

const evidenceColumns = "sequence at actor=actor.name action subject"

func deploymentNouns() []noun {
	return []noun{deploymentNoun(), resourceNoun(), operationNoun()}
}

func deploymentNoun() noun {
	k := collection{path: "/deployments", argument: "DEPLOYMENT", what: "a deployment", shared: append([]field{
		flag(aText, "environment", "the `environment` whose gates it passes"),
		flag(aText, "runner", "the `runner` that its operations run on"),
		flag(aText, "owner", "the `team` that answers for it"),
		flag(aText, "project", "the `project` that it belongs to"),
		description,
		option(repeats, "link", "link a connection, as `alias=connection`; may be repeated"),
		flag(aText, "state-container=state.container", "the `container` that holds its state"),
		flag(aText, "state-alias=state.alias", "the `alias` that reaches the state"),
		flag(aText, "state-key=state.key", "the `key` of an existing state to adopt"),
		flag(aText, "engine=engine.name", "`name`: opentofu or terraform"),
		flag(aText, "engine-version=engine.version", "the engine's `version`"),
		flag(aNumber, "drift-hours=drift.every_hours", "`hours` between drift checks"),
		flag(repeats, "volatile-data", "`address` of a data source to leave out of the fingerprint; may be repeated"),
		flag(aText, "repository=source.repository.url", "`URL` of a root module's repository, in place of Resources"),
		flag(aText, "connection=source.repository.connection", "the `connection` that reads the repository"),
		flag(aText, "branch=source.branch", "the `branch` to deploy"),
		flag(aText, "path=source.path", "the root module's `directory` in the repository"),
		flag(aText, "pipeline=source.pipeline", "what a push runs: validate, plan or `apply`"),
		flag(aList, "variable-files=source.variable_files", ".tfvars `files` in the repository"),
		flag(aText, "workspace=source.workspace", "the `workspace` whose name and state it uses"),
		option(aList, "variable-set", "`sets` of variables to add; a later one wins"),
	}, variableFlags()...)}
	copying := append([]field{
		flag(aText, "environment", "another `environment`"), flag(aText, "runner", "another `runner`"),
		flag(aList, "variable-set=variable_sets", "other `sets` of variables, in place of the original's"),
	}, variableFlags()...)
	const copyHelp = "Name each secret as RESOURCE.INPUT, or as the root module's variable."
	create := k.create("--environment prod --runner github --owner billing --project invoices \\\n" +
		"    --link main=azure-billing --state-container tfstate\n" +
		"--environment prod --runner github --owner billing --project invoices \\\n" +
		"    --repository https://github.com/example/infra --branch main --variable-set shared --secret password").
		amended(defineNew).withVariablesHelp().
		then("resource add {DEPLOYMENT} NAME --module MODULE, or plangate plan {DEPLOYMENT}")
	create.run = createDeployment
	show := k.show()
	show.show = showDeployment
	return noun{
		name: "deployment", short: "Create, find and change deployments",
		columns: "name environment status owner revision=revision.number review=under_review drifted=drift.outside",
		calls: []call{
			k.list(flag(aText, "search", "`part` of the name, owner or project"),
				flag(aText, "environment", "only those in this `environment`"),
				flag(aText, "status", "only those with this `status`: new, pending, applied, failed, unknown or destroyed"),
				flag(aSwitch, "drifted", "only those that have drifted"),
				flag(aSwitch, "attention", "only those that wait for an approver")),
			show, create,
			k.update("--drift-hours 24\n--var size=64 --var 'zones=[\"1\", \"2\"]' --variable-set shared", unsetVariables,
				option(aList, "remove-variable-set", "`sets` of variables to use no longer")).
				amended(redefine).withVariablesHelp(),
			k.remove(flag(aSwitch, "abandon", "delete it although it has infrastructure, which then stays unmanaged")),
			{
				use: "outputs DEPLOYMENT", route: "GET " + oneDeployment + "/outputs",
				short: "Show the outputs of the latest apply", show: showOutputs,
			},
			{
				use: "revisions DEPLOYMENT", route: "GET " + oneDeployment + "/revisions", short: "List a deployment's revisions",
				columns: "number at author=author.name change", flags: []field{limit},
			},
			{
				use: "revision DEPLOYMENT NUMBER", route: "GET " + oneDeployment + "/revisions/{NUMBER}",
				short: "Show what a revision holds", columns: allFields,
			},
			{
				use: "restore DEPLOYMENT NUMBER", route: "POST " + oneDeployment + "/revisions/{NUMBER}/restore",
				short: "Bring back the Resources of an earlier revision", next: planNext,
			},
			{
				use: "evidence DEPLOYMENT", route: "GET " + oneDeployment + "/evidence", short: "List a deployment's evidence",
				columns: evidenceColumns, flags: []field{limit},
			},
			{
				use: "clone DEPLOYMENT COPY", route: "POST " + oneDeployment + "/clone", next: "plan {name}",
				short: "Copy a deployment, without its secrets or its state", long: copyHelp, amend: setCloneValues,
				example: "--environment test --secret db.password", fixed: object{"name": argumentValue("COPY")},
				flags: append([]field{
					flag(aText, "state-container", "another state `container`"),
					flag(aList, "variable-files", "other .tfvars `files`, for a repository deployment"),
					flag(aText, "workspace", "another `workspace`, for a repository deployment"),
					flag(pairs, "link=connections", "another connection, as `alias=connection`; may be repeated"), wholeBody,
				}, copying...),
			},
			{
				use: "export DEPLOYMENT", route: "GET " + oneDeployment + "/export",
				short: "Print a deployment as one file without secrets", example: "> deployment.json", run: download,
			},
			{
				use: "import", route: "POST /deployments/import", short: "Create a deployment from an exported file",
				long: copyHelp, next: "plan {name}", amend: setImportValues, run: createDeployment,
				example: "--file deployment.json --name billing-test --secret db.password",
				flags: append([]field{
					wholeBody, flag(aText, "name", "another `name`"),
					flag(aText, "workspace=source.workspace", "another `workspace`, for a repository deployment"),
				}, copying...),
			},
			{
				use: "adopt DEPLOYMENT", route: "PUT " + oneDeployment + "/adoption", next: planNext, amend: setAdoption,
				short: "Set the imports and moves of the next apply", long: "They replace those that were set before.",
				example: "--import module.network.azurerm_subnet.main=/subscriptions/ID/subnets/main\n" +
					"--move module.old=module.network",
				flags: []field{
					option(repeats, "import", "an object to import, as `address=id`; may be repeated"),
					option(repeats, "move", "an object to move, as `from=to`; may be repeated"), wholeBody,
				},
			},
			starting("unlock", "Remove a lock that a lost runner left on the state", "--state-lock LOCK_ID",
				flag(aText, "state-lock", "the lock's `id`, as the failed operation shows it")),
		},
	}
}

func operationNoun() noun {
	return noun{name: "operation", short: "See a deployment's plans and applies", calls: []call{
		{
			use: "list DEPLOYMENT", route: "GET " + operations, short: "List operations, newest first", example: "--limit 10",
			columns: "number kind status verdict=plan.verdict by=requested_by.name started=created_at", flags: []field{limit},
		},
		{use: "show DEPLOYMENT NUMBER", route: "GET " + oneOperation, short: "Show all about an operation"},
		{
			use: "follow DEPLOYMENT NUMBER", route: "GET " + oneOperation,
			short: "Wait for an operation's end, and exit as plan or apply would", run: followNumbered,
		},
		{use: "votes DEPLOYMENT NUMBER", route: "GET " + approvals, short: "Show the votes on a plan"},
		{
			use: "evidence DEPLOYMENT NUMBER", route: "GET " + oneOperation + "/evidence",
			short: "List an operation's evidence", columns: evidenceColumns,
		},
		{
			use: "review-break-glass DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/break-glass-review",
			short: "Clear the flag of someone else's break-glass apply", show: showStanding,
			example: `--comment "The outage justified it"`,
			flags:   []field{flag(aText, "comment", "`text` that says what you found")},
		},
		{
			use: "review-violation DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/violation-review",
			short: "Clear the mark of an apply that left what a guardrail objects to", show: showStanding,
			example: `--comment "It holds only test data"`,
			flags:   []field{flag(aText, "comment", "`text` that says why it may stay")},
		},
	}}
}

// setLinks keeps the rest of an alias, and removes one that is given no connection.
func setLinks(s *session, body object) error {
	if s.text("drift-hours") == "0" && s.cmd.Flags().Changed("drift-hours") {
		delete(body, "drift")
	}
	return s.eachPair("link", func(alias, connection string) error {
		aliases := within(body, "connections")
		if connection == "" {
			delete(aliases, alias)
		} else {
			within(aliases, alias)["connection"] = connection
		}
		return nil
	})
}

// setImportValues sets the variables, and moves each secret named RESOURCE.INPUT into its Resource.
func setImportValues(s *session, body object) error {
	if !s.cmd.Flags().Changed(wholeBody.name) {
		return unusable("Give the exported file with --file.")
	}
	if err := s.setCopyValues(body, nil); err != nil {
		return err
	}
	list, _ := body["resources"].([]any)
	for name, value := range within(body, "secret_inputs") {
		owner, input, _ := strings.Cut(name, ".")
		i := slices.IndexFunc(list, func(r any) bool {
			resource, _ := r.(object)
			return resource["name"] == owner
		})
		if i < 0 || input == "" {
			return unusable("%q is not RESOURCE.INPUT for a Resource of the file.", name)
		}
		resource, _ := list[i].(object)
		within(resource, "secret_inputs")[input] = value
	}
	delete(body, "secret_inputs")
	return nil
}

// addressPair splits at the first equals sign that is not within an address's quoted key.
var addressPair = regexp.MustCompile(`^((?:[^="]|"(?:[^"\\]|\\.)*")+)=(.+)$`)

func setAdoption(s *session, body object) error {
	for _, kind := range []struct{ flag, left, right string }{{"import", "to", "id"}, {"move", "from", "to"}} {
		for _, pair := range s.texts(kind.flag) {
			parts := addressPair.FindStringSubmatch(pair)
			if parts == nil {
				return unusable("--%s takes an address, an equals sign and a value.", kind.flag)
			}
			list, _ := body[kind.flag+"s"].([]any)
			body[kind.flag+"s"] = append(list, object{kind.left: parts[1], kind.right: parts[2]})
		}
	}
	return nil
}

// showDeployment gives one line to each declared variable, provider and remote module, whose fields would fill pages.
func showDeployment(s *session, answer []byte) error {
	var d storedDeployment
	if err := json.Unmarshal(answer, &d); err != nil {
		return fmt.Errorf("reading the deployment: %w", err)
	}
	if err := s.printFields(answer, "resolution", "checkout.variables"); err != nil {
		return err
	}
	s.line("")
	shortSection(s, bold, "Variables of the root module", d.Checkout.Variables, func(v inputs.Variable) string {
		text := v.Name + ": " + shorten(v.Type, descriptionWidth)
		if v.Required || v.Sensitive || v.Ephemeral {
			text += " " + defaultOf(v)
		}
		return text
	})
	s.printResolution(d.Resolution)
	return nil
}

func showOutputs(s *session, answer []byte) error {
	owners, _ := decode(lookup(answer, "resources")).(object)
	if len(owners) == 0 {
		s.note("There are none.")
	}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		outputs, _ := owners[owner].(object)
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			output, _ := outputs[name].(object)
			value := literal(output["value"])
			if output["sensitive"] == true {
				value = "(secret)"
			}
			s.line("%s = %s", strings.TrimPrefix(owner+"."+name, "."), value)
		}
	}
	return nil
}
