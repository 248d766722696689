package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const evidenceColumns = "sequence at actor=actor.name action subject"

func engineNames() []string { return enumOf[protocol.Engine]("Name") }

func deploymentNouns() []noun {
	return []noun{deploymentNoun(), resourceNoun(), operationNoun(), promotionNoun(), objectNoun()}
}

func deploymentNoun() noun {
	crud := collection{path: "/deployments", argument: "DEPLOYMENT", what: "a deployment", shared: append([]flagSpec{
		flag(textFlag, "environment", "the `environment` whose gates it must pass"),
		flag(textFlag, "runner", "the `runner` that its operations run on"),
		flag(textFlag, "owner", "the `team` that is responsible for it"),
		flag(textFlag, "project", "the `project` that it belongs to"),
		description,
		option(repeatedFlag, "link", "link a connection, as `alias=connection`; may be repeated"),
		flag(textFlag, "state-container=state.container", "the `container` that holds its state"),
		flag(textFlag, "state-alias=state.alias", "the `alias` whose connection signs in to the state container"),
		flag(textFlag, "state-key=state.key", "the `key` of an existing state to adopt"),
		flag(textFlag, "engine=engine.name", "the engine's `name`").choosing(engineNames()...),
		flag(textFlag, "engine-version=engine.version", "the engine's `version`"),
		flag(intFlag, "drift-hours=drift.every_hours", "`hours` between drift checks; 0 turns them off"),
		flag(repeatedFlag, "volatile-data", "`address` of a data source to leave out of the fingerprint; may be repeated"),
		flag(listFlag, "steps", "all the `steps` that it runs after its environment's, in order"),
		flag(textFlag, "repository=source.repository.url", "`URL` of a root module's repository, in place of Resources"),
		flag(textFlag, "connection=source.repository.connection", "the `connection` that reads the repository"),
		flag(textFlag, "branch=source.branch", "the `branch` to deploy"),
		flag(textFlag, "path=source.path", "the root module's `directory` in the repository"),
		flag(textFlag, "pipeline=source.pipeline", "the last `stage` that a push runs").
			choosing(enumOf[deployment.Source]("Pipeline")...),
		flag(listFlag, "variable-files=source.variable_files", ".tfvars `files` in the repository"),
		flag(textFlag, "workspace=source.workspace", "the `workspace` whose name and state it uses"),
		option(listFlag, "variable-set", "`sets` of variables to add; a later set overrides an earlier one"),
		option(repeatedFlag, "ref",
			"a variable from another deployment's output, as `name=deployment/output`; may be repeated"),
		flag(listFlag, "share-outputs-with", "all the `deployments` that may use its outputs"),
		flag(textFlag, "promote-from", "the `deployment` in which each version must be applied first"),
		flag(boolFlag, "auto-promote", "take and plan each version as soon as it has been applied there"),
		endDate,
	}, variableFlags()...)}
	copying := append([]flagSpec{
		flag(textFlag, "environment", "another `environment`"), flag(textFlag, "runner", "another `runner`"),
		flag(listFlag, "variable-set=variable_sets", "other `sets` of variables, in place of the original's"),
	}, variableFlags()...)
	const copyHelp = "Name each secret as RESOURCE.INPUT, or as the root module's variable."
	create := crud.create("--environment prod --runner github --owner billing --project invoices \\\n" +
		"    --link main=azure-billing --state-container tfstate\n" +
		"--environment prod --runner github --owner billing --project invoices \\\n" +
		"    --repository https://github.com/example/infra --branch main --variable-set shared --secret password").
		withEditBody(setNewDefinition).withVariablesHelp().
		withNext("resource add {DEPLOYMENT} NAME --module MODULE, or plangate plan {DEPLOYMENT}")
	create.run = createDeployment
	show := crud.show()
	show.show = showDeployment
	return noun{
		name: "deployment", short: "Create, find and change deployments",
		columns: "name environment status owner revision=revision.number review=under_review drifted=drift.outside",
		verbs: []commandSpec{
			crud.list(flag(textFlag, "search", "`part` of the name, owner or project"),
				flag(textFlag, "environment", "only those in this `environment`"),
				flag(textFlag, "status", "only those with this `status`").choosing(enumOf[deployment.Filter]("Status")...),
				flag(boolFlag, "drifted", "only those that have drifted"),
				flag(boolFlag, "attention", "only those that wait for an approver")).withShow(showItems(showDeployments)),
			show, create,
			crud.update("--drift-hours 24\n--var size=64 --var 'zones=[\"1\", \"2\"]' --variable-set shared\n"+
				"--ref subnet_id=network/subnet_id\n--promote-from billing-test", unsetVariables,
				option(listFlag, "remove-variable-set", "`sets` of variables to use no longer")).
				withEditBody(updateDefinition).withVariablesHelp(),
			crud.remove(flag(boolFlag, "abandon", "delete it although it has infrastructure, which then stays unmanaged")),
			{
				use: "outputs DEPLOYMENT", route: "GET " + oneDeployment + "/outputs",
				short: "Show the outputs of the latest apply", show: showOutputs,
			},
			dependenciesCommand(), extendCommand(), keepCommand(),
			{
				use: "revisions DEPLOYMENT", route: "GET " + oneDeployment + "/revisions",
				short:   "List a deployment's revisions",
				columns: "number at author=author.name change", flags: []flagSpec{limit},
			},
			{
				use: "revision DEPLOYMENT NUMBER", route: "GET " + oneDeployment + "/revisions/{NUMBER}",
				short: "Show the content of a revision", columns: allFields,
			},
			{
				use: "restore DEPLOYMENT NUMBER", route: "POST " + oneDeployment + "/revisions/{NUMBER}/restore",
				short: "Restore the Resources of an earlier revision, and say what that removes", next: planNext,
				flags: []flagSpec{doNotAsk}, run: restoreRevision,
			},
			{
				use: "evidence DEPLOYMENT", route: "GET " + oneDeployment + "/evidence", short: "List a deployment's evidence",
				columns: evidenceColumns, flags: []flagSpec{limit},
			},
			{
				use: "clone DEPLOYMENT COPY", route: "POST " + oneDeployment + "/clone", next: "plan {name}",
				short: "Copy a deployment, without its secrets or its state", long: copyHelp, editBody: setCloneValues,
				example: "--environment test --secret db.password", fixed: object{"name": argumentValue("COPY")},
				flags: append([]flagSpec{
					flag(textFlag, "state-container", "another state `container`"),
					flag(listFlag, "variable-files", "other .tfvars `files`, for a repository deployment"),
					flag(textFlag, "workspace", "another `workspace`, for a repository deployment"),
					flag(pairsFlag, "link=connections", "another connection, as `alias=connection`; may be repeated"), bodyFile,
				}, copying...),
			},
			{
				use: "export DEPLOYMENT", route: "GET " + oneDeployment + "/export",
				short: "Print a deployment as one file without secrets", example: "> deployment.json", run: download,
			},
			{
				use: "import", route: "POST /deployments/import", short: "Create a deployment from an exported file",
				long: copyHelp, next: "plan {name}", editBody: setImportValues, run: createDeployment,
				example: "--file deployment.json --name billing-test --secret db.password",
				flags: append([]flagSpec{
					bodyFile, flag(textFlag, "name", "another `name`"),
					flag(textFlag, "workspace=source.workspace", "another `workspace`, for a repository deployment"),
				}, copying...),
			},
			{
				use: "adopt DEPLOYMENT", route: "PUT " + oneDeployment + "/adoption", next: planNext, editBody: setAdoption,
				short: "Set the imports and moves of the next apply", long: "They replace those that were set before.",
				example: "--import module.network.azurerm_subnet.main=/subscriptions/ID/subnets/main\n" +
					"--move module.old=module.network",
				flags: []flagSpec{
					option(repeatedFlag, "import", "an object to import, as `address=id`; may be repeated"),
					option(repeatedFlag, "move", "an object to move, as `from=to`; may be repeated"), bodyFile,
				},
			},
			operationCommand(protocol.Unlock, "Remove a lock that a lost runner left on the state", "--state-lock LOCK_ID",
				flag(textFlag, "state-lock", "the lock's `id`, as the failed operation shows it")),
		},
	}
}

