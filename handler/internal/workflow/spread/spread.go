// Package spread carries a change of outputs downstream, as ordinary plans in the order of the dependencies.
package spread

import (
	"context"
	"errors"
	"time"

	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Task is the kind of task that goes on with a change which has more plans to start than one minute allows.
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
	records := s.Operations.Deployments
	origin, err := records.ByID(ctx, task.Tenant, task.Subject)
	if err != nil {
		return time.Time{}, err
	}
	graph := s.Dependencies.Graph(task.Tenant)
	seen, started := map[string]bool{origin.ID: true}, 0
	var failures []error
	for queue := []deployment.Record{origin}; len(queue) > 0; queue = queue[1:] {
		dependents, err := records.Dependents(ctx, queue[0])
		failures = append(failures, err) // One deployment's trouble does not hold up the others.
		for _, d := range dependents {
			if seen[d.ID] {
				continue
			}
			seen[d.ID], queue = true, append(queue, d)
			isDue, err := s.isDue(ctx, graph, d)
			if isDue && started == plansPerMinute {
				// Tasks that ask for the same whole minute become one.
				again = s.Operations.Ledger.Now().Add(2*time.Minute - 1).Truncate(time.Minute)
			} else if isDue {
				started++
				err = s.plan(ctx, d)
			}
			failures = append(failures, err)
		}
	}
	return again, errors.Join(failures...)
}

// isDue notices a deployment's new values, and reports whether its plan can start now.
func (s *Service) isDue(ctx context.Context, graph dependency.Graph, d deployment.Record) (bool, error) {
	current, err := graph.Digests(ctx, d)
	if err != nil {
		return false, err
	}
	if dependency.Differ(d.SeenOutputs, current) {
		d, err = s.notice(ctx, d)
	}
	if err != nil || !d.AwaitsPlan {
		return false, err
	}
	waitsFor, err := graph.WaitsFor(ctx, d)
	return err == nil && len(waitsFor) == 0, err
}

// notice closes the review of a value that has changed, and notes that the deployment needs a plan. It reads the values
// again after the record, because another instance may have noticed later ones.
func (s *Service) notice(ctx context.Context, known deployment.Record) (deployment.Record, error) {
	return s.Operations.Transact(ctx, known.Tenant, known.ID, func(tx *operation.Tx) error {
		evidence.ReadAfresh(ctx)
		d := &tx.Deployment
		current, err := s.Dependencies.Graph(d.Tenant).Digests(ctx, *d)
		if err != nil || !dependency.Differ(d.SeenOutputs, current) {
			return err
		}
		d.SeenOutputs = current
		if isEnding(*d) {
			return nil
		}
		d.AwaitsPlan = true
		return tx.SupersedeReview(ctx, "an output that it uses has changed")
	})
}

// isEnding reports whether a deployment has been destroyed, or is about to be. A plan would only be in the way.
func isEnding(d deployment.Record) bool {
	wasDestroyed := d.LastApply != nil && d.LastApply.Destroy && d.UnderReview == 0
	return d.DestroyPlanned || wasDestroyed
}

// plan starts an ordinary plan. Where a push would go on to an apply, so does this, unless someone's edit is waiting
// too.
func (s *Service) plan(ctx context.Context, d deployment.Record) error {
	content, err := s.Operations.Deployments.Content(ctx, d, d.Pin())
	if err != nil {
		return err
	}
	build := func(tx *operation.Tx) (*operation.Record, error) {
		now := &tx.Deployment
		if !now.AwaitsPlan || isEnding(*now) {
			return nil, operation.ErrSkip
		}
		now.AwaitsPlan = false
		op := tx.NewOperation(protocol.Plan, evidence.System())
		op.Origin.Upstream = true
		if now.LastApply != nil && !now.HasEditsByHand() && now.Revision.Number == d.Revision.Number {
			op.Origin.Pipeline = content.AppliesByItself()
		}
		return op, nil
	}
	_, err = s.Scheduler.StartOnce(ctx, d, []any{"outputs after", d.Operations}, build)
	return err
}
