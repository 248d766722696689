package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
)

func settingNouns() []noun {
	return []noun{
		connectionNoun(), variableSetNoun(), runnerNoun(), stateNoun(), environmentNoun(), stepNoun(), channelNoun(),
		webhookNoun(), tenantNoun(),
	}
}

func connectionNoun() noun {
	crud := collection{path: "/connections", argument: "CONNECTION", what: "a connection", shared: []flagSpec{
		description, usableBy, flag(listFlag, "environments", "allow it only in these `environments`"),
		flag(listFlag, "resource-groups", "the resource `groups` that it is meant for"),
		flag(boolFlag, "disabled", "stop its use; --disabled=false allows it again"),
		flag(textFlag, "read-only-connection", "the `connection` that pull requests and drift checks get in its place"),
		flag(boolFlag, "read-only", "it cannot change anything, so it needs no read-only connection"),
	}}
	credentialFlags := func(more ...flagSpec) []flagSpec {
		return slices.Concat(more, secretFlags("secrets"), []flagSpec{
			flag(pairsFlag, "set=settings", "a setting that is not secret, as `name=value`; may be repeated"),
			flag(timeFlag, "expires=expires_at", "when the secret expires: a `time`, a date, or a duration such as 90d"),
		})
	}
	return noun{
		name: "connection", short: "Store credentials", columns: "name kind version usable_by disabled expires=expires_at",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			crud.create("--kind azure --usable-by group:billing --secret client_secret \\\n"+
				"    --set tenant_id=ID --set client_id=ID --set subscription_id=ID",
				credentialFlags(flag(textFlag, "kind", "its `kind`").choosing(enumOf[connection.New]("Kind")...))...).
				withNext("connection test {CONNECTION}"),
			crud.update("--environments prod"),
			{
				use: "rotate CONNECTION", route: "POST " + crud.recordPath() + "/versions",
				short:      "Replace a connection's secrets",
				long:       "The secrets and settings that you do not name stay as they are.",
				editedPath: crud.recordPath(), example: "--secret client_secret --expires 180d\n--remove-secret OLD_TOKEN",
				editBody: dropOldExpiry,
				flags: credentialFlags(bodyFile,
					flag(listFlag, "remove-secret=remove_secrets", "`names` of stored secrets to remove")),
			},
			crud.test("Test a connection by signing in with it", ""), crud.remove(),
		},
	}
}

// dropOldExpiry removes the old secret's expiry from the request, so that it does not become the new secret's. The
// service itself keeps the old expiry for as long as any old secret remains.
func dropOldExpiry(inv *invocation, body object) error {
	if !inv.cmd.Flags().Changed("expires") && !inv.cmd.Flags().Changed(bodyFile.name) {
		delete(body, "expires_at")
	}
	return nil
}

func runnerNoun() noun {
	crud := collection{path: "/runners", argument: "RUNNER", what: "a runner", shared: []flagSpec{
		flag(textFlag, "kind", "its `kind`, which can be local only in dev mode").
			choosing(enumOf[dispatch.Definition]("Kind")...),
		description, usableBy,
		flag(textFlag, "connection", "the `connection` that starts its runs"),
		flag(textFlag, "read-only-runner", "the `runner` that runs pull requests and drift checks in its place"),
		flag(textFlag, "repository=workflow.repository", "GitHub: the workflow's `repository`"),
		flag(textFlag, "workflow=workflow.file", "GitHub: the workflow's `file`"),
		flag(textFlag, "workflow-branch=workflow.branch", "GitHub: the workflow's `branch`"),
		flag(textFlag, "project=pipeline.project", "Azure DevOps: the pipeline's `project`"),
		flag(intFlag, "pipeline=pipeline.id", "Azure DevOps: the pipeline's `id`"),
		flag(textFlag, "pipeline-branch=pipeline.branch", "Azure DevOps: the pipeline's `branch`"),
	}}
	return noun{
		name:    "runner",
		short:   "Configure runners; without a subcommand, run an operation inside CI",
		columns: "name kind connection usable_by description",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			crud.create("--kind github --connection github --repository example/runs --usable-by everyone").
				withNext("runner test {RUNNER}"),
			crud.update("--usable-by group:billing"), crud.test("Test a runner's set-up without starting a run", ""),
			crud.remove(),
		},
	}
}

