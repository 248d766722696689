package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/workflow/backtest"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

func libraryNouns() []noun {
	return slices.Concat(moduleNouns(), []noun{upgradeNoun()}, guardrailNouns(), []noun{waiverNoun(), reportNoun()})
}

func moduleNouns() []noun {
	k := collection{path: "/modules", argument: "MODULE", what: "a module", shared: []field{description}}
	return []noun{{
		name: "module", short: "Register modules and approve their versions",
		columns: "name latest repository=repository.url path description",
		calls: []call{
			k.list(flag(aText, "search", "`words` in the name, description or repository")),
			k.show(),
			k.create("--repository https://github.com/example/modules --path postgres --connection github",
				flag(aText, "repository=repository.url", "the repository's `URL`"),
				flag(aText, "connection=repository.connection", "the `connection` that reads the repository"),
				flag(aText, "path", "the module's `directory` in the repository"),
				flag(aText, "tag-prefix", "the `text` before the version in its tags")).
				then("module version add {MODULE} --ref TAG"),
			k.update(`--description "PostgreSQL with backups"`).amended(func(_ *session, body object) error {
				body["description"] = cmp.Or[any](body["description"], "")
				return nil
			}),
			k.remove(),
			{
				use: "tags MODULE", route: "GET " + k.one() + "/tags", short: "List tags that are new or have moved",
				columns: allFields,
			},
			{
				use: "users MODULE", route: "GET " + k.one() + "/users", short: "List the deployments that use a module",
				columns: "deployment environment owner status uses", flags: []field{limit},
			},
		},
	}, versionNoun()}
}

func guardrailNouns() []noun {
	k := collection{path: "/guardrails", argument: "GUARDRAIL", what: "a guardrail", shared: []field{
		flag(aText, "level", "`level`: block, review or advise"), description,
		flag(aJSON, "parameters", "its parameters, as a `JSON` object"),
		flag(aList, "environments=scope.environments", "judge only plans in these `environments`"),
		flag(aList, "deployments=scope.deployments", "judge only plans of these `deployments`"),
		flag(aSwitch, "disabled", "turn it off; --disabled=false turns it on"),
	}}
	version := flag(aNumber, "version", "the `version` that judges")
	create := k.create(`--level block --environments prod --parameters '{"prefix": "acme-"}'`).amended(addFiles)
	create.use, create.short = create.use+" DIR", "Create a guardrail from a directory of Rego, once its tests pass"
	create.warns = true
	backtest := k.update("--version 4", version).amended(spellOutCleared)
	backtest.use, backtest.route = "backtest GUARDRAIL", "POST "+k.one()+"/backtest"
	backtest.short, backtest.long = "List the deployments that a change would block or free", "It changes nothing."
	backtest.show = showBacktest
	update := k.update("--level advise\n--version 4", version).amended(spellOutCleared)
	versions := k.one() + "/versions"
	return []noun{{
		name: "guardrail", short: "Upload and tune guardrails", columns: "name level version disabled description",
		calls: []call{k.list(), k.show(), create, update, backtest, k.remove()},
	}, {
		name: "guardrail version", short: "Upload and read a guardrail's versions",
		columns: "guardrail version tests=tests_passed digest warnings",
		calls: []call{
			{use: "list GUARDRAIL", route: "GET " + versions, short: "List a guardrail's versions", flags: []field{limit}},
			{
				use: "show GUARDRAIL NUMBER", route: "GET " + versions + "/{NUMBER}", short: "Show a version with its files",
				columns: allFields,
			},
			{
				use: "add GUARDRAIL DIR", route: "POST " + versions, short: "Upload a directory as a new version",
				example: "--activate", amend: addFiles, flags: []field{flag(aSwitch, "activate", "let it judge at once")},
				columns: "guardrail version tests=tests_passed digest", warns: true,
			},
		},
	}}
}

