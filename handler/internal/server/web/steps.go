package web

import (
	"cmp"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

func (req *pageRequest) stepNames() []string {
	return listNames(req, req.Steps.List, func(s step.Step) string { return s.Name })
}

var phaseLabels = map[string]string{
	string(protocol.BeforeInit): "Before init", string(protocol.AfterPlan): "After the plan",
}

func shapeStep(req *pageRequest, s *form.Schema) {
	s.At("when").Labels = phaseLabels
	s.At("script").Multiline, s.At("script").Code = true, true
	s.At("connection").Options = req.connectionNames(connection.Env)
}

func (c *Console) mountSteps() {
	const tab tabLabel = "Steps"
	settingsTab[step.Step, step.New]{
		label: tab, noun: "step", role: access.Admin, list: c.Steps.List,
		intro: "Your own programs and scanners. They run for the environments and deployments that require them.",
		head:  []string{"Step", "Runs", "Credentials"},
		name:  func(s step.Step) string { return s.Name },
		row: func(_ *pageRequest, s step.Step) []any {
			return []any{
				ui.Titled(s.Name, s.Description), ui.Fold(phaseLabels[string(s.When)], ui.Pre(s.Script)),
				ui.Titled(cmp.Or(s.Connection, "No connection"), ui.If(s.CloudCredentials, "Has the engine's credentials")),
			}
		},
		actions: func(_ *pageRequest, s step.Step) []any {
			return []any{ui.Button(ui.Small, "Edit", tab.at(s.Name, "edit"))}
		},
		shape: shapeStep, create: c.Steps.Create, remove: c.Steps.Delete,
		consequence: "No environment or deployment may require it.",
	}.mount(c)
	c.form(tab.route()+"/{name}/edit", editHandler(tab, "Edit", c.Steps.Get,
		func(s step.Step) step.Settings { return s.Settings }, c.Steps.Update,
		func(req *pageRequest, _ step.Step, s *form.Schema) { shapeStep(req, s) }))
}

// stepsCard shows the steps of an operation as it ran them, and what they changed in the code.
func stepsCard(op operation.Operation) any {
	scripts := ui.Each(op.Pins.Steps, func(s step.Pin) any {
		return ui.Fold(s.Name+", "+strings.ToLower(phaseLabels[string(s.When)]), ui.Pre(s.Script))
	})
	files := ui.Each(op.Plan.StepFiles, func(file string) []any { return []any{report.Printable(file)} })
	return ui.If(len(scripts) > 0, ui.Card("Steps", nil, scripts,
		ui.If(len(files) > 0, ui.Table([]string{"Changed before init"}, files, ""))))
}
