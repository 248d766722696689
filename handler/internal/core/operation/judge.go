package operation

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// judgement is a plan that has been redacted, judged and stored.
type judgement struct {
	content    deployment.Content
	report     report.Report
	plan       Plan
	drift      deployment.Drift
	context    plan.Context
	resolution Resolution
	// managed is how many objects the state holds, if the plan counts as applied.
	managed *int
}

// SubmitPlan takes a runner's plan and judges it. For an apply it then asks the gate, and answers with a grant for
// that one saved plan, or with the reason why there is none.
func (s *Service) SubmitPlan(ctx context.Context, c Callback) (protocol.PlanAnswer, error) {
	var submitted protocol.PlanReport
	st, err := s.receive(ctx, c, protocol.StepPlan, plan.MaxSentSize, &submitted)
	switch {
	case err != nil:
		return protocol.PlanAnswer{}, err
	case st.repeat:
		return s.answerPlan(st.subject, st.keys)
	case !st.op.takesPlan(st.digest):
		return protocol.PlanAnswer{}, st.op.notNow("given a plan")
	case !sha256Pattern.MatchString(submitted.SavedPlan):
		return protocol.PlanAnswer{}, problem.InField("saved_plan",
			"give the saved plan's SHA-256 as 64 lower-case hex digits")
	}
	j, unusable := s.judge(ctx, st, submitted)
	if unusable != nil && !problem.IsRefusal(unusable) {
		return protocol.PlanAnswer{}, unusable
	}
	sub, err := s.take(ctx, st, func(tx *deployment.Tx, op *record) error {
		switch late := op.overdue(s.Timing, tx.Now); {
		case !op.takesPlan(st.digest):
			return op.notNow("given a plan")
		case op.CanceledBy.ID != "":
			tx.Record(op.end(Canceled, "Canceled by "+op.CanceledBy.Name+". Nothing was applied.", tx.Now))
		case late != "":
			tx.Record(op.abandon(late, tx.Now))
		case unusable != nil:
			tx.Record(op.end(Failed, unusable.Error(), tx.Now))
		default:
			return s.decide(ctx, tx, op, j, st.digest, submitted.SavedPlan)
		}
		return nil
	})
	if err != nil {
		return protocol.PlanAnswer{}, err
	}
	return s.answerPlan(s.tell(ctx, sub), st.keys)
}

// judge redacts a plan again, runs the guardrails as they are now, and stores the outcome for reviewers.
func (s *Service) judge(ctx context.Context, st step, submitted protocol.PlanReport) (judgement, error) {
	m, err := s.assemble(ctx, st.subject)
	if err != nil {
		return judgement{}, err
	}
	asSent, err := plan.Reading{}.ParseWithin(ctx, submitted.Plan)
	if refusal, ok := problem.As(err); ok {
		refusal.Detail = plan.NewScrubber(m.Secrets()...).Scrub(refusal.Detail)
	}
	if err != nil {
		return judgement{}, err
	}
	p, _, err := asSent.RedactedWithin(ctx,
		plan.Redaction{Key: st.keys.redaction(), Secrets: m.Secrets(), Unseeded: rootmodule.IsPlainOutput})
	if err != nil {
		return judgement{}, err
	}
	j := judgement{content: m.content, context: withResolution(st.op.Context, submitted.Resolution)}
	j.resolution, err = s.saveResolution(ctx, st.subject, submitted.Resolution)
	if err != nil {
		return judgement{}, err
	}
	ofState, err := s.stateFindings(ctx, st.subject, m.content, submitted.StateCopies)
	if err != nil {
		return judgement{}, err
	}
	c := st.asCase()
	c.Plan, c.Redacted, c.Context, c.Findings = asSent, p, j.context, append(m.limits().Check(p), ofState...)
	c.Runner, err = readJudgement(ctx, submitted.Judgement, plan.NewScrubber(m.Secrets()...))
	if err != nil {
		return judgement{}, err
	}
	if len(st.op.Replace) > 0 {
		if err := st.op.requireReplaced(p.Changes()); err != nil {
			return judgement{}, err
		}
	}
	r, err := s.Guardrails.Judge(ctx, st.deployment.Tenant, c)
	if err != nil {
		return judgement{}, err
	}
	st.op.WithholdOutputs(p)
	j.report, j.plan = r, Plan{
		Fingerprint: r.Fingerprint, Verdict: r.Verdict, Summary: r.Summary, HasChanges: p.HasChanges(),
		ChangesDigest: p.ChangesDigest(st.op.Commit == ""),
	}
	if submitted.Unchanged != nil && st.changesNothing(j) {
		j.plan.CountsAsApplied, j.managed = true, submitted.Unchanged.Managed
		if err := s.saveOutputs(ctx, st, m, *submitted.Unchanged); err != nil {
			return judgement{}, err
		}
	}
	if st.op.Kind == Drift {
		j.drift = measureDrift(p)
	}
	if st.op.repeatsPlan() && r.Fingerprint != st.op.Wanted {
		j.plan.Differences, err = s.compare(ctx, st.subject, p, j.context)
		if err != nil {
			return judgement{}, err
		}
	}
	return j, s.savePlan(ctx, st.subject, st.digest, p, r)
}