func showBacktest(s *session, answer []byte) error {
	var result backtest.Backtest
	if err := json.Unmarshal(answer, &result); err != nil {
		return fmt.Errorf("reading the back-test: %w", err)
	}
	const columns = "deployment operation before after"
	s.line("Plans judged: %d", result.Judged)
	err := s.printTables(answer, part{"Newly blocked", "newly_blocked", columns}, part{"Freed", "freed", columns},
		part{"Other changes", "other", columns})
	if len(result.CannotTell) > 0 {
		s.line("")
	}
	section(s, yellow, "Plans whose verdict may differ", result.CannotTell, func(e backtest.Effect) string {
		return fmt.Sprintf("%s #%d: %s", e.Deployment, e.Operation, e.CannotTell[0].Message)
	})
	return err
}

// spellOutCleared names the settings that a flag or a file has emptied, since the service keeps what is left out.
func spellOutCleared(s *session, body object) error {
	var record object
	if err := s.get(s.edits, &record); err != nil {
		return err
	}
	for name, empty := range (object{"parameters": object{}, "scope": object{}}) {
		if record[name] != nil && (body[name] == nil || body[name] == "") {
			body[name] = empty
		}
	}
	return nil
}

func addFiles(s *session, body object) (err error) {
	body["files"], err = evaluator.LoadDir(s.args["DIR"])
	return err
}

func waiverNoun() noun {
	k := collection{path: "/waivers", argument: "WAIVER", what: "a waiver"}
	return noun{
		name: "waiver", short: "Lift a guardrail's findings for a while",
		columns: "name guardrail deployment address expires=expires_at granted=granted_by.name reason",
		calls: []call{
			k.list(), k.show(),
			{
				use: "request GUARDRAIL", route: "POST /waivers", short: "Ask for a waiver", next: "waiver grant {name}",
				example: `--deployment billing-prod --address 'module.old_*' --expires 30d --reason "Retired in March"`,
				fixed:   object{"guardrail": argumentValue("GUARDRAIL")},
				flags: []field{
					flag(aText, "deployment", "the `deployment` that it is for"),
					flag(aText, "address", "the `pattern` of the addresses that it covers"),
					flag(aTime, "expires=expires_at", "its end: a `time`, a date, or a span such as 30d"),
					flag(aText, "reason", "`text` that says why"),
				},
			},
			{use: "grant WAIVER", route: "POST " + k.one() + "/grant", short: "Put someone else's request in force"},
			k.remove(),
		},
	}
}

func reportNoun() noun {
	return noun{name: "report", short: "Judge a plan from any CI by the tenant's guardrails", calls: []call{
		{
			use: "submit FILE", route: "POST /plans", short: "Judge the output of show -json; - is standard input",
			example: "--environment prod", run: submitPlan, show: showReport, judge: unlessBlocked, warns: true,
			flags: []field{
				flag(aText, "environment", "include the guardrails of this `environment`").query(),
				flag(aText, "deployment", "include the guardrails and waivers of this `deployment`").query(),
			},
		},
		{
			use: "show ID", route: "GET /plans/{ID}", short: "Show the report of a submitted plan", show: showReport,
			warns: true,
		},
	}}
}

func submitPlan(s *session) error {
	query, err := s.query()
	if err != nil {
		return err
	}
	data, err := s.read(s.args["FILE"], plan.MaxSize)
	if err != nil {
		return err
	}
	var answer json.RawMessage
	path, body := withQuery(s.path(), query), bytes.NewReader(data)
	err = s.api.Do(s.ctx, http.MethodPost, path, body, &answer)
	if problem.Is(err, problem.Busy) {
		err = s.api.DoWithRetry(s.ctx, http.MethodPost, path, body, &answer, s.troubled)
	}
	if err != nil {
		return err
	}
	return cmp.Or(s.print(answer), s.judge(answer))
}

func showReport(s *session, answer []byte) error {
	var r report.Report
	if err := json.Unmarshal(answer, &r); err != nil {
		return fmt.Errorf("reading the report: %w", err)
	}
	err := report.Write(s.cmd.OutOrStdout(), report.Text, r, report.Options{})
	s.line("Report: %s", cell(lookup(answer, "id")))
	return err
}

func unlessBlocked(answer []byte) error {
	if cell(lookup(answer, "verdict")) == string(report.Blocked) {
		return exit(exitFailed, "The plan is blocked.")
	}
	return nil
}
