package guardrail

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// WaiverTask is the kind of task that [Service.ExpireWaiver] handles.
const WaiverTask = "expire-waiver"

const maxWaiverDays = 366

// Deployments answers what waivers need to know about the deployments that they name.
type Deployments interface {
	access.Deployments
	// ResolveAddress returns the engine's address for one that may name a Resource.
	ResolveAddress(ctx context.Context, tenant, deployment, address string) (string, error)
}

// WaiverRequest asks for a temporary exception to one guardrail, for the addresses that match a pattern.
type WaiverRequest struct {
	Guardrail  string    `json:"guardrail" doc:"A guardrail's name, or step:NAME for the findings of a step."`
	Rule       string    `json:"rule,omitempty" maxLength:"1000" doc:"The one rule to waive, as a finding names it; every rule if absent."`
	Address    string    `json:"address" maxLength:"1000" example:"module.legacy.azurerm_managed_disk.*" doc:"The addresses to waive findings for, as a plan shows them. A * matches any text."`
	Deployment string    `json:"deployment,omitempty" doc:"The deployment that the waiver applies to; every plan in the tenant if absent."`
	Reason     string    `json:"reason" maxLength:"1000"`
	ExpiresAt  time.Time `json:"expires_at" doc:"When the waiver ends. This can be at most a year from now."`
}

// Waiver is a stored request, with who made it and who granted it. Its name is a generated id.
type Waiver struct {
	catalog.Meta
	WaiverRequest
	DeploymentID string         `json:"deployment_id,omitempty"`
	RequestedBy  evidence.Actor `json:"requested_by"`
	GrantedBy    evidence.Actor `json:"granted_by,omitzero" doc:"Who granted the waiver. Until someone has, this is absent and the waiver has no effect."`

	ResolvedAddress string `json:"resolved_address,omitempty" doc:"For one deployment: the address with its Resource's key, so that a rename does not move the waiver."`
	ByName          bool   `json:"by_name,omitempty" doc:"For every deployment, or a Resource that does not exist yet: the address covers a Resource that was created with the name in it, and still has that name."`
}

// AuthorizeGrant refuses a caller who may not grant the waiver at a time.
func (w Waiver) AuthorizeGrant(caller access.Caller, now time.Time) error {
	switch err := caller.Require(access.PolicyAdmin); {
	case err != nil:
		return err
	case caller.Actor().MayBe(w.RequestedBy) || caller.Service:
		return problem.New(problem.Forbidden, "own_request",
			"A waiver is granted by a person other than its requester, or the maker of the requester's token. "+
				"Ask another policy-admin.")
	case !w.IsRequested(now):
		return problem.New(problem.Conflict, "wrong_status", "This waiver has been granted already, or has expired.")
	default:
		return nil
	}
}

// IsRequested reports whether the waiver waits for someone to grant it.
func (w Waiver) IsRequested(now time.Time) bool {
	return w.GrantedBy.ID == "" && now.Before(w.ExpiresAt)
}

// RequestWaiver records a request for a waiver. The caller must be a deployer or a policy-admin of the deployment, or
// of the tenant.
func (s *Service) RequestWaiver(ctx context.Context, caller access.Caller, request WaiverRequest) (Waiver, error) {
	if err := caller.RequireMember(); err != nil {
		return Waiver{}, err
	}
	waiver := Waiver{WaiverRequest: request, RequestedBy: caller.Actor()}
	scopes, err := s.scopesOf(ctx, caller.Tenant, request.Deployment)
	if err != nil {
		return Waiver{}, catalog.AsFieldError("deployment", err)
	}
	if !caller.Has(access.PolicyAdmin, scopes...) {
		if err := caller.Require(access.Deployer, scopes...); err != nil {
			return Waiver{}, err
		}
	}
	if _, err := s.waivedSince(ctx, caller.Tenant, request.Guardrail); err != nil {
		return Waiver{}, catalog.AsFieldError("guardrail", err)
	}
	if err := request.check(s.ledger.Now()); err != nil {
		return Waiver{}, err
	}
	if len(scopes) > 0 {
		waiver.DeploymentID = scopes[0].ID
		waiver.ResolvedAddress, err = s.deployments.ResolveAddress(ctx, caller.Tenant, request.Deployment, request.Address)
		if err != nil {
			return Waiver{}, err
		}
	}
	if waiver.ResolvedAddress == "" || waiver.ResolvedAddress == request.Address {
		waiver.ResolvedAddress, waiver.ByName = "", true
	}
	id := store.NewID()
	expiry := tasks.Task{At: request.ExpiresAt, Kind: WaiverTask, Tenant: caller.Tenant, Subject: id}
	if err := s.queue.Add(ctx, expiry); err != nil {
		return Waiver{}, err
	}
	change := caller.Change(id, catalog.AnyEdition)
	change.Verb = "requested"
	return s.waivers.Create(ctx, change, waiver)
}

