package operation

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	operationRow = "operation"
	reviewRow    = "review"
)

// Service runs operations.
type Service struct {
	// URL is the service's public address, which runners call.
	URL    string
	Timing Timing

	Ledger       *evidence.Ledger
	Blobs        store.Blobs
	Vault        secret.Vault
	Queue        *tasks.Queue
	Records      *deployment.Records
	Deployments  *deployment.Service
	Webhooks     webhooks
	Access       *access.Service
	Connections  *connection.Service
	Environments *environment.Service
	Guardrails   *guardrail.Service
	Modules      *module.Service
	Runners      *dispatch.Service
	States       *state.Service
	Tenants      *tenant.Service
	Checkouts    *checkout.Service
	Notifier     *notify.Service
	Artifacts    artifact.Store
	// RegistryHost is the library's host, as module sources name it.
	RegistryHost string
	Observers    []Observer
}

func operationKey(number int) string {
	return store.Key(operationRow, store.Descending(int64(max(number, 0))))
}

// subject is an operation with its deployment, as read outside a transaction.
type subject struct {
	deployment deployment.Record
	op         *record
}

func (s subject) handle() handle {
	return handle{tenant: s.deployment.Tenant, deployment: s.deployment.ID, number: s.op.Number}
}

// open returns an operation if the caller holds a role on its deployment.
func (s *Service) open(
	ctx context.Context, caller access.Caller, name string, number int, role access.Role,
) (subject, error) {
	d, err := s.Records.Open(ctx, caller, name, role)
	if err != nil {
		return subject{}, err
	}
	op, err := s.load(ctx, d, number)
	if errors.Is(err, store.ErrNotFound) {
		err = errNoOperation(name, number)
	}
	return subject{deployment: d, op: op}, err
}

// find returns the operation of a handle, or [store.ErrNotFound].
func (s *Service) find(ctx context.Context, h handle) (subject, error) {
	d, err := s.Records.ByID(ctx, h.tenant, h.deployment)
	if err != nil {
		return subject{}, err
	}
	op, err := s.load(ctx, d, h.number)
	return subject{deployment: d, op: op}, err
}

func (s *Service) load(ctx context.Context, d deployment.Record, number int) (*record, error) {
	return store.Load[*record](ctx, s.Ledger.Table(), d.Partition(), operationKey(number))
}

func (s *Service) loadReview(ctx context.Context, d deployment.Record) (*review, error) {
	r, err := store.Load[*review](ctx, s.Ledger.Table(), d.Partition(), reviewRow)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return r, err
}

func (s *Service) keys(ctx context.Context, d deployment.Record) (keys, error) {
	master, err := s.Vault.Get(ctx, d.Tenant, d.Key)
	if err != nil {
		return keys{}, fmt.Errorf("reading the key of %s: %w", d.Name, err)
	}
	return keys{master: master}, nil
}

// errUnchanged ends a change that finds nothing to do.
var errUnchanged = errors.New("nothing to change")

// change stores what transition makes of an operation, with its evidence, and frees the deployment's lock if the
// operation has ended. Transition may run more than once.
func (s *Service) change(
	ctx context.Context, h handle, transition func(*deployment.Tx, *record) error,
) (subject, error) {
	var op *record
	d, err := s.Records.Transact(ctx, h.tenant, h.deployment, func(tx *deployment.Tx) (err error) {
		op, err = readOperation(ctx, tx, h.number)
		if err != nil {
			return err
		}
		before := op.Status
		if err := transition(tx, op); err != nil {
			return err
		}
		if before == InReview && op.Status.Ended() {
			if err := closeHeldPlan(ctx, tx, op); err != nil {
				return err
			}
		}
		put(tx, op)
		if before == Waiting && op.Status != Waiting {
			return unschedule(ctx, tx, op.Number)
		}
		return nil
	})
	return subject{deployment: d, op: op}, unlessUnchanged(err)
}

func unlessUnchanged(err error) error {
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func put(tx *deployment.Tx, op *record) {
	tx.Put(operationKey(op.Number), op)
	if op.Status.Ended() && tx.Deployment.Running == op.Number {
		tx.Deployment.Unlock(op.Number)
		tx.Save()
	}
	if op.Status != Waiting || op.ReleasedBy.ID != "" {
		listAtGate(tx, op.Number, false)
	}
}

func readOperation(ctx context.Context, tx *deployment.Tx, number int) (*record, error) {
	op, found, err := store.Read[*record](ctx, tx.Tx.Tx, operationKey(number))
	if err == nil && !found {
		err = errNoOperation(tx.Deployment.Name, number)
	}
	return op, err
}

// reviewed returns the review that an operation's plan would belong to, and its deployment as that review sees it. A
// pull request's has no authors but its own.
func (s subject) reviewed(current *review) (deployment.Record, *review) {
	if s.op.Origin.PullRequest != 0 {
		s.deployment.Editors = nil
	}
	if s.op.Proposal != nil && s.op.Origin.Upgrade != "" {
		return s.deployment, s.op.Proposal
	}
	return s.deployment, current
}

// readReview returns nil if no plan is under review.
func readReview(ctx context.Context, tx *deployment.Tx) (*review, error) {
	r, _, err := store.Read[*review](ctx, tx.Tx.Tx, reviewRow)
	return r, err
}

// closePlan notes why the plan of another operation can no longer be applied.
func closePlan(ctx context.Context, tx *deployment.Tx, number int, why Standing) error {
	op, err := readOperation(ctx, tx, number)
	if err == nil && op.Plan != nil && op.Plan.Closed == "" {
		op.Plan.Closed = why
		put(tx, op)
	}
	return err
}

func errNoOperation(name string, number int) error {
	return catalog.NotFound("operation", name+" #"+strconv.Itoa(number))
}
