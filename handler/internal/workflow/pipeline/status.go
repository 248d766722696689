package pipeline

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// StatusSubscription reports to the git host how an operation on a commit stands.
func (s *Service) StatusSubscription() operation.Subscription {
	return operation.Subscription{Task: "report-commit-status", Wants: mayConcernCommit, Handle: s.reportStatus}
}

func mayConcernCommit(op *operation.Record) bool {
	if op.Commit == "" || op.Status == operation.Planning || op.Status == operation.Applying {
		return false
	}
	return op.Origin.Pipeline != "" || concernsCommit(op.Operation)
}

func (s *Service) reportStatus(ctx context.Context, loaded operation.Loaded) error {
	d := loaded.Deployment
	superseded := endedSuperseded(loaded)
	if !concernsCommit(loaded.Op.Operation) && !superseded {
		return nil
	}
	op, err := s.Query.Describe(ctx, loaded)
	if err != nil {
		return err
	}
	content, err := s.Records.Content(ctx, d, d.Pin())
	if err != nil {
		return err
	}
	user := deployment.User{Record: d, Content: content}
	if number := op.Origin.PullRequest; number != 0 {
		err := s.thread(user, number).write(ctx, op.Commit, func(_ bool, limit int) (string, error) {
			if stale, err := s.hasEndedSince(ctx, loaded); stale {
				return "", err
			}
			return s.comment(ctx, loaded, op, limit)
		})
		// A connection that may not comment may still set statuses.
		if err := unlessRefused(ctx, err); err != nil {
			return err
		}
	}
	if stale, err := s.hasEndedSince(ctx, loaded); stale {
		return err
	}
	state, description := verdict(op)
	if superseded {
		state = vcs.Failure
		description = fmt.Sprintf("The pipeline ended after #%d: a newer commit or an edit superseded it.", op.Number)
	}
	return s.setStatus(ctx, user, op.Commit, vcs.Status{State: state, Description: description, URL: op.Page(s.URL)})
}

// concernsCommit reports whether an operation has the latest word on its commit. A stage that hands over to the next
// has none, or late news of it would hide the next one's.
func concernsCommit(op operation.Operation) bool {
	switch stage := op.Origin.Pipeline; {
	case op.Commit == "" || op.Destroy:
		return false
	case stage == "":
		return op.Origin.PullRequest != 0 || op.Kind == protocol.Apply && !op.GrantedAt.IsZero()
	case op.Status == operation.Validated:
		return stage == deployment.StageValidate
	default:
		return op.Status != operation.Planned || stage != deployment.StageApply || op.Plan.CountsAsApplied
	}
}

// endedSuperseded reports whether a stage that would hand over to the next ended after the deployment had changed. No
// stage follows it then, and its commit would stay pending for ever.
func endedSuperseded(loaded operation.Loaded) bool {
	op, current := loaded.Op, loaded.Deployment.Revision
	return op.Origin.Pipeline != "" && op.Commit != "" && !concernsCommit(op.Operation) &&
		current.Number != op.Revision && !current.At.After(op.EndedAt)
}

// hasEndedSince reports whether an operation has ended since it was loaded, or cannot be read. The task of its end then
// has the last word.
func (s *Service) hasEndedSince(ctx context.Context, loaded operation.Loaded) (bool, error) {
	evidence.ReadAfresh(ctx)
	now, err := s.Operations.FindAlone(ctx, loaded.Handle())
	return err != nil || now.Status != loaded.Op.Status && now.Status.Ended(), err
}

// verdict returns how an operation stands, in one line of plain text.
func verdict(op operation.Detail) (vcs.State, string) {
	what := fmt.Sprintf("The %s #%d", op.Kind, op.Number)
	if op.Kind == protocol.Validate {
		what = fmt.Sprintf("The validation #%d", op.Number)
	}
	switch {
	case op.Status == operation.Waiting || op.Status == operation.InReview:
		return vcs.Pending, fmt.Sprintf("%s waits: %s.", what, op.WaitingFor)
	case !op.Status.Ended():
		return vcs.Pending, what + " is running."
	case op.Status == operation.Blocked:
		return vcs.Failure, what + " is blocked by a guardrail."
	case op.Status == operation.Planned && op.Plan.Verdict == report.Review:
		return vcs.Success, what + " has findings for an approver to acknowledge."
	case op.Status == operation.Planned && op.Plan.CountsAsApplied:
		return vcs.Success, what + " has no changes, so the commit counts as applied."
	case op.Status == operation.Planned, op.Status == operation.Validated, op.Status == operation.Applied:
		return vcs.Success, what + " succeeded."
	case op.Status == operation.Unknown:
		return vcs.Failure, what + " lost its runner."
	case op.Status == operation.Failed && !op.ClaimedAt.IsZero():
		// An engine's error can quote a secret that Plangate does not know, and more people can read a repository.
		return vcs.Failure, what + " failed; its page says why."
	default:
		return vcs.Failure, fmt.Sprintf("%s is %s. %s", what, op.Status, op.WithoutRunnerText().Message)
	}
}

func (s *Service) setStatus(ctx context.Context, user deployment.User, commit string, status vcs.Status) error {
	host, err := s.hostOf(ctx, user)
	if host == nil {
		return err
	}
	status.Context = "plangate/" + user.Record.Name
	return host.SetStatus(ctx, user.Record.Tenant, user.Content.Source.Repository, commit, status)
}

// hostOf returns nil if the deployment has no connection to a host that takes reports.
func (s *Service) hostOf(ctx context.Context, user deployment.User) (vcs.Host, error) {
	c, err := s.Connections.Use(ctx, user.Record.Tenant, user.Content.Source.Repository.Connection,
		connection.Use{Environment: user.Record.Environment})
	if err != nil {
		return nil, err
	}
	return s.Hosts[c.Kind], nil
}
