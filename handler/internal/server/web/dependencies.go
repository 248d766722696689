package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// deploymentLink links to a deployment, or to one of its pages, unless the caller's role may not cover it.
func (req *pageRequest) deploymentLink(label, name string, parts ...any) any {
	if _, err := req.Deployments.Records.Open(req.ctx, req.caller, name, access.Viewer); err != nil {
		return label
	}
	return ui.A(label, path(append([]any{"deployments", name}, parts...)...))
}

func (req *pageRequest) applyLink(name string, number int) any {
	return req.deploymentLink(fmt.Sprintf("%s #%d", name, number), name, "operations", number)
}

func (req *pageRequest) usesCard(overview dependency.Overview) any {
	rows := ui.Each(overview.Uses, func(u dependency.Use) []any {
		output := ui.Code(u.Deployment + "/" + u.Output)
		if u.Problem != "" {
			return []any{output, u.Problem, ui.Badge(ui.Bad, "Unusable")}
		}
		return []any{
			ui.Titled(output, []any{"From ", req.applyLink(u.Deployment, u.Operation)}),
			ui.Code(report.Printable(u.Value)), ui.Status(u.Status),
		}
	})
	waiting := ui.If(len(overview.WaitsFor) > 0, ui.Notice(ui.Info, "A new value has yet to be planned here",
		[]any{"It waits for the apply of ", overview.WaitsFor, "."}))
	return ui.If(len(rows) > 0, ui.Card("Uses", nil, waiting, ui.Table([]string{"Output", "Value", "Here"}, rows, "")))
}

func (req *pageRequest) usedByCard(dep deployment.Deployment, overview dependency.Overview) any {
	rows := ui.Each(dep.Definition.ShareOutputsWith, func(name string) []any {
		i := slices.IndexFunc(overview.UsedBy, func(d dependency.Dependent) bool { return d.Deployment == name })
		if i < 0 {
			return []any{name, "None so far"}
		}
		user := overview.UsedBy[i]
		return []any{ui.Titled(req.deploymentLink(name, name), user.Environment), ui.Code(strings.Join(user.Outputs, ", "))}
	})
	edit := ui.Button(ui.Small, "Share outputs", path("deployments", dep.Name, "share"))
	return ui.If(len(rows) > 0, ui.Card("Used by", req.ifRole(access.Deployer, edit, dep.Scopes()...),
		ui.Table([]string{"Shared with", "Outputs in use"}, rows, "")))
}

// pinnedOutputsCard says where the values that a plan has taken from other deployments came from.
func (req *pageRequest) pinnedOutputsCard(pins []operation.OutputPin) any {
	rows := ui.Each(pins, func(p operation.OutputPin) []any {
		return []any{ui.Code(p.String()), ui.Code(report.Printable(p.Value)), req.applyLink(p.Deployment.Name, p.Operation)}
	})
	return ui.If(len(rows) > 0,
		ui.Card("Values from other deployments", nil, ui.Table([]string{"Output", "Value", "From"}, rows, "")))
}

func shareOutputs(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		Readers []string `json:"share_outputs_with,omitempty" doc:"Each may use every output that is not secret."`
	}
	value := request{Readers: dep.Definition.ShareOutputsWith}
	if len(value.Readers) == 0 {
		value.Readers = []string{""}
	}
	return serveDialog(req, dialog[request]{
		Title: "Share outputs", Submit: "Save", Crumbs: deploymentCrumbs(dep.Name), Value: value, Edition: dep.ETag(),
		Intro: "These deployments need no access to the state. Saving makes no revision.",
		Shape: func(s *form.Schema) { s.At("share_outputs_with").Label = "Deployments" },
		Do: func(r request) error {
			dep.Definition.ShareOutputsWith = r.Readers
			_, err := req.Deployments.Update(req.ctx, req.caller, dep.Name, req.edition(), dep.Definition)
			return req.redirectOnSuccess(path("deployments", dep.Name), err)
		},
	})
}
