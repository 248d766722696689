package web

import (
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

func (req *pageRequest) endDateNotice(dep deployment.Deployment) any {
	if dep.ExpiresAt.IsZero() {
		return nil
	}
	tone, title := ui.Info, "It ends on "
	if dep.HasExpired(req.Now()) {
		tone, title = ui.Warn, "It reached its end date on "
	}
	extend := ui.Button(ui.Normal, "Extend…", path("deployments", dep.Name, "end-date"))
	return ui.Notice(tone, title+ui.Exact(dep.ExpiresAt),
		"At the end a destroy is planned. Once that has passed the gates and succeeded, the deployment is deleted.",
		req.ifRole(access.Deployer, extend, dep.Scopes()...))
}

func setEndDate(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		ExpiresAt time.Time `json:"expires_at,omitzero" doc:"Left empty, the deployment never ends."`
	}
	return serveDialog(req, dialog[request]{
		Title: "Set an end date", Submit: "Save", Crumbs: deploymentCrumbs(dep.Name), Value: request{dep.ExpiresAt},
		Intro: "Saving makes no revision. If you set the date or bring it forward, you are an author of the destroy.",
		Shape: func(s *form.Schema) { s.At("expires_at").Label = "End date" },
		Do: func(r request) (err error) {
			if r.ExpiresAt.IsZero() {
				_, err = req.Deployments.RemoveEndDate(req.ctx, req.caller, dep.Name)
			} else {
				_, err = req.Deployments.SetEndDate(req.ctx, req.caller, dep.Name, deployment.EndDate(r))
			}
			return req.redirectOnSuccess(path("deployments", dep.Name), err)
		},
	})
}
