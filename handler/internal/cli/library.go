package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func libraryNouns() []noun {
	return slices.Concat(moduleNouns(), []noun{upgradeNoun()}, guardrailNouns(), []noun{waiverNoun(), reportNoun()})
}

func moduleNouns() []noun {
	crud := collection{path: "/modules", argument: "MODULE", what: "a module", shared: []flagSpec{description}}
	return []noun{{
		name: "module", short: "Register modules and approve their versions",
		columns: "name latest repository=repository.url path description",
		verbs: []commandSpec{
			crud.list(flag(textFlag, "search", "`words` in the name, description or repository")),
			crud.show(),
			crud.create("--repository https://github.com/example/modules --path postgres --connection github",
				flag(textFlag, "repository=repository.url", "the repository's `URL`"),
				flag(textFlag, "connection=repository.connection", "the `connection` that reads the repository"),
				flag(textFlag, "path", "the module's `directory` in the repository"),
				flag(textFlag, "tag-prefix", "the `text` before the version in its tags")).
				withNext("module version add {MODULE} --ref TAG"),
			crud.update(`--description "PostgreSQL with backups"`).withEditBody(func(_ *invocation, body object) error {
				body["description"] = cmp.Or[any](body["description"], "")
				return nil
			}),
			crud.remove(),
			{
				use: "tags MODULE", route: "GET " + crud.recordPath() + "/tags", short: "List tags that are new or have moved",
				columns: allFields,
			},
			{
				use: "users MODULE", route: "GET " + crud.recordPath() + "/users",
				short: "List the deployments that use a module",
				flags: []flagSpec{limit}, show: showItems((*invocation).printModuleUsers),
			},
		},
	}, versionNoun()}
}

func guardrailNouns() []noun {
	crud := collection{path: "/guardrails", argument: "GUARDRAIL", what: "a guardrail", shared: []flagSpec{
		flag(textFlag, "level", "the `level` of its findings").choosing(enumOf[rules.Finding]("Level")...), description,
		flag(jsonFlag, "parameters", "its parameters, as a `JSON` object"),
		flag(listFlag, "environments=scope.environments", "evaluate only plans in these `environments`"),
		flag(listFlag, "deployments=scope.deployments", "evaluate only plans of these `deployments`"),
		flag(boolFlag, "disabled", "turn it off; --disabled=false turns it on"),
	}}
	version := flag(intFlag, "version", "the `version` to use")
	create := crud.create(`--level block --environments prod --parameters '{"prefix": "acme-"}'`).withEditBody(addFiles)
	create.use += " DIR"
	create.short = "Create a guardrail from a directory of Rego, once its tests pass"
	create.hasWarnings = true
	backtest := crud.update("--version 4", version).withEditBody(sendClearedSettings)
	backtest.use = "backtest GUARDRAIL"
	backtest.route = "POST " + crud.recordPath() + "/backtest"
	backtest.short = "List the deployments that a change to a guardrail would block or unblock"
	backtest.long = "It evaluates each deployment's latest plan, and changes nothing."
	backtest.show = showBacktest
	update := crud.update("--level advise\n--version 4", version).withEditBody(sendClearedSettings)
	versions := crud.recordPath() + "/versions"
	return []noun{{
		name: "guardrail", short: "Upload and configure guardrails", columns: "name level version disabled description",
		verbs: []commandSpec{crud.list(), crud.show(), create, update, backtest, crud.remove()},
	}, {
		name: "guardrail version", short: "Upload and read a guardrail's versions",
		columns: "guardrail version tests=tests_passed digest warnings",
		verbs: []commandSpec{
			{use: "list GUARDRAIL", route: "GET " + versions, short: "List a guardrail's versions", flags: []flagSpec{limit}},
			{
				use: "show GUARDRAIL NUMBER", route: "GET " + versions + "/{NUMBER}", short: "Show a version with its files",
				columns: allFields,
			},
			{
				use: "add GUARDRAIL DIR", route: "POST " + versions, short: "Upload a directory as a new version",
				example: "--activate", editBody: addFiles,
				flags: []flagSpec{
					flag(boolFlag, "activate", "use it for new plans at once"),
					flag(intFlag, "based-on", "fail if the latest version is no longer the one with this `number`"),
				},
				columns: "guardrail version tests=tests_passed digest", hasWarnings: true,
			},
		},
	}}
}

