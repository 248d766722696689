package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func counts(p *operation.Plan) string { return report.Report{Summary: p.Summary}.Counts() }

func (s *session) readPlan(op operation.Detail) (*operation.PlanDetail, error) {
	var p operation.PlanDetail
	path := client.Path("deployments", op.Deployment, "operations", op.Number, "plan")
	return &p, s.api.Do(s.ctx, http.MethodGet, path, nil, &p)
}

// extent is how much of an operation's plan is printed.
type extent int

const (
	noPlan extent = iota
	// whatDiffers leaves out the changes, among which a difference from the reviewed plan would be lost.
	whatDiffers
	wholePlan
)

// showOperation prints how an operation stands, and what to run next.
func (s *session) showOperation(op operation.Detail, shown extent) (err error) {
	var p *operation.PlanDetail
	if shown != noPlan && op.Plan != nil && !op.Plan.Purged {
		p, err = s.readPlan(op)
		if err != nil {
			return err
		}
	}
	if s.asJSON {
		return s.printJSON(struct {
			operation.Detail
			Report *operation.PlanDetail `json:"report,omitempty"`
		}{op, p})
	}
	if p != nil {
		s.printPlan(op, p, shown)
	}
	if p != nil || len(op.Authorship) > 0 {
		s.printHands(op)
	}
	s.printStanding(op)
	if next := nextStep(op); next != "" {
		s.note("Next: %s", next)
	}
	if op.Status == operation.Stopped && op.Plan != nil && len(op.Plan.Differences) > 0 && !countsAsApplied(op) {
		s.note("If every plan differs like this: %s", freshApply(op))
	}
	return nil
}

// showForDecision shows the plan that a question is about.
func (s *session) showForDecision(op operation.Detail) (*operation.PlanDetail, error) {
	if op.Review != nil && op.Review.Standing != operation.Open {
		return nil, exit(exitFailed, "The plan of %s is %s, so there is nothing to decide.\n"+
			"To see the plan under review, if there is one: plangate review %s",
			op.Title(), op.Review.Standing, op.Deployment)
	}
	p, err := s.readPlan(op)
	if err != nil {
		return nil, err
	}
	defer s.besideQuestion()()
	s.printPlan(op, p, wholePlan)
	s.printHands(op)
	s.printStanding(op)
	return p, nil
}

// besideQuestion keeps text for people out of a result in JSON, until the function that it returns is called.
func (s *session) besideQuestion() (restore func()) {
	out := s.cmd.OutOrStdout()
	if s.asJSON {
		s.cmd.SetOut(s.cmd.ErrOrStderr())
	}
	return func() { s.cmd.SetOut(out) }
}

// waitingFor completes the service's words, which are either what a gate needs or whom the operation waits for.
func waitingFor(op operation.Detail) string {
	if len(op.Holds) > 0 {
		return op.WaitingFor
	}
	return "waiting for " + op.WaitingFor
}

func itself(text string) string { return text }

func sentence(c plan.Change) string { return c.Sentence }

func message(n report.Note) string { return n.Message }

func finding(f rules.Finding) string {
	text := f.Guardrail + ": " + f.Message
	if !strings.Contains(f.Message, f.Address) {
		text = f.Guardrail + ": " + f.Address + ": " + f.Message
	}
	switch {
	case f.Waiver != nil:
		return text + " Waived: " + f.Waiver.Reason
	case f.Level == rules.Review:
		return "[" + f.ID + "] " + text
	default:
		return text
	}
}

// printPlan starts with what can hurt.
func (s *session) printPlan(op operation.Detail, p *operation.PlanDetail, shown extent) {
	look := map[report.Verdict]style{report.Accepted: green, report.Review: yellow, report.Blocked: red}[p.Verdict]
	s.styled(look, "%s: %s. Plan: %s.", op.Title(), p.Headline(), p.Counts())
	s.line("")
	if op.Destroy {
		s.styled(red, "This plan destroys everything in %s.", op.Deployment)
		s.line("")
	}
	section(s, red, "What can hurt", p.Dangers, message)
	section(s, yellow, "Different from the plan that was to be applied", op.Plan.Differences,
		func(d plan.Difference) string { return rootmodule.ShowOutput(d.Message, d.Address, p.Resources) })
	section(s, red, "Blocking", p.Standing(rules.Block), finding)
	section(s, yellow, "To acknowledge", p.Standing(rules.Review), finding)
	waived := slices.DeleteFunc(slices.Clone(p.Findings), func(f rules.Finding) bool { return f.Waiver == nil })
	section(s, bold, "Waived", waived, finding)
	section(s, yellow, "Failed checks", p.FailedChecks, message)
	section(s, yellow, "Provisioners", p.Provisioners, message)
	section(s, yellow, "Read only during the apply", p.ReadsAtApply, message)
	section(s, bold, "Advice", p.Standing(rules.Advise), finding)
	section(s, yellow, "Changed outside Terraform", p.Drift, sentence)
	section(s, yellow, "Data that may differ at the apply", p.Context.VolatileData, itself)
	section(s, yellow, "Faults in the guardrails", p.Warnings, itself)
	s.printMoves(p.ResolutionChanges, op.Upgrade)
	if shown == whatDiffers {
		s.line("For the whole plan: plangate review %s", reference(op))
		return
	}
	s.printChanges(p)
	section(s, bold, "Deferred", p.Deferred, sentence)
	section(s, bold, "Outputs", p.Outputs, func(o plan.Output) string {
		o.Name = rootmodule.ShownName(o.Name, p.Resources)
		return attribute(plan.Attribute{
			Path: o.Name, Action: o.Action, Before: o.Before, After: o.After, Unknown: o.Unknown, Secret: o.Secret,
		})
	})
	s.printResolution(p.Resolution)
	s.printRemoteCode(p.Resolution)
	s.line("Fingerprint: %s", p.Fingerprint)
}

