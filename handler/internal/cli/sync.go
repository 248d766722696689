package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/cli/tenantfile"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

const syncShort = "Make the tenant match YAML files that are kept in git"

func syncNouns() []noun {
	spec := commandSpec{
		use: "sync", short: syncShort, run: syncFiles,
		long: `The files describe steps, environments, variable sets, modules, guardrails, deployments and role grants,
and hold no secret. The command checks every entry and shows the difference before it changes anything. In a git
checkout it names the commit, and those who made it become authors of the deployments that change.

With --dry-run it exits with 0 if the tenant matches, and with 3 if it does not.`,
		example: "--file plangate.yaml --dry-run\n--file plangate.yaml\n--file plangate.yaml --allow-controls --delete",
		flags: []flagSpec{
			option(textFlag, "file", "a YAML `file`, a directory of them, or - for standard input (required)"),
			option(boolFlag, "dry-run", "show the difference, and change nothing"),
			option(boolFlag, "delete", "delete what a section of the files lacks, but no deployment that has infrastructure"),
			option(boolFlag, "allow-controls", "change gates, guardrails, steps and role grants too"),
			option(textFlag, "connection", "the `connection` with which the service reads the files' repository"),
			option(boolFlag, "no-commit", "do not name the checkout's commit"), doNotAsk,
		},
	}
	return []noun{{verbs: []commandSpec{spec}}, {name: "sync", short: syncShort, verbs: []commandSpec{
		{
			use: "export", short: "Print the tenant in the form that sync reads, without secrets",
			example: "> plangate.yaml", run: exportTenant,
		},
		{
			use: "schema", short: "Print the JSON Schema of the files, for editors", example: "> plangate.schema.json",
			offline: true, run: func(inv *invocation) error { return inv.printJSON(tenantfile.Schema()) },
		},
	}}}
}

func exportTenant(inv *invocation) error {
	if inv.asJSON {
		return unusable("--output: the tenant is written only as YAML. Leave this out.")
	}
	text, err := tenantfile.Export(inv.ctx, inv.api)
	if err != nil {
		return err
	}
	_, err = inv.cmd.OutOrStdout().Write(text)
	return err
}

func syncFiles(inv *invocation) error {
	plan, err := inv.compareFiles()
	if err != nil {
		return err
	}
	if err := inv.printSyncPlan(plan); err != nil {
		return err
	}
	held, ready := plan.Held(), len(plan.Changes)-plan.Held()
	if ready > 0 && !inv.flagOn("dry-run") {
		if err := inv.confirmAtTerminal("Go ahead?"); err != nil {
			return err
		}
		if err := plan.Apply(inv.ctx, func(done tenantfile.Change) { inv.note("Done: %s", done) }); err != nil {
			return err
		}
		if slices.ContainsFunc(plan.Changes, func(c tenantfile.Change) bool {
			return c.Kind == deployment.Noun && c.Action == tenantfile.Create && !c.Held
		}) {
			inv.note("Next: plangate plan --new")
		}
	}
	switch {
	case held > 0:
		return exit(exitHeld, "Held: %s. Changing gates, guardrails, steps or role grants takes --allow-controls, "+
			"and the role for it.", wording.Count(held, "change"))
	case ready > 0 && inv.flagOn("dry-run"):
		return exit(exitHeld, "The tenant differs from the files.")
	default:
		return nil
	}
}

func (inv *invocation) compareFiles() (*tenantfile.Plan, error) {
	name := inv.flagText("file")
	if name == "" {
		return nil, unusable("Give a YAML file, or a directory of them, with --file.")
	}
	files, err := tenantfile.Read(name, func(name string) ([]byte, error) { return inv.readText(name, maxBody) })
	if err != nil {
		return nil, err
	}
	options := tenantfile.Options{
		Delete: inv.flagOn("delete"), Controls: inv.flagOn("allow-controls"), DryRun: inv.flagOn("dry-run"),
	}
	if !inv.flagOn("no-commit") {
		options.Checkout, err = files.Checkout(os.Getenv)
		if err != nil {
			inv.note("Warning: no commit is named, so only you are an author of these changes: %v.", err)
		} else if options.Checkout != nil {
			options.Checkout.Connection = inv.flagText("connection")
		}
	}
	return tenantfile.Compare(inv.ctx, inv.api, files, options)
}

func (inv *invocation) printSyncPlan(plan *tenantfile.Plan) error {
	if inv.asJSON {
		return inv.printJSON(plan)
	}
	counts := map[tenantfile.Action]int{}
	colours := map[tenantfile.Action]style{tenantfile.Create: green, tenantfile.Update: yellow, tenantfile.Delete: red}
	for _, change := range plan.Changes {
		if change.Held {
			inv.styled(bold, "%s (held)", change)
		} else {
			counts[change.Action]++
			inv.styled(colours[change.Action], "%s", change)
		}
		for _, field := range change.Fields {
			inv.printDifference(field)
		}
	}
	for _, note := range plan.Notes {
		inv.note("%s", note)
	}
	if len(plan.Changes) == 0 {
		inv.line("Nothing to change.")
		return nil
	}
	inv.line("%d to create, %d to update, %d to delete.",
		counts[tenantfile.Create], counts[tenantfile.Update], counts[tenantfile.Delete])
	if plan.Commit != "" {
		inv.line("The files are those of commit %.12s.", plan.Commit)
	}
	return nil
}

func (inv *invocation) printDifference(field tenantfile.Field) {
	before, _ := decode(field.Before).(string)
	after, _ := decode(field.After).(string)
	switch {
	case strings.Contains(before, "\n") && after != "":
		inv.line("  ~ %s:", field.Path)
		inv.indented(udiff.Unified("tenant", "file", before, after))
	case field.Before == nil:
		inv.line("  + %s: %s", field.Path, field.After)
	case field.After == nil:
		inv.line("  - %s: %s", field.Path, field.Before)
	default:
		inv.line("  ~ %s: %s → %s", field.Path, field.Before, field.After)
	}
}
