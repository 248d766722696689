package operation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Detail is an operation with what is true of it now.
type Detail struct {
	Operation
	WaitingFor string                  `json:"waiting_for,omitempty" example:"needs 1 more approval; the window opens Tue 22:00 (Europe/Oslo)"`
	Holds      []Hold                  `json:"holds,omitempty" doc:"What keeps it from starting, or its plan from being applied."`
	Review     *Review                 `json:"review,omitempty" doc:"Present once it has a plan that is, or was, up for approval."`
	Changes    []protocol.ChangeResult `json:"changes,omitempty" doc:"For an apply that ran: what finished, failed and never started."`
	Findings   []protocol.Finding      `json:"findings,omitempty" doc:"For a validation."`
	Violations []rules.Finding         `json:"violations,omitempty" doc:"For an apply: what guardrails object to in the values that it made known."`

	Authorship []Author `json:"authorship,omitempty" doc:"Why each author is one, while it waits for a release or its plan is open."`

	// reported is true if the message is the runner's.
	reported bool
}

// HeldBy reports whether one of the holds has a code.
func (d Detail) HeldBy(code string) bool { return has(d.Holds, code) }

// MayWait reports whether waiting can end every hold.
func (d Detail) MayWait() bool { return allPassing(d.Holds) }

// Review is how a plan stands with its approvers.
type Review struct {
	Standing  Standing         `json:"standing" enum:"open,superseded,expired,used"`
	Needed    int              `json:"approvals_needed"`
	Counted   int              `json:"approvals_counted"`
	Votes     []Vote           `json:"votes" nullable:"false"`
	Authors   []evidence.Actor `json:"authors,omitempty"`
	Scheduled int              `json:"scheduled_apply,omitempty" doc:"The apply that was asked to wait for this plan's gates."`
	ExpiresAt time.Time        `json:"expires_at,omitzero"`

	Earlier []EarlierRejection `json:"earlier_rejections,omitempty" doc:"Those since the last apply that do not hold this plan, newest first."`
}

// Vote is one person's answer to a plan.
type Vote struct {
	By         evidence.Actor `json:"by"`
	Decision   Decision       `json:"decision" enum:"approve,reject"`
	Comment    string         `json:"comment,omitempty"`
	At         time.Time      `json:"at"`
	Discounted string         `json:"discounted,omitempty" doc:"Why it does not count now."`
	Operation  int            `json:"operation,omitempty" doc:"The operation whose plan the voter read."`
}

// Get returns an operation.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string, number int) (Detail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, sub)
}

// Review returns how an operation's plan stands with its approvers.
func (s *Service) Review(ctx context.Context, caller access.Caller, name string, number int) (*Review, error) {
	detail, err := s.Get(ctx, caller, name, number)
	return cmp.Or(detail.Review, &Review{Standing: Superseded, Votes: []Vote{}}), cmp.Or(err, detail.requirePlan())
}

// List returns a page of a deployment's operations, newest first.
func (s *Service) List(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[Operation], error) {
	d, err := s.Records.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return store.Page[Operation]{}, err
	}
	page, err := store.LoadPage[*record](ctx, s.Ledger.Table(), d.Partition(), store.Prefix(operationRow), paging, nil)
	return store.MapPage(page, (*record).shown), err
}

// Evidence returns a page of the entries that concern one operation, oldest first.
func (s *Service) Evidence(
	ctx context.Context, caller access.Caller, name string, number int, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	sub, err := s.open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	return s.Ledger.Entries(ctx, sub.deployment.Partition(), paging, func(e evidence.Entry) bool {
		return e.Operation == number || sub.op.Applies != 0 && e.Operation == sub.op.Applies
	})
}

// PlanDetail is a plan as a reviewer reads it.
type PlanDetail struct {
	report.Report
	Changes           []plan.Change         `json:"changes" nullable:"false"`
	Drift             []plan.Change         `json:"drift,omitempty" doc:"What was changed outside Terraform."`
	Outputs           []plan.Output         `json:"outputs,omitempty"`
	Invocations       []plan.Invocation     `json:"invocations,omitempty"`
	Deferred          []plan.Change         `json:"deferred,omitempty"`
	Context           plan.Context          `json:"context" doc:"What the fingerprint covers beside the changes, and the data sources that it leaves out."`
	Resolution        resolution.Resolution `json:"resolution,omitzero" doc:"The providers and remote modules that it was made with."`
	ResolutionChanges []string              `json:"resolution_changes,omitempty" doc:"What of those differs from the last apply's, in words."`
	Resources         map[string]string     `json:"resources,omitempty" doc:"The name of each Resource, by its address."`
}