func operationNoun() noun {
	return noun{name: "operation", short: "See a deployment's plans and applies", verbs: []commandSpec{
		{
			use: "list DEPLOYMENT", route: "GET " + operations, short: "List operations, newest first", example: "--limit 10",
			columns: "number kind status verdict=plan.verdict by=requested_by.name started=created_at",
			flags:   []flagSpec{limit},
		},
		{
			use: "show DEPLOYMENT NUMBER", route: "GET " + oneOperation,
			short: "Show every field of an operation",
			show:  showOperationFields,
		},
		{
			use: "follow DEPLOYMENT NUMBER", route: "GET " + oneOperation,
			short: "Wait for an operation to end, and exit as plan or apply would", run: followNumbered,
		},
		{use: "votes DEPLOYMENT NUMBER", route: "GET " + approvals, short: "Show the votes on a plan"},
		{
			use: "evidence DEPLOYMENT NUMBER", route: "GET " + oneOperation + "/evidence",
			short: "List an operation's evidence", columns: evidenceColumns,
		},
		{
			use: "review-break-glass DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/break-glass-review",
			short: "Mark someone else's break-glass apply as reviewed", show: showStatus,
			example: `--comment "The outage justified it"`,
			flags:   []flagSpec{flag(textFlag, "comment", "`text` that says what you found")},
		},
		{
			use: "review-violation DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/violation-review",
			short: "Mark the guardrail violations of an apply as reviewed", show: showStatus,
			example: `--comment "It holds only test data"`,
			flags:   []flagSpec{flag(textFlag, "comment", "`text` that says why they are acceptable")},
		},
	}}
}

