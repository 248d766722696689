package cli

import (
	"slices"
	"strings"
)

func settingNouns() []noun {
	return []noun{
		connectionNoun(), variableSetNoun(), runnerNoun(), stateNoun(), environmentNoun(), channelNoun(), webhookNoun(),
		tenantNoun(),
	}
}

func connectionNoun() noun {
	k := collection{path: "/connections", argument: "CONNECTION", what: "a connection", shared: []field{
		description, usableBy, flag(aList, "environments", "allow it only in these `environments`"),
		flag(aList, "resource-groups", "the resource `groups` that it is meant for"),
		flag(aSwitch, "disabled", "stop its use; --disabled=false allows it again"),
	}}
	material := func(more ...field) []field {
		return slices.Concat(more, secretFlags("secrets"), []field{
			flag(pairs, "set=settings", "a setting that is not secret, as `name=value`; may be repeated"),
			flag(aTime, "expires=expires_at", "when the secret ends: a `time`, a date, or a span such as 90d"),
		})
	}
	return noun{
		name: "connection", short: "Keep credentials", columns: "name kind version usable_by disabled expires=expires_at",
		calls: []call{
			k.list(), k.show(),
			k.create("--kind azure --usable-by group:billing --secret client_secret \\\n"+
				"    --set tenant_id=ID --set client_id=ID --set subscription_id=ID",
				material(flag(aText, "kind", "`kind`: azure, aws, google, env, github, azure-devops or git"))...).
				then("connection test {CONNECTION}"),
			k.update("--environments prod"),
			{
				use: "rotate CONNECTION", route: "POST " + k.one() + "/versions", short: "Replace a connection's secrets",
				long:  "The secrets and settings that you do not name stay as they are.",
				edits: k.one(), example: "--secret client_secret --expires 180d\n--remove-secret OLD_TOKEN", amend: dropOldExpiry,
				flags: material(wholeBody, flag(aList, "remove-secret=remove_secrets", "`names` of stored secrets to remove")),
			},
			k.test("Sign in as a connection", ""), k.remove(),
		},
	}
}

// dropOldExpiry keeps the end of the old secret from becoming that of the new one. The service keeps it for as long as
// an old secret stays.
func dropOldExpiry(s *session, body object) error {
	if !s.cmd.Flags().Changed("expires") && !s.cmd.Flags().Changed(wholeBody.name) {
		delete(body, "expires_at")
	}
	return nil
}

func runnerNoun() noun {
	k := collection{path: "/runners", argument: "RUNNER", what: "a runner", shared: []field{
		flag(aText, "kind", "`kind`: github or azure-devops"), description, usableBy,
		flag(aText, "connection", "the `connection` that starts its runs"),
		flag(aText, "repository=workflow.repository", "GitHub: the workflow's `repository`"),
		flag(aText, "workflow=workflow.file", "GitHub: the workflow's `file`"),
		flag(aText, "workflow-branch=workflow.branch", "GitHub: the workflow's `branch`"),
		flag(aText, "project=pipeline.project", "Azure DevOps: the pipeline's `project`"),
		flag(aNumber, "pipeline=pipeline.id", "Azure DevOps: the pipeline's `id`"),
		flag(aText, "pipeline-branch=pipeline.branch", "Azure DevOps: the pipeline's `branch`"),
	}}
	return noun{
		name:    "runner",
		short:   "Say where operations run; by itself, carry one out inside CI",
		columns: "name kind connection usable_by description",
		calls: []call{
			k.list(), k.show(),
			k.create("--kind github --connection github --repository example/runs --usable-by everyone").
				then("runner test {RUNNER}"),
			k.update("--usable-by group:billing"), k.test("Test a runner's set-up without starting a run", ""), k.remove(),
		},
	}
}

func stateNoun() noun {
	k := collection{
		path: "/state-containers", argument: "CONTAINER", what: "a state container", shared: []field{description, usableBy},
	}
	return noun{
		name:    "state-container",
		short:   "Say where state is kept",
		columns: "name account=storage_account container usable_by",
		calls: []call{
			k.list(), k.show(),
			k.create("--subscription ID --resource-group state --storage-account examplestate --container tfstate",
				flag(aText, "subscription=subscription_id", "the subscription's `id`"),
				flag(aText, "resource-group", "the resource `group`"), flag(aText, "storage-account", "the storage `account`"),
				flag(aText, "container", "the Blob `container`")).
				then("state-container test {CONTAINER} --connection CONNECTION"),
			k.update("--usable-by everyone"),
			k.test("Test a container's protections, and a connection's access to it", "--connection azure-billing",
				flag(aText, "connection", "the `connection` to try")),
			k.remove(),
		},
	}
}

// freezing returns the commands that stop and allow applies at a path.
func freezing(argument, path, where string) []call {
	return []call{
		{
			use: "freeze" + argument, route: "PUT " + path + "/freeze", short: "Stop every apply in " + where,
			example: `--reason "Year-end close" --until 3d`,
			flags: []field{
				flag(aText, "reason", "`text` that says why"),
				flag(aTime, "until", "its end: a `time`, a date, or a span such as 12h"),
			},
		},
		{use: "unfreeze" + argument, route: "DELETE " + path + "/freeze", short: "Lift the freeze of " + where},
	}
}