func stateNoun() noun {
	crud := collection{
		path: "/state-containers", argument: "CONTAINER", what: "a state container",
		shared: []flagSpec{description, usableBy},
	}
	return noun{
		name:    "state-container",
		short:   "Register the Blob containers that hold state",
		columns: "name account=storage_account container usable_by",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			crud.create("--subscription ID --resource-group state --storage-account examplestate --container tfstate",
				flag(textFlag, "subscription=subscription_id", "the subscription's `id`"),
				flag(textFlag, "resource-group", "the resource `group`"),
				flag(textFlag, "storage-account", "the storage `account`"),
				flag(textFlag, "container", "the Blob `container`")).
				withNext("state-container test {CONTAINER} --connection CONNECTION"),
			crud.update("--usable-by everyone"),
			crud.test("Test a container's protections, and a connection's access to it", "--connection azure-billing",
				flag(textFlag, "connection", "the `connection` to try")),
			crud.remove(),
		},
	}
}

// freezeCommands returns the commands that freeze and unfreeze applies for the record at a path.
func freezeCommands(argument, path, where string) []commandSpec {
	return []commandSpec{
		{
			use: "freeze" + argument, route: "PUT " + path + "/freeze", short: "Stop every apply in " + where,
			example: `--reason "Year-end close" --until 3d`,
			flags: []flagSpec{
				flag(textFlag, "reason", "`text` that says why"),
				flag(timeFlag, "until", "when it ends: a `time`, a date, or a duration such as 12h"),
			},
		},
		{use: "unfreeze" + argument, route: "DELETE " + path + "/freeze", short: "End the freeze of " + where},
	}
}

func environmentNoun() noun {
	crud := collection{path: "/environments", argument: "ENVIRONMENT", what: "an environment", shared: []flagSpec{
		description,
		flag(textFlag, "preset", "the `preset` whose gates to start from").choosing(presetNames()...),
		flag(intFlag, "approvals=gates.approvals", "how `many` approvals a plan needs"),
		flag(listFlag, "approvers=gates.approvers", "`who` may approve: user:ID or group:ID"),
		flag(boolFlag, "authors-may-approve=gates.authors_may_approve", "count the votes of a change's authors"),
		flag(boolFlag, "plan-gate=gates.plan_gate", "hold each plan until an approver releases it"),
		flag(boolFlag, "trust-pull-requests=gates.trust_pull_requests",
			"plan pull requests at once, so that anyone who can push a branch runs code with the credentials"),
		flag(boolFlag, "library-modules-only=gates.library_modules_only", "allow only modules from the tenant's library"),
		flag(intFlag, "plan-minutes=gates.plan_minutes", "`minutes` for which a plan can be applied"),
		flag(intFlag, "fresh-apply-minutes=gates.fresh_apply_minutes", "`minutes` for which a fresh apply waits for review"),
		flag(jsonFlag, "windows=gates.windows", "maintenance windows, as a `JSON` list"),
		flag(textFlag, "time-zone=gates.time_zone", "the windows' time `zone`"),
		flag(intFlag, "default-life-hours=gates.default_life_hours", "`hours` until a new deployment's end date"),
		flag(intFlag, "longest-life-hours=gates.longest_life_hours", "the most `hours` that a deployment may live"),
		flag(intFlag, "expiry-notice-hours=gates.expiry_notice_hours", "`hours` of warning before an end date; 72 if absent"),
		flag(boolFlag, "unattended-expiry=gates.unattended_expiry", "let an expiry acknowledge that it destroys things"),
		flag(listFlag, "steps", "all the `steps` that its deployments must run, in order"),
	}}
	create := crud.create("--preset prod\n--preset prod --plan-gate\n--approvals 3")
	update := crud.update("--approvals 2\n" +
		`--time-zone Europe/Oslo --windows '[{"days": ["tue"], "start": "22:00", "end": "23:30"}]'`)
	list, show := crud.list(), crud.show()
	list.after, show.after = noteTenantFreeze, noteTenantFreeze
	return noun{
		name: "environment", short: "Set the gates that deployments must pass",
		columns: "name approvals=gates.approvals plan_gate=gates.plan_gate frozen=freeze.reason " +
			"until=freeze.until description",
		verbs: append([]commandSpec{
			list, show, create.withEditBody(applyPreset), update.withEditBody(applyPreset), crud.remove(),
		}, freezeCommands(" ENVIRONMENT", crud.recordPath(), "an environment")...),
	}
}

// noteTenantFreeze keeps environments from looking open while the whole tenant is frozen.
func noteTenantFreeze(inv *invocation, _ []byte) {
	var settings struct{ Freeze *environment.Freeze }
	if err := inv.get("/tenant", &settings); err != nil {
		inv.note("Warning: it is not known whether the tenant is frozen. %v", err)
	} else if settings.Freeze.IsActive(time.Now()) {
		inv.note("Every environment is frozen with the tenant, by %s: %s", settings.Freeze.By.Name, settings.Freeze.Reason)
	}
}

func presetNames() []string { return enumOf[environment.Definition]("Preset") }