func showBacktest(inv *invocation, answer []byte) error {
	const columns = "deployment operation before after findings=matches"
	inv.line("Plans evaluated: %s", cell(lookup(answer, "judged")))
	err := inv.printTables(answer, part{"Newly blocked", "newly_blocked", columns},
		part{"No longer blocked", "freed", columns}, part{"Other changes", "other", columns},
		part{"With findings, and the same verdict", "matched", columns})
	if len(elements(lookup(answer, "newly_blocked"))) == 0 {
		inv.line("None of them would be newly blocked.")
	}
	uncertain := elements(lookup(answer, "cannot_tell"))
	if len(uncertain) > 0 {
		inv.line("")
	}
	section(inv, yellow, "Plans whose verdict may differ", uncertain, func(effect json.RawMessage) string {
		text := fmt.Sprintf("%s #%s", cell(lookup(effect, "deployment")), cell(lookup(effect, "operation")))
		if reasons := elements(lookup(effect, "cannot_tell")); len(reasons) > 0 {
			text += ": " + cell(lookup(reasons[0], "message"))
		}
		return text
	})
	return err
}

// sendClearedSettings sends an empty object for each setting that a flag or the file has cleared, because the service
// keeps a setting that is left out.
func sendClearedSettings(inv *invocation, body object) error {
	var record object
	if err := inv.get(inv.editedPath, &record); err != nil {
		return err
	}
	for name, empty := range (object{"parameters": object{}, "scope": object{}}) {
		if record[name] != nil && (body[name] == nil || body[name] == "") {
			body[name] = empty
		}
	}
	return nil
}

func addFiles(inv *invocation, body object) (err error) {
	body["files"], err = evaluator.LoadDir(inv.args["DIR"])
	return err
}

func waiverNoun() noun {
	crud := collection{path: "/waivers", argument: "WAIVER", what: "a waiver"}
	return noun{
		name: "waiver", short: "Waive the findings of a guardrail or a step for a limited time",
		columns: "name guardrail rule deployment address expires=expires_at granted=granted_by.name reason",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			{
				use: "request GUARDRAIL", route: "POST /waivers", short: "Ask for a waiver",
				next:    "waiver grant {name}  # It has no effect until a policy admin other than you has run this.",
				example: `--deployment billing-prod --address 'module.old.*' --expires 30d --reason "Retired in March"`,
				fixed:   object{"guardrail": argumentValue("GUARDRAIL")},
				flags: []flagSpec{
					flag(textFlag, "deployment", "the `deployment` that it is for"),
					flag(textFlag, "address", "the `pattern` of the addresses that it covers"),
					flag(textFlag, "rule", "the one `rule` that it covers, such as a scanner's check"),
					flag(timeFlag, "expires=expires_at", "when it expires: a `time`, a date, or a duration such as 30d"),
					flag(textFlag, "reason", "`text` that says why"),
				},
			},
			{
				use: "grant WAIVER", route: "POST " + crud.recordPath() + "/grant",
				short: "Grant a waiver that someone else has requested",
			},
			crud.remove(),
		},
	}
}

func reportNoun() noun {
	return noun{name: "report", short: "Evaluate a plan from any CI with the tenant's guardrails", verbs: []commandSpec{
		{
			use: "submit FILE", route: "POST /plans", short: "Evaluate the output of show -json; give - for standard input",
			example: "--environment prod", run: submitPlan, show: showReport, checkAnswer: failIfBlocked, hasWarnings: true,
			flags: []flagSpec{
				flag(textFlag, "environment", "include the guardrails of this `environment`").query(),
				flag(textFlag, "deployment", "include the guardrails and waivers of this `deployment`").query(),
			},
		},
		{
			use: "show ID", route: "GET /plans/{ID}", short: "Show the report of a submitted plan", show: showReport,
			hasWarnings: true,
		},
	}}
}

func submitPlan(inv *invocation) error {
	query, err := inv.query()
	if err != nil {
		return err
	}
	data, err := inv.read(inv.args["FILE"], plan.MaxSize)
	if err != nil {
		return err
	}
	var answer json.RawMessage
	path, body := withQuery(inv.path(), query), bytes.NewReader(data)
	err = inv.api.Do(inv.ctx, http.MethodPost, path, body, &answer)
	if problem.Is(err, problem.Busy) {
		err = inv.api.DoWithRetry(inv.ctx, http.MethodPost, path, body, &answer, inv.noteRetry)
	}
	if err != nil {
		return err
	}
	return inv.printOutcome(answer)
}

func showReport(inv *invocation, answer []byte) error {
	var result report.Report
	if err := json.Unmarshal(answer, &result); err != nil {
		return fmt.Errorf("reading the report: %w", err)
	}
	err := report.Write(inv.cmd.OutOrStdout(), report.Text, result, report.Options{})
	inv.line("Report: %s", cell(lookup(answer, "id")))
	return err
}

func failIfBlocked(answer []byte) error {
	if cell(lookup(answer, "verdict")) == string(report.Blocked) {
		return exit(exitFailed, "The plan is blocked.")
	}
	return nil
}