func (r WaiverRequest) check(now time.Time) error {
	var faults problem.Fields
	if strings.TrimSpace(r.Address) == "" {
		faults.Add("address", "give the address of a finding, or a pattern with *")
	}
	if strings.TrimSpace(r.Reason) == "" {
		faults.Add("reason", "say why; it is shown on every plan that the waiver touches")
	}
	if !r.ExpiresAt.After(now) || r.ExpiresAt.After(now.AddDate(0, 0, maxWaiverDays)) {
		faults.Add("expires_at", "give a time within the next %d days", maxWaiverDays)
	}
	return faults.Err()
}

// GrantWaiver makes a waiver take effect. The caller must be a policy-admin, a person, and not the requester.
func (s *Service) GrantWaiver(ctx context.Context, caller access.Caller, id string) (Waiver, error) {
	if _, err := s.Waiver(ctx, caller, id); err != nil {
		return Waiver{}, err
	}
	change := caller.Change(id, catalog.AnyEdition)
	change.Verb = "granted"
	return s.waivers.Update(ctx, change, func(tx *evidence.Tx, w *Waiver) error {
		if err := w.AuthorizeGrant(caller, tx.Now); err != nil {
			return err
		}
		w.GrantedBy = caller.Actor()
		return nil
	})
}

// DeleteWaiver ends a waiver, or declines the request for it. The caller must be the requester or a policy-admin.
func (s *Service) DeleteWaiver(ctx context.Context, caller access.Caller, id string) error {
	w, err := s.Waiver(ctx, caller, id)
	if err == nil && w.RequestedBy.ID != caller.Subject {
		err = caller.Require(access.PolicyAdmin)
	}
	if err == nil {
		_, err = s.waivers.Delete(ctx, caller.Change(id, catalog.AnyEdition), nil)
	}
	return err
}

// Waiver returns a waiver.
func (s *Service) Waiver(ctx context.Context, caller access.Caller, id string) (Waiver, error) {
	if err := caller.RequireMember(); err != nil {
		return Waiver{}, err
	}
	w, err := s.waivers.Get(ctx, caller.Tenant, id)
	if err != nil {
		return Waiver{}, err
	}
	readable, err := s.readableBy(ctx, caller, []Waiver{w})
	if len(readable) == 0 {
		return Waiver{}, cmp.Or(err, catalog.NotFound("waiver", id))
	}
	return w, nil
}

// Waivers returns a page of the waivers and requests that concern the caller.
func (s *Service) Waivers(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Waiver], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Waiver]{}, err
	}
	page, err := s.waivers.List(ctx, caller.Tenant, paging, nil)
	if err != nil {
		return page, err
	}
	page.Items, err = s.readableBy(ctx, caller, page.Items)
	return page, err
}

