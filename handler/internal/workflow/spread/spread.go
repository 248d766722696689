// Package spread carries a change of outputs downstream, as ordinary plans in the order of the dependencies.
package spread

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Task is the kind of task that goes on with a change which could not start all its plans at once.
const Task = "spread-outputs"

// plansPerMinute is how many plans one deployment's apply starts at a time.
const plansPerMinute = 10

// Service starts the plans that new outputs call for.
type Service struct {
	Operations   *operation.Store
	Scheduler    *scheduler.Service
	Dependencies *dependency.Service
	Queue        *tasks.Queue
}

// Subscription looks downstream after every apply of a deployment that shares its outputs. Even an apply that changes
// none of them may be the last that a deployment further down has waited for.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{
		Task:  "follow-outputs",
		Wants: func(op *operation.Record) bool { return op.HasReaders && op.WasApplied() },
		Handle: func(ctx context.Context, applied operation.Loaded) error {
			task := tasks.Task{Kind: Task, Tenant: applied.Deployment.Tenant, Subject: applied.Deployment.ID}
			again, err := s.Spread(ctx, task)
			if again.IsZero() {
				return err
			}
			task.At = again
			return errors.Join(err, s.Queue.Add(ctx, task))
		},
	}
}

// Spread goes through everything downstream of a deployment, and plans what has a new value and waits for nothing. It
// is a [tasks.Handler].
func (s *Service) Spread(ctx context.Context, task tasks.Task) (again time.Time, _ error) {
	due, err := s.findDue(ctx, task.Tenant, task.Subject)
	failures := []error{err} // One deployment's trouble does not hold up the others.
	// Tasks that ask for the same whole minute or hour become one.
	now, started := s.Operations.Ledger.Now(), 0
	for _, d := range due {
		if started == plansPerMinute {
			again = now.Add(2*time.Minute - 1).Truncate(time.Minute)
			break
		}
		switch err := s.plan(ctx, d); {
		case err == nil:
			started++
		case errors.Is(err, errInTheWay):
			again = now.Add(time.Hour).Truncate(time.Hour)
		default:
			failures = append(failures, err)
		}
	}
	return again, errors.Join(failures...)
}

// findDue notices the new values of everything downstream of a deployment, and returns what needs a plan and waits for
// no other deployment. After an error it goes on with the rest.
func (s *Service) findDue(ctx context.Context, tenant, id string) (due []deployment.Record, _ error) {
	records := s.Operations.Deployments
	origin, err := records.ByID(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	graph, seen := s.Dependencies.Graph(tenant), map[string]bool{origin.ID: true}
	var failures []error
	for queue := []deployment.Record{origin}; len(queue) > 0; queue = queue[1:] {
		dependents, err := records.Dependents(ctx, queue[0])
		failures = append(failures, err)
		for _, d := range dependents {
			if seen[d.ID] {
				continue
			}
			seen[d.ID], queue = true, append(queue, d)
			d, isDue, err := s.check(ctx, graph, d)
			if isDue {
				due = append(due, d)
			}
			failures = append(failures, err)
		}
	}
	return due, errors.Join(failures...)
}

// check notices a deployment's new values. It returns the deployment as it is then, and whether its plan is due.
func (s *Service) check(
	ctx context.Context, graph dependency.Graph, d deployment.Record,
) (_ deployment.Record, isDue bool, _ error) {
	values, err := graph.NewValues(ctx, d)
	if values != nil {
		d, err = s.notice(ctx, d)
	}
	if err != nil || !needsPlan(d) {
		return d, false, err
	}
	waitsFor, err := graph.WaitsFor(ctx, d)
	return d, err == nil && len(waitsFor) == 0, err
}

// notice closes the review of a value that has changed, and notes that the deployment needs a plan. It reads the values
// again after the record, because another instance may have noticed later ones.
func (s *Service) notice(ctx context.Context, known deployment.Record) (deployment.Record, error) {
	return s.Operations.Transact(ctx, known.Tenant, known.ID, func(tx *operation.Tx) error {
		evidence.ReadAfresh(ctx)
		d := &tx.Deployment
		values, err := s.Dependencies.Graph(d.Tenant).NewValues(ctx, *d)
		if values == nil {
			return err
		}
		d.SeenOutputs, d.AwaitsPlan = values, true
		if d.DestroyPlanned {
			return nil // A destroy keeps the values that were last applied.
		}
		return tx.SupersedeReview(ctx, "an output that it uses has changed")
	})
}

// needsPlan reports whether a new value has yet to be planned. Only a person builds again what has been destroyed.
func needsPlan(d deployment.Record) bool {
	return d.AwaitsPlan && (d.LastApply == nil || !d.LastApply.Destroy)
}

// plan starts an ordinary plan. Where a push would go on to an apply, so does this, unless someone's edit is waiting
// too. It returns errInTheWay if it has to be tried again.
func (s *Service) plan(ctx context.Context, d deployment.Record) error {
	content, err := s.Operations.Deployments.Content(ctx, d, d.Pin())
	if err != nil {
		return err
	}
	build := func(tx *operation.Tx) (*operation.Record, error) {
		now := &tx.Deployment
		if !needsPlan(*now) {
			return nil, operation.ErrSkip
		}
		if err := requireClearWay(ctx, tx); err != nil {
			return nil, err
		}
		now.AwaitsPlan = false
		op := tx.NewOperation(protocol.Plan, evidence.System())
		op.Origin.Upstream = true
		isFitToApply := now.LastApply != nil && !now.HasEditsByHand() && now.FailedValidation == 0
		if isFitToApply && now.Revision.Number == d.Revision.Number {
			op.Origin.Pipeline = content.AppliesByItself()
		}
		return op, nil
	}
	_, err = s.Scheduler.StartOnce(ctx, d, []any{"outputs after", d.Operations}, build)
	return err
}

var errInTheWay = errors.New("a plan would take the place of another")

// requireClearWay returns errInTheWay if a new plan would supersede a destroy, or a plan that has yet to start and will
// have the new values anyway.
func requireClearWay(ctx context.Context, tx *operation.Tx) error {
	d := tx.Deployment
	if d.DestroyPlanned {
		return errInTheWay
	}
	unfinished := slices.Clone(d.Waiting)
	if d.Running != 0 {
		unfinished = append(unfinished, d.Running)
	}
	for _, number := range unfinished {
		op, err := tx.Operation(ctx, number)
		if err != nil {
			return err
		}
		if op.Destroy || op.AwaitsRelease() && !op.Preview && op.Revision == d.Revision.Number {
			return errInTheWay
		}
	}
	return nil
}
