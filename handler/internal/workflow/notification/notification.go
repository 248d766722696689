// Package notification decides what people hear of operations, upgrades and pushes, and in what words. Package notify
// keeps the channels and delivers the messages.
package notification

import (
	"context"
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

const maxTextSize = 1000

// Service turns operations into notifications.
type Service struct {
	// URL is the service's public address.
	URL      string
	Query    *query.Service
	Channels *notify.Service
	Upgrades *upgrade.Service
}

// Subscription sends the notifications that an operation's status calls for.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{Task: "notify-of-operation", Wants: mayNotify, Handle: s.notify}
}

// mayNotify saves a task for the statuses that never lead to a message.
func mayNotify(op *operation.Record) bool {
	switch op.Status {
	case operation.Planning, operation.Applying:
		return false
	case operation.Queued, operation.Applied, operation.Validated, operation.Unlocked:
		return op.BreakGlass != nil || op.Violation != nil
	default:
		return op.Resolves == nil
	}
}

func (s *Service) notify(ctx context.Context, loaded operation.Loaded) error {
	d := loaded.Deployment
	op, err := s.Query.Describe(ctx, loaded)
	if err != nil {
		return err
	}
	for _, message := range messages(d, op) {
		// The id keeps a task that runs twice from sending a message twice.
		message.ID = fmt.Sprintf("%s %d %s%s", d.ID, op.Number, message.Event, message.ID)
		message.URL, message.Title = op.Page(s.URL), op.Title()+" "+message.Title
		message.Text = wording.Truncate(message.Text, maxTextSize)
		message.Deployment, message.Environment, message.Operation = d.Name, d.Environment, op.Number
		err = errors.Join(err, s.Channels.Announce(ctx, d.Tenant, message))
	}
	return err
}

// PushStalled says that a deployment could not follow a push. It sends that once for each push.
func (s *Service) PushStalled(ctx context.Context, d deployment.Record, push deployment.StalledPush) error {
	return s.about(ctx, d, notify.Message{
		ID: "push " + push.Commit, Event: notify.OperationFailed, Title: "could not follow a push",
		Text: fmt.Sprintf("%s pushed %.12s. %s", push.By.Name, push.Commit, push.Problem),
	})
}

// PromotionRefused says that a deployment could not follow the one that it is promoted from.
func (s *Service) PromotionRefused(
	ctx context.Context, d deployment.Record, version deployment.Version, refusal error,
) error {
	return s.about(ctx, d, notify.Message{
		ID: fmt.Sprint("promotion ", version), Event: notify.OperationFailed,
		Title: fmt.Sprintf("could not take %s from %s", version, d.PromoteFrom.Name), Text: refusal.Error(),
	})
}

// Expiry says something about a deployment's end date. It sends each id once for each date.
func (s *Service) Expiry(ctx context.Context, d deployment.Record, id, title, text string) error {
	return s.about(ctx, d, notify.Message{
		ID: fmt.Sprint("expiry ", d.ExpiresAt.Unix(), " ", id), Event: notify.Expiry, Title: title, Text: text,
	})
}

// about sends a message about a deployment, whose title follows the deployment's name.
func (s *Service) about(ctx context.Context, d deployment.Record, message notify.Message) error {
	message.ID, message.Title = d.ID+" "+message.ID, d.Name+" "+message.Title
	message.Deployment, message.Environment, message.URL = d.Name, d.Environment, s.URL+"/ui/deployments/"+d.Name
	return s.Channels.Announce(ctx, d.Tenant, message)
}

// messages returns the event and the words of each notification about an operation. A title follows the operation's.
func messages(d deployment.Record, op operation.Detail) (all []notify.Message) {
	add := func(event notify.Event, title, text string) {
		all = append(all, notify.Message{Event: event, Title: title, Text: text})
	}
	if op.BreakGlass != nil {
		add(notify.BreakGlass, "is a break-glass apply", op.RequestedBy.Name+": "+op.BreakGlass.Reason)
	}
	if len(op.Violations) > 0 {
		first := op.Violations[0]
		add(notify.Violation, "has left what a guardrail objects to",
			fmt.Sprintf("%s. %s: %s", wording.Count(len(op.Violations), "finding"), first.Guardrail, first.Message))
	}
	isDriftCheck := op.Kind == operation.Drift
	// Approvers have heard of a waiting apply's plan already, unless a drift check made that plan.
	needsApproval := op.HeldBy(gate.CodeApprovalRequired) && (op.Status != operation.Waiting || op.Origin.Drift)
	switch {
	case op.Drift.Found():
		add(notify.Drifted, "found drift", wording.Count(op.Drift.Outside, "object")+" changed outside Terraform.")
	case op.Preview && op.Status != operation.Waiting && !isDriftCheck:
		// Its pull request or its upgrade shows how it ended.
	case op.Status == operation.Failed || op.Status == operation.Unknown:
		add(notify.OperationFailed, "is "+string(op.Status), op.WithoutRunnerText().Message)
	case op.Plan != nil && op.Plan.Verdict == report.Blocked && !isDriftCheck:
		add(notify.Blocked, "is blocked", "A guardrail blocks its plan.")
	case op.HeldBy(gate.CodePlanGate):
		// The same operation may need an approval once it has made its plan, so this message has an id of its own.
		add(notify.ApprovalNeeded, "waits for an approver", "What holds it: "+op.WaitingFor+".")
		all[len(all)-1].ID = " of its release"
	case needsApproval:
		add(notify.ApprovalNeeded, "waits for an approver", "What holds it: "+op.WaitingFor+".")
	case op.Status == operation.Stopped && (op.Plan != nil || nothingReplaced(d, op)):
		add(notify.OperationFailed, "was stopped", op.Message)
	}
	return all
}

// nothingReplaced reports whether no edit, plan or other apply has taken the place of an apply that never started.
// Whoever asked for that apply may then be counting on it to have run.
func nothingReplaced(d deployment.Record, op operation.Detail) bool {
	return op.Applies != 0 && !d.Deleted && d.Revision.Number == op.Revision && d.UnderReview < op.Number &&
		(d.LastApply == nil || d.LastApply.Operation < op.Number)
}
