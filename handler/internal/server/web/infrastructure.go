package web

import (
	"cmp"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/workflow/doctor"
)

func (c *Console) mountSettings() {
	c.private("GET /settings", func(v *visit) error { return v.redirect(path("settings", "connections")) })
	c.mountConnections()
	c.mountRunners()
	c.mountContainers()
	c.mountEnvironments()
	c.mountVariableSets()
	c.mountTenant()
	c.mountTokens()
	c.mountPeople()
	c.mountWebhooks()
	c.mountChannels()
}

func audience(a access.Audience) []string {
	if len(a) == 0 {
		return []string{"Admins"}
	}
	return ui.Each(a, func(p access.Principal) string { return string(p) })
}

func activity(disabled bool) ui.View {
	if disabled {
		return ui.Status("disabled")
	}
	return ui.Status("active")
}

// shapeRunner leaves the fields of one kind.
func (v *visit) shapeRunner(kind dispatch.Kind, s *form.Schema) {
	s.At("kind").Options, s.At("connection").Options = []string{string(kind)}, v.connectionNames(connection.Kind(kind))
	s.At("connection").Required = true
	if s.At("connection").Options == nil {
		s.At("connection").Help += " There is none of this kind yet; add one under Settings, Connections."
	}
	s.At("workflow").Required, s.At("workflow").Help = true, "The one that plangate starter wrote."
	s.At("pipeline").Required, s.At("pipeline").Help = true, "The one that plangate starter wrote."
	s.Last("usable_by")
	switch kind {
	case dispatch.GitHub:
		s.Omit("pipeline")
	case dispatch.AzureDevOps:
		s.Omit("workflow")
	default:
		s.Omit("connection", "workflow", "pipeline")
	}
}

func whereItRuns(r dispatch.Runner) ui.View {
	switch {
	case r.Workflow != nil:
		return ui.Titled(r.Workflow.Repository, "GitHub Actions, "+r.Workflow.File+" on "+r.Workflow.Branch)
	case r.Pipeline != nil:
		return ui.Titled(r.Pipeline.Project, fmt.Sprint("Azure DevOps, pipeline ", r.Pipeline.ID, " on ", r.Pipeline.Branch))
	}
	return ui.Titled("This machine", nil)
}

func (c *Console) mountRunners() {
	const t tab = "Runners"
	kindOf := func(v *visit) dispatch.Kind { return cmp.Or(dispatch.Kind(v.query("kind")), dispatch.GitHub) }
	offer := func(label string, kind dispatch.Kind) ui.View {
		return ui.A(label, with(path("new", "runner"), "kind", string(kind)))
	}
	kinds := ui.Menu("New runner", offer("GitHub Actions", dispatch.GitHub), offer("Azure DevOps", dispatch.AzureDevOps))
	shelf[dispatch.Runner, dispatch.New]{
		tab: t, noun: "runner", intro: "The workflows and pipelines in your CI where plans and applies run.",
		role: access.Admin, list: c.Runners.List, head: []string{"Runner", "Runs in", "Usable by"},
		name: func(r dispatch.Runner) string { return r.Name },
		row: func(r dispatch.Runner) []any {
			return []any{ui.Titled(r.Name, r.Description), whereItRuns(r), audience(r.UsableBy)}
		},
		add: kinds, shape: func(v *visit, s *form.Schema) { v.shapeRunner(kindOf(v), s) },
		actions: func(r dispatch.Runner) []any {
			return []any{ui.Post(ui.Small, "Test", t.at(r.Name, "test")), ui.Button(ui.Small, "Edit", t.at(r.Name, "edit"))}
		},
		create: c.Runners.Create, remove: c.Runners.Delete, consequence: "It must not be in use.",
	}.mount(c)
	c.form(t.route()+"/{name}/edit", editing(t, "Edit", c.Runners.Get,
		func(r dispatch.Runner) dispatch.Definition { return r.Definition }, c.Runners.Update,
		func(v *visit, r dispatch.Runner, s *form.Schema) { v.shapeRunner(r.Kind, s) }))
	c.private("POST "+t.route()+"/{name}/test", testing(t, c.Doctor.TestRunner))
}

func (c *Console) mountContainers() {
	const t tab = "State containers"
	shelf[state.Container, state.New]{
		tab: t, noun: "state container", intro: "The Blob containers in your subscription that hold Terraform state.",
		role: access.Admin, list: c.States.List, head: []string{"Name", "Container", "Usable by"},
		name: func(s state.Container) string { return s.Name },
		row: func(s state.Container) []any {
			return []any{ui.Titled(s.Name, s.Description), ui.Code(s.Account + "/" + s.Container), audience(s.UsableBy)}
		},
		actions: func(s state.Container) []any {
			return []any{ui.Button(ui.Small, "Test", t.at(s.Name, "test")), ui.Button(ui.Small, "Edit", t.at(s.Name, "edit"))}
		},
		create: c.States.Create, remove: c.States.Delete, consequence: "Plangate forgets it. Nothing in Azure is deleted.",
	}.mount(c)
	c.form(t.route()+"/{name}/edit", editing(t, "Edit", c.States.Get,
		func(s state.Container) state.Policy { return s.Policy }, c.States.Update, nil))
	c.form(t.route()+"/{name}/test", func(v *visit) error {
		return ask(v, dialog[doctor.ContainerTest]{
			Title: "Test " + v.name(), Submit: "Test", Crumbs: t.crumbs(),
			Shape: func(s *form.Schema) { s.At("connection").Options = v.connectionNames(connection.Azure) },
			Try: func(request doctor.ContainerTest) (any, error) {
				result, err := v.Doctor.TestContainer(v.ctx, v.caller, v.name(), request)
				return testCard(result), err
			},
		})
	})
}

func testing(t tab, test getter[doctor.Report]) handler {
	return func(v *visit) error {
		result, err := test(v.ctx, v.caller, v.name())
		if err != nil {
			return err
		}
		return v.show(ui.Page{
			Title: "Test of " + v.name(), Crumbs: t.crumbs(), Body: []any{testCard(result)},
			Actions: []any{ui.Post(ui.Normal, "Test again", t.at(v.name(), "test"))},
		})
	}
}

func testCard(result doctor.Report) ui.View {
	status := map[bool]string{true: "passed", false: "failed"}
	rows := ui.Each(result.Steps, func(s dispatch.Step) []any {
		if s.Skipped {
			return []any{ui.Titled(ui.Capital(s.Name), s.Message), ui.Status("skipped")}
		}
		return []any{ui.Titled(ui.Capital(s.Name), s.Message), ui.Status(status[s.OK])}
	})
	return ui.Card("Result", ui.Status(status[result.OK]), ui.Table([]string{"Step", "Outcome"}, rows, "Nothing to test."))
}