// Plan returns an operation's redacted plan with the guardrails' report.
func (s *Service) Plan(ctx context.Context, caller access.Caller, name string, number int) (PlanDetail, error) {
	sub, err := s.open(ctx, caller, name, number, access.Viewer)
	if err != nil {
		return PlanDetail{}, err
	}
	o, err := s.loadOutcome(ctx, sub)
	if err != nil {
		return PlanDetail{}, err
	}
	p := o.Plan
	detail := PlanDetail{
		Report: o.Report, Changes: append([]plan.Change{}, p.Changes()...), Drift: p.Drift(), Outputs: p.Outputs(),
		Invocations: p.Invocations(), Deferred: p.Deferred(), Context: sub.op.Context, Resources: map[string]string{},
	}
	for key, name := range o.Content.ResourceNames() {
		detail.Resources["module."+key] = name
	}
	detail.ResolutionChanges = sub.op.Resolution.Changes
	detail.Resolution, err = s.Artifacts.Resolution(ctx, sub.deployment.Tenant, sub.op.Resolution.Digest)
	return detail, err
}

func (s *Service) detail(ctx context.Context, sub subject) (Detail, error) {
	op := sub.op
	detail := Detail{Operation: op.shown()}
	if op.ResultBlob != "" {
		result, err := s.loadResult(ctx, sub)
		if err != nil {
			return Detail{}, err
		}
		detail.Changes, detail.Findings, detail.reported = result.Changes, result.Findings, result.Error != ""
		detail.Violations = result.Violations
	}
	if op.Status == Queued {
		detail.WaitingFor = fmt.Sprintf("the runner %q to start", op.Target.Runner.Name)
	}
	if op.Status != Waiting && (op.Plan == nil || op.Proposal != nil && op.Origin.Upgrade == "") {
		return detail, nil
	}
	r, err := s.loadReview(ctx, sub.deployment)
	if err != nil {
		return Detail{}, err
	}
	if op.Status == Waiting {
		detail.Holds, err = s.holds(ctx, sub, r)
		detail.WaitingFor = cmp.Or(describe(detail.Holds), "the timer, which starts it within a minute")
		if err != nil || !detail.HeldBy(codePlanGate) {
			return detail, err
		}
		g, pinned, err := s.readGateBeforePlan(ctx, sub)
		if err != nil {
			return Detail{}, err
		}
		detail.Authorship, detail.ConnectionChanges = g.authors, pinned.ConnectionChanges
		return detail, nil
	}
	d, r := sub.reviewed(r)
	g, err := s.readGates(ctx, d, r)
	if err != nil {
		return Detail{}, err
	}
	detail.Review = g.show(op)
	if detail.Review.Standing == Open {
		held := op.Status == InReview
		detail.Authorship = g.authors
		_, detail.Holds = g.check(
			attempt{plan: op.Number, fingerprint: op.Plan.Fingerprint, breakGlass: held && op.BreakGlass != nil})
		switch {
		case held:
			detail.WaitingFor = cmp.Or(describe(detail.Holds), "its runner to take the grant")
		case !g.review.Empty:
			detail.WaitingFor = cmp.Or(describe(detail.Holds), g.nextStep())
		}
	}
	return detail, nil
}

// nextStep says what a plan that has passed its gates waits for.
func (g gates) nextStep() string {
	if number := cmp.Or(g.deployment.Running, g.review.Scheduled); number != 0 {
		return fmt.Sprintf("#%d to end", number)
	}
	return "someone to apply it"
}

// show returns how an operation's plan stands.
func (g gates) show(op *record) *Review {
	shown := &Review{Standing: Open, Votes: []Vote{}}
	if hold, closed := g.closed(op.Number, op.Plan.Fingerprint); closed {
		shown.Standing = cmp.Or(op.Plan.Closed, Superseded)
		if hold.Code == "plan_expired" {
			shown.Standing = Expired
		}
		return shown
	}
	shown.Needed, shown.Counted, shown.Earlier = g.needed(), len(g.counted()), g.review.Earlier
	for _, a := range g.authors {
		shown.Authors = append(shown.Authors, a.Actor)
	}
	shown.Scheduled, shown.ExpiresAt = g.review.Scheduled, g.review.MadeAt.Add(g.environment.Gates.PlanLifetime())
	for _, v := range g.review.Votes {
		shown.Votes = append(shown.Votes, Vote{
			By: v.actor(), Decision: v.Decision, Comment: v.Comment, At: v.At, Discounted: g.discounted(v),
			Operation: v.Operation,
		})
	}
	return shown
}