// RequestedWaivers returns all the requests that concern the caller and have not been granted.
func (s *Service) RequestedWaivers(ctx context.Context, caller access.Caller) ([]Waiver, error) {
	if err := caller.RequireMember(); err != nil {
		return nil, err
	}
	all, err := s.waivers.All(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	return s.readableBy(ctx, caller, slices.DeleteFunc(all, func(w Waiver) bool { return !w.IsRequested(s.ledger.Now()) }))
}

// readableBy leaves out the waivers of deployments that the caller may not see.
func (s *Service) readableBy(ctx context.Context, caller access.Caller, waivers []Waiver) ([]Waiver, error) {
	if caller.Has(access.Viewer) {
		return waivers, nil
	}
	names := make([]string, len(waivers))
	for i, w := range waivers {
		names[i] = w.Deployment
	}
	scopes, err := s.deployments.ScopesByID(ctx, caller.Tenant, names)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(waivers, func(w Waiver) bool {
		return w.Deployment != "" && !caller.Has(access.Viewer, scopes[w.DeploymentID]...)
	}), nil
}

// scopesOf returns a deployment's own scope, followed by its environment's. It returns nil for an empty name.
func (s *Service) scopesOf(ctx context.Context, tenant, deployment string) ([]access.Scope, error) {
	if deployment == "" {
		return nil, nil
	}
	return s.locate(ctx, tenant, access.Scope{Kind: access.OnDeployment, Name: deployment})
}

// ExpireWaiver deletes an expired waiver. This only tidies up, because an expired waiver has no effect. It is a
// [tasks.Handler].
func (s *Service) ExpireWaiver(ctx context.Context, task tasks.Task) (time.Time, error) {
	change := catalog.Change{Tenant: task.Tenant, Actor: evidence.System(), Name: task.Subject, Verb: "expired"}
	if _, err := s.waivers.Delete(ctx, change, nil); !problem.Is(err, problem.NotFound) {
		return time.Time{}, err
	}
	return time.Time{}, nil
}

// deleteWaiversOf ends the waivers of a guardrail that has been deleted.
func (s *Service) deleteWaiversOf(ctx context.Context, caller access.Caller, guardrail string) error {
	all, err := s.waivers.All(ctx, caller.Tenant)
	for _, w := range all {
		if w.Guardrail != guardrail {
			continue
		}
		_, failure := s.waivers.Delete(ctx, caller.Change(w.Name, catalog.AnyEdition), nil)
		if !problem.Is(failure, problem.NotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// waivedSince returns when the guardrail or the step that a waiver names was created. An older waiver was for an
// earlier one of the same name.
func (s *Service) waivedSince(ctx context.Context, tenant, name string) (time.Time, error) {
	if stepName, isStep := strings.CutPrefix(name, step.GuardrailPrefix); isStep {
		found, err := s.Steps.Lookup(ctx, tenant, stepName)
		return found.CreatedAt, err
	}
	g, err := s.lookup(ctx, tenant, name)
	if g.Builtin {
		return time.Time{}, nil
	}
	return g.CreatedAt, err
}

// patternIn returns the waiver's pattern of addresses as the engine writes them, in a deployment with these Resources.
func (w Waiver) patternIn(resources rootmodule.Names) string {
	if w.ByName {
		// Any deployer can rename a Resource, which must not move its infrastructure under a waiver.
		return resources.ResolveUnrenamed(w.Address)
	}
	return cmp.Or(w.ResolvedAddress, w.Address)
}

func (s *Service) waiversInForce(ctx context.Context, tenant string, c Case) ([]rules.Waiver, error) {
	all, err := s.waivers.All(ctx, tenant)
	var inForce []rules.Waiver
	for _, w := range all {
		active := w.GrantedBy.ID != "" && s.ledger.Now().Before(w.ExpiresAt)
		if !active || w.DeploymentID != "" && w.DeploymentID != c.DeploymentID {
			continue
		}
		since, err := s.waivedSince(ctx, tenant, w.Guardrail)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return nil, err
		}
		if !w.CreatedAt.Before(since) {
			inForce = append(inForce, rules.Waiver{
				ID: w.Name, Guardrail: w.Guardrail, Rule: w.Rule, Address: w.patternIn(c.Resources), Reason: w.Reason,
				ExpiresAt: w.ExpiresAt,
			})
		}
	}
	return inForce, err
}
