package web

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// connectionNames returns those of some kinds, or without a kind all.
func (v *visit) connectionNames(kinds ...connection.Kind) (offered []string) {
	for _, c := range every(v, v.Connections.List) {
		if kinds == nil || slices.Contains(kinds, c.Kind) {
			offered = append(offered, c.Name)
		}
	}
	return offered
}

// gitConnectionNames returns those that can read a repository.
func (v *visit) gitConnectionNames() []string {
	return v.connectionNames(connection.GitHub, connection.AzureDevOps, connection.Git)
}

func (v *visit) shapeDefinition(s *form.Schema) {
	s.At("environment").Options, s.At("runner").Options = v.environmentNames(), v.runnerNames()
	// These have a page of their own, whose form is made from what the root module declares.
	s.Omit("variables", "secret_variables", "remove_secret_variables", "variable_sets")
	s.At("environment").Help = "Its gates decide who must approve, and when an apply may run."
	s.At("state.container").Options = v.containerNames()
	s.At("state").Required = v.Dev == nil
	s.At("connections").Help = "The credentials of providers. Name each one with an alias, such as main."
	s.At("connections.*.connection").Options = v.connectionNames()
	s.At("source.repository.connection").Options = v.gitConnectionNames()
	s.At("engine").Help = "Left empty, a repository's own files decide, and Resources get the service's default."
	s.At("engine.version").Help = "Left empty, it is chosen in the same way."
}

func newDeployment(v *visit) error {
	type request struct {
		Name string `json:"name" example:"billing-prod"`
		deployment.Definition
	}
	return ask(v, dialog[request]{
		Title: "New deployment", Submit: "Create the deployment", Crumbs: []ui.Link{deploymentsLink},
		Intro: "You add Resources, or a repository's variables, in the next step. Nothing is built until a plan is applied.",
		Shape: v.shapeDefinition,
		Do: func(r request) error {
			d, err := v.Deployments.Create(v.ctx, v.caller, deployment.New{Name: r.Name, Definition: r.Definition})
			return v.then(path("deployments", d.Name), err)
		},
	})
}

func editDeployment(v *visit, d deployment.Deployment) error {
	return ask(v, dialog[deployment.Definition]{
		Title: "Edit settings", Submit: "Save", Crumbs: deploymentCrumbs(d.Name),
		Intro: "Saving makes a new revision, and closes any plan under review.", Value: d.Definition, Edition: d.ETag(),
		Shape: func(s *form.Schema) {
			v.shapeDefinition(s)
			s.At("engine").Help, s.At("engine.version").Help = "What you leave empty stays as it is.", ""
			if d.LastApply != nil {
				s.At("state").Omit("key")
				s.At("source.workspace").Help = "It selects the state, so it cannot change after the first apply."
			}
		},
		Do: func(definition deployment.Definition) error {
			old := d.Definition
			definition.Variables, definition.SecretVariables = old.Variables, old.SecretVariables
			definition.VariableSets = old.VariableSets
			_, err := v.Deployments.Update(v.ctx, v.caller, d.Name, v.edition(), definition)
			return v.then(path("deployments", d.Name), err)
		},
	})
}

func deleteDeployment(v *visit, d deployment.Deployment) error {
	type request struct {
		Abandon bool `json:"abandon,omitempty" doc:"Delete it although it has infrastructure, which then stays unmanaged."`
	}
	return ask(v, dialog[request]{
		Title: "Delete " + d.Name, Submit: "Delete", Danger: true, Crumbs: deploymentCrumbs(d.Name), Edition: d.ETag(),
		Intro: "This destroys nothing in the cloud. Its secrets are erased, and its evidence stays.",
		Shape: func(s *form.Schema) {
			if !d.HasInfrastructure {
				s.Omit("abandon")
			}
		},
		Do: func(r request) error {
			return v.then(path("deployments"), v.Deployments.Delete(v.ctx, v.caller, d.Name, v.edition(), r.Abandon))
		},
	})
}
