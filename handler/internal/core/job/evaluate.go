package job

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// evaluation is a plan that has been redacted, evaluated by the guardrails and stored.
type evaluation struct {
	content    deployment.Content
	report     report.Report
	plan       operation.Plan
	drift      deployment.Drift
	context    plan.Context
	resolution operation.Resolution
	// managed is how many objects the state holds, if the plan counts as applied.
	managed *int
	// inventory is the digest of the objects that a drift check or an empty plan has found. It may be empty.
	inventory string
	others    otherDeployments
}

// evaluate redacts a plan again, runs the guardrails as they are now, and stores the outcome for reviewers.
func (s *Service) evaluate(ctx context.Context, st exchange, submitted protocol.PlanReport) (evaluation, error) {
	op := st.Op
	m, err := s.gather(ctx, st.Loaded)
	if err != nil {
		return evaluation{}, err
	}
	asSent, redacted, err := redact(ctx, submitted.Plan, st.keys, m)
	if err != nil {
		return evaluation{}, err
	}
	scrubber := plan.NewScrubber(m.Secrets()...)
	steps := readSteps(op.Pins.Steps, submitted.Steps, scrubber)
	e := evaluation{content: m.content, context: contextOf(op, submitted.Resolution, steps)}
	e.resolution, err = s.saveResolution(ctx, st.Loaded, submitted.Resolution)
	if err != nil {
		return evaluation{}, err
	}
	aboutState, err := s.stateFindings(ctx, st.Loaded, m.content, submitted.StateCopies)
	if err != nil {
		return evaluation{}, err
	}
	subject := GuardrailCase(st.Loaded)
	subject.Plan, subject.Redacted, subject.Context = asSent, redacted, e.context
	subject.Steps, subject.Subject.Steps = steps.judgement, steps.data
	subject.Findings = append(m.limits().Check(redacted), aboutState...)
	subject.Resources, err = s.Operations.Names(ctx, st.Loaded, m.content, redacted)
	if err != nil {
		return evaluation{}, err
	}
	e.others, err = s.compareWithOthers(ctx, st.Loaded, e.resolution, redacted, m.content, subject.Resources)
	if err != nil {
		return evaluation{}, err
	}
	subject.Findings = append(subject.Findings, e.others.findings...)
	subject.Runner, err = readJudgement(ctx, submitted.Judgement, scrubber)
	if err != nil {
		return evaluation{}, err
	}
	if err := requireReplaced(op, redacted, subject.Resources); err != nil {
		return evaluation{}, err
	}
	e.report, err = s.Guardrails.Evaluate(ctx, st.Deployment.Tenant, subject)
	if err != nil {
		return evaluation{}, err
	}
	op.WithholdOutputs(redacted)
	e.plan = operation.Plan{
		Fingerprint: e.report.Fingerprint, Verdict: e.report.Verdict, Summary: e.report.Summary,
		HasChanges: redacted.HasChanges(), ChangesDigest: redacted.ChangesDigest(op.Commit == ""), StepFiles: steps.files,
		Comparison: e.others.comparison,
	}
	if submitted.Unchanged != nil && changesNothing(st.Loaded, e) {
		e.plan.CountsAsApplied, e.managed = true, submitted.Unchanged.Managed
		submitted.Inventory = submitted.Unchanged.Inventory
		if err := s.saveOutputs(ctx, st, m, *submitted.Unchanged); err != nil {
			return evaluation{}, err
		}
	}
	if submitted.Inventory != nil && (e.plan.CountsAsApplied || op.Kind == operation.Drift) {
		e.inventory, err = s.Inventory.Save(ctx, st.Loaded, *submitted.Inventory, nil, subject.Resources, scrubber.Scrub)
		if err != nil {
			return evaluation{}, err
		}
	}
	if op.Kind == operation.Drift {
		e.drift = measureDrift(redacted)
	}
	if op.AppliesEarlierPlan() && e.plan.Fingerprint != op.WantedFingerprint {
		e.plan.Differences, err = s.compare(ctx, st.Loaded, redacted, e.context)
		if err != nil {
			return evaluation{}, err
		}
	}
	return e, s.Operations.SavePlan(ctx, st.Loaded, st.digest, redacted, e.report)
}

// contextOf returns the context of a plan's fingerprint: what was pinned, and what the run has added to the code.
func contextOf(op *operation.Record, resolved resolution.Resolution, steps stepOutcome) plan.Context {
	c := op.Context
	c.Facts = maps.Clone(c.Facts)
	maps.Copy(c.Facts, steps.facts)
	if fingerprint := resolved.Fingerprint(); fingerprint != "" {
		c.Facts["resolution"] = fingerprint
	}
	return c
}

// redact parses a plan and redacts it, although the runner has done that already.
func redact(
	ctx context.Context, document []byte, keys operation.Keys, m materials,
) (asSent, redacted *plan.Plan, err error) {
	asSent, err = plan.ReadOptions{}.ParseWithin(ctx, document)
	if refusal, ok := problem.As(err); ok {
		refusal.Detail = plan.NewScrubber(m.Secrets()...).Scrub(refusal.Detail)
	}
	if err != nil {
		return nil, nil, err
	}
	redacted, _, err = asSent.RedactedWithin(ctx,
		plan.Redaction{Key: keys.Redaction(), Secrets: m.Secrets(), IsGeneratedOutput: rootmodule.IsPlainOutput})
	return asSent, redacted, err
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

// compare says how an apply's own plan departs from the plan that was approved.
func (s *Service) compare(
	ctx context.Context, apply operation.Loaded, own *plan.Plan, madeIn plan.Context,
) ([]plan.Difference, error) {
	approved, err := s.Operations.Load(ctx, apply.Deployment, apply.Op.Applies)
	if err != nil {
		return nil, err
	}
	before, err := s.Operations.Plan(ctx, approved)
	if err != nil {
		return nil, err
	}
	return plan.Compare(before, approved.Op.Context, own, madeIn), nil
}

// requireReplaced refuses a plan that passes over an address which it was asked to replace. The engines do that without
// a warning.
func requireReplaced(op *operation.Record, p *plan.Plan, names rootmodule.Names) error {
	if len(op.Replace) == 0 {
		return nil
	}
	changes := p.Changes()
	for _, address := range op.Replace {
		if !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Address == address }) {
			return problem.New(problem.Invalid, "not_replaced",
				"There is no object at %s to replace. Give its whole address, as an earlier plan shows it.", names.Show(address))
		}
	}
	return nil
}

// maxFindingsInEvidence keeps an entry within a row. The stored report has them all.
const maxFindingsInEvidence = 50

func findingsForEvidence(all []rules.Finding) []rules.Finding {
	findings := slices.Clone(all[:min(len(all), maxFindingsInEvidence)])
	for i := range findings {
		findings[i].Message = wording.Truncate(findings[i].Message, 500)
	}
	return findings
}

func (e evaluation) evidence() any {
	return map[string]any{
		"fingerprint": e.plan.Fingerprint, "verdict": e.plan.Verdict, "summary": e.plan.Summary,
		"guardrails": e.report.Guardrails, "findings": findingsForEvidence(e.report.Findings),
		"finding_count": len(e.report.Findings), "resolution": e.resolution,
	}
}
