// Package query shows operations: their status, what holds them, their plans and their outputs. It changes nothing.
package query

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Service answers questions about operations.
type Service struct {
	Operations *operation.Store
	Facts      *facts.Reader
	Inspector  *facts.Inspector
	Artifacts  artifact.Store
	Inventory  *inventory.Service
}

// Get returns an operation.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string, number int) (operation.Detail, error) {
	loaded, err := s.Operations.Open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return operation.Detail{}, err
	}
	return s.DescribeFor(ctx, caller, loaded)
}

// Review returns how an operation's plan stands with its approvers.
func (s *Service) Review(
	ctx context.Context, caller access.Caller, name string, number int,
) (*operation.Review, error) {
	detail, err := s.Get(ctx, caller, name, number)
	if err != nil {
		return nil, err
	}
	if detail.Review == nil {
		detail.Review = &operation.Review{Standing: operation.Superseded, Votes: []operation.Vote{}}
	}
	return detail.Review, detail.RequirePlan()
}

// List returns a page of a deployment's operations, newest first.
func (s *Service) List(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[operation.Operation], error) {
	d, err := s.Operations.Deployments.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return store.Page[operation.Operation]{}, err
	}
	page, err := store.LoadPage[*operation.Record](ctx, s.Operations.Ledger.Table(), d.Partition(),
		deployment.OperationPrefix, paging, nil)
	return store.MapPage(page, (*operation.Record).Shown), err
}

// Evidence returns a page of the entries that concern one operation, oldest first.
func (s *Service) Evidence(
	ctx context.Context, caller access.Caller, name string, number int, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	loaded, err := s.Operations.Open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	applies := loaded.Op.Applies
	return s.Operations.Ledger.Entries(ctx, loaded.Deployment.Partition(), paging, func(e evidence.Entry) bool {
		return e.Operation == number || applies != 0 && e.Operation == applies
	})
}

// Plan returns an operation's redacted plan with the guardrails' report.
func (s *Service) Plan(
	ctx context.Context, caller access.Caller, name string, number int,
) (operation.PlanDetail, error) {
	loaded, err := s.Operations.Open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return operation.PlanDetail{}, err
	}
	outcome, err := s.Operations.Outcome(ctx, loaded)
	if err != nil {
		return operation.PlanDetail{}, err
	}
	op, p := loaded.Op, outcome.Plan
	detail := operation.PlanDetail{
		Report: outcome.Report, Changes: append([]plan.Change{}, p.Changes()...), Drift: p.Drift(), Outputs: p.Outputs(),
		Invocations: p.Invocations(), Deferred: p.Deferred(), Context: op.Context,
		ResolutionChanges: op.Resolution.Changes,
	}
	if err := s.Inventory.NameOthers(ctx, caller, detail.Findings, op.SharedObjects); err != nil {
		return operation.PlanDetail{}, err
	}
	detail.Resources, err = s.Operations.Names(ctx, loaded, outcome.Content, p)
	if err != nil {
		return operation.PlanDetail{}, err
	}
	detail.Resolution, err = s.Artifacts.Resolution(ctx, loaded.Deployment.Tenant, op.Resolution.Digest)
	return detail, err
}

// Outputs returns a deployment's outputs, without the values of sensitive ones.
func (s *Service) Outputs(ctx context.Context, caller access.Caller, name string) (operation.Outputs, error) {
	d, err := s.Operations.Deployments.Open(ctx, caller, name, access.Viewer)
	outputs := operation.Outputs{Operation: d.Outputs, Resources: map[string]map[string]protocol.Output{}}
	if err != nil || d.Outputs == 0 {
		return outputs, err
	}
	apply, err := s.Operations.Load(ctx, d, d.Outputs)
	if err != nil {
		return operation.Outputs{}, err
	}
	result, err := s.Operations.Result(ctx, apply)
	if err != nil {
		return operation.Outputs{}, err
	}
	if !apply.Op.Classified {
		for _, values := range result.Outputs {
			for name := range values {
				values[name] = protocol.Output{Sensitive: true}
				outputs.Unclassified = true
			}
		}
	}
	content, err := s.Operations.Deployments.Content(ctx, d, d.Pin())
	names := content.ResourceNames()
	names[""] = "" // The outputs of a repository deployment are under the empty key.
	for key, name := range names {
		if values, ok := result.Outputs[key]; ok {
			outputs.Resources[name] = values
		}
	}
	return outputs, err
}

// Awaiting is an operation that waits for a person, with its deployment.
type Awaiting struct {
	Deployment deployment.Summary
	// Operation is as [Service.DescribeCopied] returns it.
	Operation operation.Detail
}

// ListAwaiting returns the operations that wait for a person, for a page of the deployments that the caller may see.
// The number of its calls to the store does not grow with the page.
func (s *Service) ListAwaiting(
	ctx context.Context, caller access.Caller, filter deployment.Filter, paging store.Paging,
) (store.Page[Awaiting], error) {
	deployments, err := s.Operations.Deployments.ListAwaiting(ctx, caller, filter, paging)
	if err != nil {
		return store.Page[Awaiting]{}, err
	}
	page := store.Page[Awaiting]{NextCursor: deployments.NextCursor}
	for _, d := range deployments.Items {
		for _, number := range d.Record.AwaitingPeople() {
			detail, err := s.DescribeCopied(ctx, &caller, d, number)
			if err != nil {
				return store.Page[Awaiting]{}, err
			}
			if number != d.Record.UnderReview || needsSomeone(detail) {
				page.Items = append(page.Items, Awaiting{Deployment: d.Record.Summary, Operation: detail})
			}
		}
	}
	return page, nil
}

// needsSomeone reports whether a plan under review is still open, and has something to apply.
func needsSomeone(planned operation.Detail) bool {
	return planned.Review != nil && planned.Review.Standing == operation.Open && !planned.Plan.CountsAsApplied
}