// applyPreset makes --preset replace an environment's gates, and lets the flags for single gates change the result. The
// service takes either a preset or gates, so a request with both is sent as gates alone.
func applyPreset(inv *invocation, body object) error {
	gateFlags := slices.DeleteFunc(slices.Clone(inv.flags), func(f flagSpec) bool {
		return !inv.given(f) || !strings.HasPrefix(f.path, "gates.")
	})
	if len(gateFlags) == 0 {
		if inv.flagText("preset") != "" && inv.editedPath != "" {
			delete(body, "gates")
		}
		return nil
	}
	preset, _ := body["preset"].(string)
	if preset == "" {
		return nil
	}
	gates, ok := environment.Preset(preset)
	if !ok {
		return unusable("--preset: %q is not a preset. Choose from: %s.", preset, strings.Join(presetNames(), ", "))
	}
	delete(body, "preset")
	body["gates"] = decode([]byte(literal(gates)))
	for _, f := range gateFlags {
		if err := inv.set(body, f); err != nil {
			return err
		}
	}
	return nil
}

func channelNoun() noun {
	crud := collection{path: "/channels", argument: "CHANNEL", what: "a channel", shared: append(secretFlags(""),
		flag(listFlag, "events", "the `events` to send").choosing(enumOf[notify.Filter]("Events")...),
		flag(listFlag, "environments", "only events in these `environments`"))}
	create := crud.create("--kind teams --events approval_needed,failed --secret url",
		flag(textFlag, "kind", "its `kind`").choosing(enumOf[notify.New]("Kind")...)).withNext("channel test {CHANNEL}")
	create.long = "Its secrets are url and, for a webhook, signing_secret."
	return noun{
		name: "channel", short: "Send notifications", columns: "name kind host events latest=latest_delivery.state",
		verbs: []commandSpec{
			crud.list(), crud.show(), create, crud.update("--environments prod"),
			{
				use: "test CHANNEL", route: "POST " + crud.recordPath() + "/test", short: "Send a test message",
				columns: "state problem",
				checkAnswer: func(answer []byte) error {
					if cell(lookup(answer, "state")) != string(notify.Delivered) {
						return exit(exitFailed, "The message was not delivered.")
					}
					return nil
				},
			},
			crud.remove(),
		},
	}
}

func webhookNoun() noun {
	crud := collection{path: "/webhooks", argument: "WEBHOOK", what: "a webhook", shared: []flagSpec{
		flag(textFlag, "repository", "`URL` of the repository or organization whose events it receives"),
	}}
	create := crud.create("--kind github --repository https://github.com/example",
		flag(textFlag, "kind", "its `kind`").choosing(string(connection.GitHub), string(connection.AzureDevOps)))
	create.columns = allFields
	create.long = "The webhook's secret is shown only once."
	return noun{
		name: "webhook", short: "Receive pushes and pull requests from a git host", columns: "name kind repository address",
		verbs: []commandSpec{
			crud.list(), crud.show(), create, crud.update("--repository https://github.com/example/infra"),
			{
				use: "deliveries WEBHOOK", route: "GET " + crud.recordPath() + "/history",
				short: "List the deliveries of the last week, with their outcomes", flags: []flagSpec{limit},
				columns: "received=received_at event sender outcome", after: noteDeliveryProblems,
			},
			{
				use: "rotate WEBHOOK", route: "POST " + crud.recordPath() + "/secret",
				short: "Replace a webhook's secret, and show it once", columns: allFields,
			},
			crud.remove(),
		},
	}
}

func noteDeliveryProblems(inv *invocation, answer []byte) {
	for _, delivery := range elements(lookup(answer, "items")) {
		for _, result := range elements(lookup(delivery, "results")) {
			if message := cell(lookup(result, "message")); message != "" {
				inv.note("%s, for %s: %s", cell(lookup(delivery, "event")), cell(lookup(result, "subject")), message)
			}
		}
	}
}

func tenantNoun() noun {
	return noun{name: "tenant", short: "Change settings that apply to the whole tenant", verbs: append([]commandSpec{
		{use: "show", route: "GET /tenant", short: "Show the tenant's settings"},
		{
			use: "update", route: "PUT /tenant", editedPath: "/tenant", short: "Change the tenant's settings",
			example: "--separate-module-approver",
			flags: []flagSpec{
				flag(boolFlag, "separate-module-approver", "forbid approving a module version that you added yourself"),
				flag(textFlag, "default-runner", "the `runner` that resolves module versions when nobody names one"),
				flag(jsonFlag, "engines", "engine versions with their checksums, as a `JSON` list that replaces the old"),
				bodyFile,
			},
		},
	}, freezeCommands("", "/tenant", "the tenant")...)}
}