// readJudgement decodes what a runner's guardrails have found, which may be nothing.
func readJudgement(ctx context.Context, sent json.RawMessage, scrubber *plan.Scrubber) (*report.Judgement, error) {
	var judged report.Judgement
	if len(sent) > 0 {
		if err := decodeBody(ctx, sent, "judgement", &judged); err != nil {
			return nil, err
		}
	}
	for i, f := range judged.Findings {
		judged.Findings[i].Message, judged.Findings[i].Waiver = scrubber.Scrub(f.Message), nil
	}
	return &judged, nil
}

// compare says how an apply's fresh plan departs from the one that was asked for.
func (s *Service) compare(
	ctx context.Context, sub subject, fresh *plan.Plan, made plan.Context,
) ([]plan.Difference, error) {
	wanted, err := s.load(ctx, sub.deployment, sub.op.Applies)
	if err != nil {
		return nil, err
	}
	before, err := s.loadPlan(ctx, subject{deployment: sub.deployment, op: wanted})
	if err != nil {
		return nil, err
	}
	return plan.Compare(before, wanted.Context, fresh, made), nil
}

// decide makes a judged plan the one under review and, for an apply, grants or stops it.
func (s *Service) decide(
	ctx context.Context, tx *deployment.Tx, op *record, j judgement, blob, savedPlan string,
) error {
	current := op.Revision == tx.Deployment.Revision.Number
	j.plan.MadeAt, j.plan.CountsAsApplied = tx.Now, j.plan.CountsAsApplied && current
	op.Context, op.Resolution = j.context, j.resolution
	event, err := op.planned(j.plan, blob, savedPlan, j.evidence())
	if err != nil {
		return err
	}
	tx.Record(event)
	findings := digestOfIDs(toAcknowledge(j.report.Findings))
	if op.Preview {
		op.Proposal = (*review)(nil).next(op, findings, 0)
		if op.Kind == Drift {
			noteDrift(tx, op, j.drift)
		}
		return recallRejections(ctx, tx, op.Proposal)
	}
	r, err := s.openReview(ctx, tx, op, findings)
	if err != nil {
		return err
	}
	if current && !op.Upgrade {
		tx.Deployment.PlannedResolution = op.Resolution.Digest
		tx.Save()
	}
	if op.Kind == protocol.Apply {
		if err := s.passGate(ctx, tx, op, r, j.content); err != nil {
			return err
		}
	}
	if op.Plan.CountsAsApplied && op.Status.Ended() {
		countAsApplied(tx, op, j.managed)
	}
	return nil
}

// openReview makes an operation's plan the one under review.
func (s *Service) openReview(ctx context.Context, tx *deployment.Tx, op *record, findings string) (*review, error) {
	d := &tx.Deployment
	before, err := readReview(ctx, tx)
	if err != nil {
		return nil, err
	}
	e, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil {
		return nil, err
	}
	if err := s.learnRejectedChanges(ctx, tx, before); err != nil {
		return nil, err
	}
	r := before.next(op, findings, e.Gates.PlanLifetime())
	if err := recallRejections(ctx, tx, r); err != nil {
		return nil, err
	}
	tx.Put(reviewRow, r)
	if op.Revision == d.Revision.Number {
		d.UnderReview = op.Number
		tx.Save()
	}
	if before == nil || r.First == before.First {
		return r, nil
	}
	return r, closePlan(ctx, tx, before.Latest, Superseded)
}

// maxFindingsInEvidence keeps an entry within a row. The stored report has them all.
const maxFindingsInEvidence = 50

func findingsForEvidence(all []rules.Finding) []rules.Finding {
	findings := slices.Clone(all[:min(len(all), maxFindingsInEvidence)])
	for i := range findings {
		findings[i].Message = clip(findings[i].Message, 500)
	}
	return findings
}

func (j judgement) evidence() any {
	return map[string]any{
		"fingerprint": j.plan.Fingerprint, "verdict": j.plan.Verdict, "summary": j.plan.Summary,
		"guardrails": j.report.Guardrails, "findings": findingsForEvidence(j.report.Findings),
		"finding_count": len(j.report.Findings), "resolution": j.resolution,
	}
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// requireReplaced refuses a plan that passes over an address that it was asked to replace. The engines do
// that in silence.
func (o *record) requireReplaced(changes []plan.Change) error {
	for _, address := range o.Replace {
		if !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Address == address }) {
			return problem.New(problem.Invalid, "not_replaced",
				"There is no object at %s to replace. Give its whole address, as an earlier plan shows it.", address)
		}
	}
	return nil
}
