package operation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// tellTimeout bounds the time that a request spends telling others. A timer finishes the rest.
const tellTimeout = 20 * time.Second

// News is an operation that has come to a status that others may want to hear of.
type News struct {
	Deployment deployment.Record
	Detail
	// Page is the operation's page in the console.
	Page string
	// Report returns the report of its plan, if it has one.
	Report func() (report.Report, error)
}

// Observer hears news at least once. If it fails with anything but a refusal, it hears it again a minute later.
type Observer func(ctx context.Context, news News) error

// untold reports whether an operation has come to a status that matters to others, and they have not heard of it.
func (o *record) untold() bool {
	visible := o.BreakGlass != nil || o.Origin.PullRequest != 0 || o.Origin.Pipeline != ""
	return o.Told != o.Status && (o.Status == Waiting || o.Status == InReview || o.Status.Ended() ||
		o.Status == Queued && visible)
}

// tell announces an operation's status and, if that freed the deployment's lock, wakes those that waited. Waking
// announces but never tells, so it does not lead to itself.
func (s *Service) tell(ctx context.Context, sub subject) subject {
	frees := sub.op.untold() && sub.op.Status.Ended() && sub.op.exclusive()
	sub = s.announce(ctx, sub)
	if frees {
		s.wake(context.WithoutCancel(ctx), sub.deployment)
	}
	return sub
}

// announce does what follows from an operation's status: the next stage, notifications and observers. The status is
// already stored, so a failure here loses nothing: a timer tells again.
func (s *Service) announce(ctx context.Context, sub subject) subject {
	if !sub.op.untold() {
		return sub
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tellTimeout)
	defer cancel()
	told := sub.op.Status
	err := s.spread(ctx, sub)
	after := sub
	if err == nil {
		after, err = s.change(ctx, sub.handle(), func(_ *deployment.Tx, op *record) error {
			op.Told = told
			return nil
		})
	}
	if err != nil {
		slog.WarnContext(ctx, "telling of an operation failed; a timer will try again", "operation", sub.op.Title(), "error",
			err)
		return sub
	}
	return after
}

func (s *Service) spread(ctx context.Context, sub subject) error {
	if sub.op.Resolves != nil {
		return s.reportResolution(ctx, sub)
	}
	failures := []error{s.carryOn(ctx, sub), s.overwriteDrift(ctx, sub)}
	detail, err := s.detail(ctx, sub)
	if err != nil {
		return err
	}
	news := News{
		Deployment: sub.deployment, Detail: detail,
		Page:   fmt.Sprintf("%s/ui/deployments/%s/operations/%d", s.URL, sub.op.Deployment, sub.op.Number),
		Report: func() (report.Report, error) { return s.loadReport(ctx, sub) },
	}
	for _, message := range news.messages() {
		failures = append(failures, s.Notifier.Announce(ctx, sub.deployment.Tenant, message))
	}
	for _, observe := range s.Observers {
		if err := observe(ctx, news); problem.IsRefusal(err) {
			slog.WarnContext(ctx, "news of an operation was refused", "operation", sub.op.Title(), "error", err)
		} else {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// messages returns the notifications that the news calls for.
func (n News) messages() []notify.Message {
	var messages []notify.Message
	add := func(event notify.Event, title, text string) {
		messages = append(messages, notify.Message{
			ID: fmt.Sprintf("%s %d %s", n.Deployment.ID, n.Number, event), Event: event, URL: n.Page,
			Deployment: n.Deployment.Name, Environment: n.Deployment.Environment, Operation: n.Number,
			Title: n.Title() + " " + title, Text: clip(text, 1000),
		})
	}
	if n.BreakGlass != nil {
		add(notify.BreakGlass, "is a break-glass apply", n.RequestedBy.Name+": "+n.BreakGlass.Reason)
	}
	if len(n.Violations) > 0 {
		first := n.Violations[0]
		add(notify.Violation, "has left what a guardrail objects to",
			fmt.Sprintf("%s. %s: %s", plural(len(n.Violations), false, "finding"), first.Guardrail, first.Message))
	}
	switch {
	case n.Drift.Found():
		add(notify.Drifted, "found drift", plural(n.Drift.Outside, false, "object")+" changed outside Terraform.")
	case n.Preview && n.Status != Waiting && n.Kind != Drift:
		// Its pull request or its upgrade shows how it ended.
	case n.Status == Failed || n.Status == Unknown:
		add(notify.OperationFailed, "is "+string(n.Status), n.WithoutRunnerText().Message)
	case n.Plan != nil && n.Plan.Verdict == report.Blocked && n.Kind != Drift:
		add(notify.Blocked, "is blocked", "A guardrail blocks its plan.")
	// Approvers have heard of a waiting apply's plan already, unless a drift check made it.
	case has(n.Holds, codePlanGate), has(n.Holds, codeApproval) && (n.Status != Waiting || n.Origin.Drift):
		add(notify.ApprovalNeeded, "waits for an approver", "What holds it: "+n.WaitingFor+".")
	case n.Status == Stopped && (n.Plan != nil || n.lapsed()):
		add(notify.OperationFailed, "was stopped", n.Message)
	}
	return messages
}

// lapsed reports whether an apply was left waiting and has had no edit, plan or other apply take its place. Whoever
// asked for it may count on its having run.
func (n News) lapsed() bool {
	d := n.Deployment
	return n.Applies != 0 && !d.Deleted && d.Revision.Number == n.Revision && d.UnderReview < n.Number &&
		(d.LastApply == nil || d.LastApply.Operation < n.Number)
}
