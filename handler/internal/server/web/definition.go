package web

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// connectionNames returns the names of the connections of some kinds, or of all connections if no kind is given.
func (req *pageRequest) connectionNames(kinds ...connection.Kind) (offered []string) {
	for _, c := range listAll(req, req.Connections.List) {
		if kinds == nil || slices.Contains(kinds, c.Kind) {
			offered = append(offered, c.Name)
		}
	}
	return offered
}

// gitConnectionNames returns the names of the connections that can read a repository.
func (req *pageRequest) gitConnectionNames() []string {
	return req.connectionNames(connection.GitHub, connection.AzureDevOps, connection.Git)
}

func (req *pageRequest) shapeDefinition(schema *form.Schema) {
	schema.At("environment").Options = req.environmentNames()
	schema.At("runner").Options = req.runnerNames()
	// Variables are edited on a separate page, whose form is generated from the root module's declarations.
	schema.Omit("variables", "secret_variables", "remove_secret_variables", "variable_sets", "share_outputs_with")
	schema.At("auto_promote").Label = "Promote automatically"
	schema.At("expires_at").Label = "End date"
	schema.At("environment").Help = "Its gates decide who must approve, and when an apply may run."
	schema.At("state.container").Options = req.containerNames()
	schema.At("state").Required = req.Dev == nil
	schema.At("connections").Help = "The credentials of providers. Name each one with an alias, such as main."
	schema.At("connections.*.connection").Options = req.connectionNames()
	schema.At("source.repository.connection").Options = req.gitConnectionNames()
	schema.At("steps.*").Options = req.stepNames()
	schema.At("engine").Help = "Left empty, a repository's own files decide, and Resources get the service's default."
	schema.At("engine.version").Help = "Left empty, it is chosen in the same way."
}

func newDeployment(req *pageRequest) error {
	type request struct {
		Name string `json:"name" example:"billing-prod"`
		deployment.Definition
	}
	return serveDialog(req, dialog[request]{
		Title: "New deployment", Submit: "Create the deployment", Crumbs: []ui.Link{deploymentsLink},
		Intro: "You add Resources, or a repository's variables, in the next step. " +
			"Nothing is built until a plan is applied.",
		Shape: req.shapeDefinition,
		Do: func(r request) error {
			d, err := req.Deployments.Create(req.ctx, req.caller, deployment.New{Name: r.Name, Definition: r.Definition})
			return req.redirectOnSuccess(path("deployments", d.Name), err)
		},
	})
}

func editDeployment(req *pageRequest, dep deployment.Deployment) error {
	dep.Definition.VolatileData = ui.Each(dep.Definition.VolatileData, dep.Names().Show)
	return serveDialog(req, dialog[deployment.Definition]{
		Title: "Edit settings", Submit: "Save", Crumbs: deploymentCrumbs(dep.Name),
		Intro: "Saving makes a new revision, and closes any plan under review.", Value: dep.Definition, Edition: dep.ETag(),
		Shape: func(s *form.Schema) {
			req.shapeDefinition(s)
			s.Omit("expires_at")
			s.At("engine").Help = "What you leave empty stays as it is."
			s.At("engine.version").Help = ""
			if dep.LastApply != nil {
				s.At("state").Omit("key")
				s.At("source.workspace").Help = "It selects the state, so it cannot change after the first apply."
			}
		},
		Do: func(definition deployment.Definition) error {
			old := dep.Definition
			definition.Variables, definition.SecretVariables = old.Variables, old.SecretVariables
			definition.VariableSets, definition.ShareOutputsWith = old.VariableSets, old.ShareOutputsWith
			_, err := req.Deployments.Update(req.ctx, req.caller, dep.Name, req.edition(), definition)
			return req.redirectOnSuccess(path("deployments", dep.Name), err)
		},
	})
}

func deleteDeployment(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		Abandon bool `json:"abandon,omitempty" doc:"Delete it although it has infrastructure, which then stays unmanaged."`
	}
	return serveDialog(req, dialog[request]{
		Title: "Delete " + dep.Name, Submit: "Delete", Danger: true, Crumbs: deploymentCrumbs(dep.Name),
		Edition: dep.ETag(),
		Intro:   "This destroys nothing in the cloud. Its secrets are erased, and its evidence stays.",
		Shape: func(s *form.Schema) {
			if !dep.HasInfrastructure {
				s.Omit("abandon")
			}
		},
		Do: func(r request) error {
			return req.redirectOnSuccess(path("deployments"),
				req.Deployments.Delete(req.ctx, req.caller, dep.Name, req.edition(), r.Abandon))
		},
	})
}