func environmentNoun() noun {
	k := collection{path: "/environments", argument: "ENVIRONMENT", what: "an environment", shared: []field{
		description, flag(aText, "preset", "all the gates of the `preset` dev, test or prod"),
		flag(aNumber, "approvals=gates.approvals", "how `many` approvals a plan needs"),
		flag(aList, "approvers=gates.approvers", "`who` may approve: user:ID or group:ID"),
		flag(aSwitch, "authors-may-approve=gates.authors_may_approve", "count the votes of a change's authors"),
		flag(aSwitch, "plan-gate=gates.plan_gate", "hold each plan until an approver releases it"),
		flag(aSwitch, "trust-pull-requests=gates.trust_pull_requests",
			"plan pull requests at once, so that anyone who can push a branch runs code with the credentials"),
		flag(aSwitch, "library-modules-only=gates.library_modules_only", "allow only modules of the registry"),
		flag(aNumber, "plan-minutes=gates.plan_minutes", "`minutes` for which a plan can be applied"),
		flag(aNumber, "fresh-apply-minutes=gates.fresh_apply_minutes", "`minutes` for which a fresh apply holds its plan"),
		flag(aJSON, "windows=gates.windows", "maintenance windows, as a `JSON` list"),
		flag(aText, "time-zone=gates.time_zone", "the windows' time `zone`"),
	}}
	update := k.update("--approvals 2\n" +
		`--time-zone Europe/Oslo --windows '[{"days": ["tue"], "start": "22:00", "end": "23:30"}]'`)
	return noun{
		name: "environment", short: "Set the gates that deployments pass",
		columns: "name approvals=gates.approvals plan_gate=gates.plan_gate frozen=freeze.reason description",
		calls: append([]call{k.list(), k.show(), k.create("--preset prod"), update.amended(preferPreset), k.remove()},
			freezing(" ENVIRONMENT", k.one(), "an environment")...),
	}
}

// preferPreset lets a preset replace the gates that were read. The service refuses one beside gates that were given.
func preferPreset(s *session, body object) error {
	gatesGiven := slices.ContainsFunc(s.flags, func(f field) bool {
		return s.given(f) && strings.HasPrefix(f.path, "gates.")
	})
	if s.text("preset") != "" && !gatesGiven {
		delete(body, "gates")
	}
	return nil
}

func channelNoun() noun {
	k := collection{path: "/channels", argument: "CHANNEL", what: "a channel", shared: append(secretFlags(""),
		flag(aList, "events", "`events`: approval_needed, blocked, failed, drifted, break_glass, violation"),
		flag(aList, "environments", "only events in these `environments`"))}
	create := k.create("--kind teams --events approval_needed,failed --secret url",
		flag(aText, "kind", "`kind`: teams, slack or webhook")).then("channel test {CHANNEL}")
	create.long = "Its secrets are url and, for a webhook, signing_secret."
	return noun{
		name: "channel", short: "Send notifications", columns: "name kind host events latest=latest_delivery.state",
		calls: []call{
			k.list(), k.show(), create, k.update("--environments prod"),
			{
				use: "test CHANNEL", route: "POST " + k.one() + "/test", short: "Send a message now", columns: "state problem",
				judge: func(answer []byte) error {
					if cell(lookup(answer, "state")) != "delivered" {
						return exit(exitFailed, "The message was not delivered.")
					}
					return nil
				},
			},
			k.remove(),
		},
	}
}

func webhookNoun() noun {
	k := collection{path: "/webhooks", argument: "WEBHOOK", what: "a webhook", shared: []field{
		flag(aText, "repository", "`URL` of the repository or organization that it speaks for"),
	}}
	create := k.create("--kind github --repository https://github.com/example",
		flag(aText, "kind", "`kind`: github or azure-devops"))
	create.columns, create.long = allFields, "Its secret is shown this once."
	return noun{
		name: "webhook", short: "Hear of pushes and pull requests", columns: "name kind repository address",
		calls: []call{
			k.list(), k.show(), create, k.update("--repository https://github.com/example/infra"),
			{
				use: "rotate WEBHOOK", route: "POST " + k.one() + "/secret",
				short: "Replace a webhook's secret, and show it once", columns: allFields,
			},
			k.remove(),
		},
	}
}

func tenantNoun() noun {
	return noun{name: "tenant", short: "Set what holds for the whole tenant", calls: append([]call{
		{use: "show", route: "GET /tenant", short: "Show the tenant's settings"},
		{
			use: "update", route: "PUT /tenant", edits: "/tenant", short: "Change the tenant's settings",
			example: "--separate-module-approver",
			flags: []field{
				flag(aSwitch, "separate-module-approver", "let nobody approve a module version that they added"),
				flag(aText, "default-runner", "the `runner` that resolves module versions when nobody names one"),
				flag(aJSON, "engines", "further engine versions with their checksums, as a `JSON` list"), wholeBody,
			},
		},
	}, freezing("", "/tenant", "the tenant")...)}
}
