// Package expiry warns of a deployment's end date, plans its destroy when the date has come, and deletes the deployment
// once that has passed the usual gates and succeeded.
package expiry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	// checkInterval is the longest that a deployment with an end date goes without a look, because an admin can change the
	// notice, and people can destroy or unblock a deployment by hand.
	checkInterval = time.Hour
	// retryPause is how long after a destroy was stopped, as by an edit or for want of approvals, another is planned.
	retryPause = 24 * time.Hour
)

// notifier tells a deployment's owners about its expiry. It sends each id once.
type notifier interface {
	Expiry(ctx context.Context, d deployment.Record, id, title, text string) error
}

// Service ends deployments.
type Service struct {
	Operations   *operation.Store
	Scheduler    *scheduler.Service
	Deployments  *deployment.Service
	Environments *environment.Service
	Notifier     notifier
}

// Subscription takes an expiry further as soon as one of its operations has ended.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{
		Task:  "continue-expiry",
		Wants: func(op *operation.Record) bool { return op.Origin.Expiry && op.Status.Ended() },
		Handle: func(ctx context.Context, ended operation.Loaded) error {
			_, err := s.Advance(ctx, tasks.Task{Tenant: ended.Deployment.Tenant, Subject: ended.Deployment.ID})
			return err
		},
	}
}

// Advance does whatever a deployment's end date calls for now. It is the [tasks.Handler] of [deployment.ExpiryTask].
func (s *Service) Advance(ctx context.Context, task tasks.Task) (time.Time, error) {
	d, err := s.Operations.Deployments.ByID(ctx, task.Tenant, task.Subject)
	if errors.Is(err, store.ErrNotFound) || d.Deleted {
		return time.Time{}, nil
	}
	if err == nil && d.Expiry.Operation == 0 {
		d, err = s.closeEarlierDestroy(ctx, d)
	}
	if err != nil || d.ExpiresAt.IsZero() {
		return time.Time{}, err
	}
	env, err := s.Environments.Lookup(ctx, d.Tenant, d.Environment)
	if err != nil {
		return time.Time{}, err
	}
	now, settings := s.Operations.Ledger.Now(), env.Gates.Expiry
	// Each new date stores a task. They become one, because all ask for the same times.
	until := func(due time.Time) time.Time {
		return slices.MinFunc([]time.Time{due, now.Add(checkInterval).Truncate(checkInterval)}, time.Time.Compare)
	}
	if d.Expiry.WarnedAt.IsZero() {
		if due := d.ExpiresAt.Add(-settings.Notice()); now.Before(due) {
			return until(due), nil
		}
		d, err = s.warn(ctx, d, settings)
		if err != nil || d.Expiry.WarnedAt.IsZero() {
			return until(now.Add(time.Minute)), err
		}
	}
	if due := endOf(d, settings, d.Expiry.WarnedAt); now.Before(due) {
		return until(due), nil
	}
	if d.NeedsDestroy() {
		err = s.destroy(ctx, d, now)
	} else {
		err = s.delete(ctx, d)
	}
	return until(now.Add(checkInterval)), err
}

// closeEarlierDestroy closes the review of a destroy that an earlier end date has called for, and so drops its
// approvals.
func (s *Service) closeEarlierDestroy(ctx context.Context, d deployment.Record) (deployment.Record, error) {
	return s.Operations.Transact(ctx, d.Tenant, d.ID, func(tx *operation.Tx) error {
		review, err := tx.Review(ctx)
		if err != nil || review == nil || !review.Expiry || tx.Deployment.Expiry.Operation != 0 {
			return err
		}
		return tx.SupersedeReview(ctx, "the deployment's end date has been moved")
	})
}

// endOf returns when a deployment's destroy is planned. Where nobody has to look at that plan, the whole notice runs
// first, however near the date is.
func endOf(d deployment.Record, settings environment.Expiry, warnedAt time.Time) time.Time {
	if afterNotice := warnedAt.Add(settings.Notice()); settings.UnattendedExpiry && afterNotice.After(d.ExpiresAt) {
		return afterNotice
	}
	return d.ExpiresAt
}

