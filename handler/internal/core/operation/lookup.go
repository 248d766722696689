package operation

import (
	"context"
	"encoding/json"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// The methods of this file are for other services, which have checked the caller.

// Lookup returns an operation.
func (s *Service) Lookup(ctx context.Context, d deployment.Record, number int) (Detail, error) {
	op, err := s.load(ctx, d, number)
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, subject{deployment: d, op: op})
}

// Granted returns when an operation was granted, or the zero time.
func (s *Service) Granted(ctx context.Context, d deployment.Record, number int) (time.Time, error) {
	op, err := s.load(ctx, d, number)
	if err != nil {
		return time.Time{}, err
	}
	return op.GrantedAt, nil
}

// LookupPlan returns an operation's plan.
func (s *Service) LookupPlan(ctx context.Context, d deployment.Record, number int) (Outcome, error) {
	op, err := s.load(ctx, d, number)
	if err != nil {
		return Outcome{}, err
	}
	return s.loadOutcome(ctx, subject{deployment: d, op: op})
}

// Reviewed returns an operation's redacted plan as JSON, and its report.
func (s *Service) Reviewed(
	ctx context.Context, d deployment.Record, number int,
) (json.RawMessage, report.Report, error) {
	o, err := s.LookupPlan(ctx, d, number)
	if err != nil {
		return nil, report.Report{}, err
	}
	document, err := o.Plan.JSON()
	return document, o.Report, err
}

// Outcome is a redacted plan with the guardrails' report and the content that it was made from.
type Outcome struct {
	Plan    *plan.Plan
	Report  report.Report
	Content deployment.Content
}

func (s *Service) loadOutcome(ctx context.Context, sub subject) (o Outcome, err error) {
	o.Report, err = s.loadReport(ctx, sub)
	if err != nil {
		return Outcome{}, err
	}
	o.Plan, err = s.loadPlan(ctx, sub)
	if err != nil {
		return Outcome{}, err
	}
	o.Content, err = s.Records.Content(ctx, sub.deployment, sub.op.Content)
	return o, err
}
