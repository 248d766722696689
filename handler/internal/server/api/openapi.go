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
	{Name: "guardrails", Description: "Versioned Rego bundles that evaluate every plan."},
	{Name: "waivers", Description: "Exceptions to a guardrail, for a limited time."},
	{Name: "plans", Description: "The guardrails' reports on plans from any CI."},
	{Name: "evidence", Description: "The signed record of what happened."},
	{Name: "connections", Description: "Named, versioned credentials, whose secrets are never returned."},
	{Name: "runners", Description: "The workflows and pipelines in which operations run."},
	{Name: "state-containers", Description: "The Blob containers that hold state."},
	{Name: "environments", Description: "Gates that deployments share: approvals, windows and freezes."},
	{Name: "channels", Description: "Receivers of notifications."},
	{Name: "webhooks", Description: "The endpoints at which git hosts report pushes and pull requests."},
	{Name: "tenant", Description: "Settings of the whole tenant."},
	{Name: "me", Description: "The caller."},
	{Name: "users", Description: "The users who have signed in."},
	{Name: "grants", Description: "Roles of users and groups."},
	{Name: "tokens", Description: "API tokens."},
	{Name: "service-identities", Description: "Identities for automation, which cannot approve."},
	{Name: "git-accounts", Description: "Links of git accounts to users."},
	{Name: "callbacks", Description: "The calls that a runner makes."},
}

// completeDocument adds the servers, tags and error responses to the OpenAPI document. Requests are being served at the
// same time, so it replaces maps and never modifies them.
func completeDocument(document *huma.OpenAPI) {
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
	responses["4XX"] = &huma.Response{Content: content,
		Description: "The request was refused. The detail says how to fix it."}
	responses["default"] = &huma.Response{
		Content:     content,
		Description: "The service, or a system that it calls, has failed.",
	}
	return responses
}