// warn sends the warning before it notes that it has, so that no notice runs without one.
func (s *Service) warn(
	ctx context.Context, d deployment.Record, settings environment.Expiry,
) (deployment.Record, error) {
	const layout = "2 Jan 2006 15:04 MST"
	text := fmt.Sprintf("Its owner is %s. At %s a destroy is planned, and once that is applied the deployment is deleted.",
		d.Owner, endOf(d, settings, s.Operations.Ledger.Now()).Format(layout))
	if settings.UnattendedExpiry {
		text += " Nobody will be asked to acknowledge what it destroys."
	}
	text += fmt.Sprintf(" To keep it longer: plangate deployment extend %s --expires DATE", d.Name)
	// A date that is removed and set again has a notice of its own.
	id := fmt.Sprint("warning ", d.Expiry.SetAt.UnixMilli())
	if err := s.Notifier.Expiry(ctx, d, id, "expires on "+d.ExpiresAt.Format(layout), text); err != nil {
		return d, err
	}
	return s.Operations.Transact(ctx, d.Tenant, d.ID, func(tx *operation.Tx) error {
		if current := &tx.Deployment; current.ExpiresAt.Equal(d.ExpiresAt) && current.Expiry.WarnedAt.IsZero() {
			current.Expiry.WarnedAt = tx.Now
			tx.Record(evidence.Event{
				Actor: evidence.System(), Action: "deployment.expiry_warned", Subject: d.Name,
				Detail: deployment.EndDate{ExpiresAt: d.ExpiresAt},
			})
		}
		return nil
	})
}

// destroy plans the destroy, and then asks for an apply that waits for the gates.
func (s *Service) destroy(ctx context.Context, d deployment.Record, now time.Time) error {
	if d.Expiry.Operation == 0 {
		return s.start(ctx, d, nil)
	}
	latest, err := s.Operations.Load(ctx, d, d.Expiry.Operation)
	if err != nil {
		return err
	}
	switch op := latest.Op; {
	case !op.Status.Ended():
		return nil
	case op.Status == operation.Planned && d.UnderReview == op.Number:
		return s.start(ctx, d, op)
	case op.Status != operation.Planned && op.Status != operation.Stopped:
		// What failed, was blocked or was canceled needs a person.
		return s.Notifier.Expiry(ctx, d, fmt.Sprint("kept after ", op.Number), "has expired, and was not destroyed",
			fmt.Sprintf("Its owner is %s. %s, so the deployment is kept. Destroy it by hand, or give it a new end date to "+
				"have another destroy tried.", d.Owner, whyKept(op)))
	case now.Before(op.EndedAt.Add(retryPause)) || d.DestroyPlanned:
		return nil
	default:
		return s.start(ctx, d, nil)
	}
}

func whyKept(destroy *operation.Record) string {
	if destroy.Status == operation.Applied {
		return fmt.Sprintf("It has infrastructure even after the destroy #%d", destroy.Number)
	}
	return fmt.Sprintf("The destroy #%d has ended as %s, for the reason that its page gives", destroy.Number,
		destroy.Status)
}

// start starts the apply of a plan, or a plan if that is nil. Whoever set the date is an author of it.
func (s *Service) start(ctx context.Context, d deployment.Record, planned *operation.Record) error {
	build := func(tx *operation.Tx) (*operation.Record, error) {
		current := &tx.Deployment
		if !current.ExpiresAt.Equal(d.ExpiresAt) || current.Expiry.Operation != d.Expiry.Operation {
			return nil, operation.ErrSkip
		}
		op := tx.NewOperation(protocol.Plan, evidence.System())
		op.Destroy, op.Origin.Expiry = true, true
		for _, person := range current.Expiry.SetBy {
			op.Initiators = append(op.Initiators, authorshipOf(person))
		}
		if planned != nil {
			op.MakeApplyOf(planned)
		}
		current.Expiry.Operation = op.Number
		return op, nil
	}
	_, err := s.Scheduler.StartOnce(ctx, d, []any{"expiry after", d.Operations}, build)
	return err
}

// authorshipOf says why someone who has set the date is an author. A git account has done so in a file that was synced.
func authorshipOf(setter evidence.Actor) gate.Authorship {
	if access.IsAccount(setter) {
		return gate.Authorship{Actor: setter, Did: "committed or pushed the file that set the end date", Indirect: true}
	}
	return gate.Authorship{Actor: setter, Did: "set the deployment's end date"}
}

func (s *Service) delete(ctx context.Context, d deployment.Record) error {
	switch err := s.Deployments.DeleteExpired(ctx, d); {
	case err == nil:
		return s.Notifier.Expiry(ctx, d, "deleted", "has expired, and is deleted", "Its owner was "+d.Owner+".")
	case problem.Is(err, problem.Stale), problem.Code(err) == gate.CodeBusy:
		return nil
	case problem.IsRefusal(err):
		return s.Notifier.Expiry(ctx, d, problem.Code(err), "has expired, and cannot be deleted", err.Error())
	default:
		return err
	}
}