// setLinks applies --link ALIAS=CONNECTION. An alias keeps its other settings, and is removed if CONNECTION is empty.
func setLinks(inv *invocation, body object) error {
	return inv.eachPair("link", func(alias, connection string) error {
		aliases := objectAt(body, "connections")
		if connection == "" {
			delete(aliases, alias)
		} else {
			objectAt(aliases, alias)["connection"] = connection
		}
		return nil
	})
}

// setImportValues sets the variables, and moves each secret named RESOURCE.INPUT into its Resource.
func setImportValues(inv *invocation, body object) error {
	if !inv.cmd.Flags().Changed(bodyFile.name) {
		return unusable("Give the exported file with --file.")
	}
	if err := inv.setCopyValues(body, nil); err != nil {
		return err
	}
	list, _ := body["resources"].([]any)
	for name, value := range objectAt(body, "secret_inputs") {
		owner, input, _ := strings.Cut(name, ".")
		i := slices.IndexFunc(list, func(r any) bool {
			resource, _ := r.(object)
			return resource["name"] == owner
		})
		if i < 0 || input == "" {
			return unusable("%q is not RESOURCE.INPUT for a Resource of the file.", name)
		}
		resource, _ := list[i].(object)
		objectAt(resource, "secret_inputs")[input] = value
	}
	delete(body, "secret_inputs")
	return nil
}

// addressPair splits at the first equals sign that is not within an address's quoted key.
var addressPair = regexp.MustCompile(`^((?:[^="]|"(?:[^"\\]|\\.)*")+)=(.+)$`)

func setAdoption(inv *invocation, body object) error {
	for _, kind := range []struct{ flag, left, right string }{{"import", "to", "id"}, {"move", "from", "to"}} {
		for _, pair := range inv.flagList(kind.flag) {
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