func (s *session) printChanges(p *operation.PlanDetail) {
	heading := ""
	for _, change := range p.Changes {
		parts := strings.SplitN(change.Address, ".", 3)
		title := "Changes"
		if name, ok := p.Resources[strings.Join(parts[:min(2, len(parts))], ".")]; ok {
			title = "Changes to " + name
		}
		if title != heading {
			s.styled(bold, "%s", title)
		}
		heading = title
		s.line("  - %s", change.Sentence)
		for _, a := range change.Attributes {
			s.line("      %s", attribute(a))
		}
	}
	for _, invocation := range p.Invocations {
		s.line("  - %s", invocation.Sentence)
		for _, a := range invocation.Config {
			s.line("      %s", attribute(a))
		}
	}
	if len(p.Changes)+len(p.Invocations) > 0 {
		s.line("")
	}
}

func attribute(a plan.Attribute) string {
	after := literal(a.After)
	if a.Unknown && a.After == nil {
		after = "(known after apply)"
	} else if a.Unknown {
		after += " (more is known after apply)"
	}
	text := a.Path + ": " + literal(a.Before) + " -> " + after
	switch a.Action {
	case plan.Create:
		text = a.Path + ": " + after
	case plan.Delete:
		text = a.Path + ": " + literal(a.Before) + " -> (removed)"
	}
	if a.Secret {
		text += " (secret)"
	}
	if a.ForcesReplacement {
		text += " (forces the replacement)"
	}
	return text
}

// printStanding ends with the one line that matters, since after a long plan only the end is in sight.
func (s *session) printStanding(op operation.Detail) {
	section(s, bold, "What it did", op.Changes, func(c protocol.ChangeResult) string {
		return strings.TrimSpace(fmt.Sprintf("%s: %s %s %s",
			strings.ReplaceAll(string(c.Progress), "_", " "), c.Action, c.Address, c.Error))
	})
	section(s, bold, "Found in the code", op.Findings, func(f protocol.Finding) string {
		return fmt.Sprintf("%s from %s at %s:%d: %s", f.Severity, f.Tool, cmp.Or(f.File, "."), f.Line, f.Message)
	})
	section(s, red, "Guardrails object to what was applied", op.Violations, finding)
	if v := op.Violation; v != nil && v.ReviewedBy.ID != "" {
		s.line("Reviewed by %s. %s", v.ReviewedBy.Name, v.Comment)
	}
	section(s, yellow, "Warnings", op.Warnings, itself)
	if op.Review != nil {
		for _, v := range op.Review.Votes {
			did := map[gate.Decision]string{gate.Approve: "Approved", gate.Reject: "Rejected"}[v.Decision]
			text := strings.TrimSpace(did + " by " + v.By.Name + ". " + v.Comment)
			if v.Discounted != "" {
				text += " (does not count: " + v.Discounted + ")"
			}
			s.line("%s", text)
		}
	}
	s.indented(op.Message)
	if op.Status == operation.InReview && op.Plan != nil {
		s.line("Its runner holds the plan for %s, until %s.", minutes(op.HeldUntil.Sub(op.Plan.MadeAt)),
			localTime(op.HeldUntil))
	}
	text := fmt.Sprintf("%s: %s", op.Title(), op.Status)
	if op.Plan != nil && op.GrantedAt.IsZero() {
		text += ", " + counts(op.Plan)
	}
	if countsAsApplied(op) {
		text += "; it counts as applied"
	} else if op.Review != nil && op.Review.Standing != operation.Open && op.GrantedAt.IsZero() {
		text += "; the plan is " + string(op.Review.Standing)
	}
	if op.WaitingFor != "" {
		text += " (" + waitingFor(op) + ")"
	}
	s.styled(bold, "%s.", text)
}

// countsAsApplied reports whether an operation has ended with an empty plan, which needs no approval and no apply.
func countsAsApplied(op operation.Detail) bool {
	return op.Plan != nil && op.Plan.CountsAsApplied && op.GrantedAt.IsZero()
}

func minutes(d time.Duration) string {
	if d < 90*time.Second {
		return "1 minute"
	}
	return fmt.Sprintf("%.0f minutes", d.Minutes())
}
