package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/workflow/backtesting"
)

// maxBundleBody fits the largest guardrail bundle, with room for the escapes that JSON adds.
const maxBundleBody = 2 * evaluator.MaxBytes

type guardrailVersionRequest struct {
	Named
	Version int `path:"version" minimum:"1"`
}

type backtestRequest struct {
	Named
	store.Paging
	Body guardrail.Settings
}

type submitRequest struct {
	guardrail.Audience
	Streamed
}

func (r *Router) mountGuardrails() {
	guardrails := r.Guardrails
	mountCollection(r, "a guardrail", guardrails, maxBundleBody)
	const versions = "/guardrails/{name}/versions"
	handle(r, at("GET "+versions, "list-guardrail-versions", "List a guardrail's versions"),
		listingOf(guardrails.Versions))
	handle(r, at("POST "+versions, "create-guardrail-version",
		"Add a version, once its tests pass").creates().upTo(maxBundleBody),
		acting(guardrails.AddVersion))
	handle(r, at("GET "+versions+"/{version}", "get-guardrail-version", "Get a version with its files"),
		func(ctx context.Context, c access.Caller, in *guardrailVersionRequest) (guardrail.Version, error) {
			return guardrails.Version(ctx, c, in.Name, in.Version)
		})
	handle(r, at("POST /guardrails/{name}/backtest", "backtest-guardrail",
		"List the deployments that a change to a guardrail would block or unblock"),
		func(ctx context.Context, c access.Caller, in *backtestRequest) (backtesting.Backtest, error) {
			return r.Backtests.Run(ctx, c, in.Name, in.Body, in.Paging)
		})

	handle(r, at("GET /waivers", "list-waivers", "List waivers and requests"), listing(guardrails.Waivers))
	handle(r, at("POST /waivers", "request-waiver", "Ask for a waiver").creates(),
		creating(guardrails.RequestWaiver))
	handle(r, at("GET /waivers/{name}", "get-waiver", "Get a waiver"), getting(guardrails.Waiver))
	handle(r, at("POST /waivers/{name}/grant", "grant-waiver", "Grant a requested waiver"),
		getting(guardrails.GrantWaiver))
	handleEmpty(r, at("DELETE /waivers/{name}", "delete-waiver", "End or turn down a waiver"),
		func(ctx context.Context, c access.Caller, in *Named) error {
			return guardrails.DeleteWaiver(ctx, c, in.Name)
		})

	aPlan := jsonBody("The output of show -json, plain or compressed with gzip.", &huma.Schema{Type: huma.TypeObject})
	handle(r, at("POST /plans", "submit-plan",
		"Evaluate a plan from any CI against the guardrails").creates().streams(aPlan),
		func(ctx context.Context, c access.Caller, in *submitRequest) (guardrail.Submission, error) {
			return guardrails.Submit(ctx, c, in.Audience, in.body)
		})
	handle(r, at("GET /plans/{id}", "get-submitted-plan", "Get the report of a submitted plan"),
		func(ctx context.Context, c access.Caller, in *Identified) (guardrail.Submission, error) {
			return guardrails.Submission(ctx, c, in.ID)
		})
}

func jsonBody(description string, schema *huma.Schema) *huma.RequestBody {
	return &huma.RequestBody{
		Description: description, Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}},
	}
}
