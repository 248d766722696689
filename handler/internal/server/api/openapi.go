package api

import (
	"maps"

	"github.com/danielgtaylor/huma/v2"
)

// tags describes the groups of routes, in the order in which a reader meets them.
var tags = []*huma.Tag{
	{Name: "deployments", Description: "Deployments, their Resources, and the operations that plan and apply them."},
	{Name: "modules", Description: "Terraform modules and their approved versions."},
	{Name: "upgrades", Description: "Moves of many deployments to a new module or engine version."},
	{Name: "guardrails", Description: "Versioned Rego bundles that judge every plan."},
	{Name: "waivers", Description: "Exceptions to a guardrail, for a limited time."},
	{Name: "plans", Description: "Judgements of plans that any CI has made."},
	{Name: "evidence", Description: "The signed record of what happened."},
	{Name: "connections", Description: "Named, versioned credentials, whose secrets are never returned."},
	{Name: "runners", Description: "The workflows and pipelines in which operations run."},
	{Name: "state-containers", Description: "The Blob containers that hold state."},
	{Name: "environments", Description: "Gates that deployments share: approvals, windows and freezes."},
	{Name: "channels", Description: "Receivers of notifications."},
	{Name: "webhooks", Description: "A git host's way to report pushes and pull requests."},
	{Name: "tenant", Description: "Settings of the whole tenant."},
	{Name: "me", Description: "The caller."},
	{Name: "users", Description: "Those who have signed in."},
	{Name: "grants", Description: "Roles of users and groups."},
	{Name: "tokens", Description: "API tokens."},
	{Name: "service-identities", Description: "Identities for automation, which cannot approve."},
	{Name: "git-accounts", Description: "Links of git accounts to users."},
	{Name: "callbacks", Description: "The calls that a runner makes."},
}

// describe adds what no single route knows to the finished document. Requests are being served meanwhile, so it
// replaces maps and never changes one.
func describe(document *huma.OpenAPI) {
	document.Servers, document.Tags = []*huma.Server{{URL: "/"}}, tags
	for _, item := range document.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Delete} {
			if op != nil {
				op.Responses = withRefusals(op.Responses)
			}
		}
	}
}

func withRefusals(responses map[string]*huma.Response) map[string]*huma.Response {
	responses = maps.Clone(responses)
	content := responses["default"].Content
	responses["4XX"] = &huma.Response{Content: content, Description: "A refusal, whose detail says how to fix it."}
	responses["default"] = &huma.Response{
		Content:     content,
		Description: "A fault of the service, or of one that it calls.",
	}
	return responses
}
