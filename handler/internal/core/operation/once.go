package operation

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// keyLifetime is how long after an operation's end its idempotency key still stands for it.
const keyLifetime = 7 * 24 * time.Hour

func onceKey(owner, key string) string { return store.Key("idempotency", owner, key) }

// start stores and dispatches the operation that create begins, unless an owner's key has been used before. Then it
// returns the operation that was made then.
func (s *Service) start(
	ctx context.Context, d deployment.Record, owner, key string, request any, create func(*deployment.Tx) (*record, error),
) (subject, error) {
	var (
		op     *record
		repeat bool
	)
	d, err := s.Records.Transact(ctx, d.Tenant, d.ID, func(tx *deployment.Tx) error {
		number, err := once(ctx, tx, owner, key, request)
		repeat = number <= tx.Deployment.Operations
		switch {
		case err != nil:
		case repeat:
			op, err = readOperation(ctx, tx, number)
		default:
			op, err = create(tx)
			if err == nil && key != "" {
				op.Once = onceKey(owner, key)
				put(tx, op)
			}
		}
		return err
	})
	sub := subject{deployment: d, op: op}
	if err != nil || repeat {
		return sub, err
	}
	return s.announce(ctx, s.launch(ctx, sub)), nil
}

// once returns the number of the operation that a request stands for: an earlier one if its key has been seen, and
// otherwise the next.
func once(ctx context.Context, tx *deployment.Tx, owner, key string, request any) (int, error) {
	type seen struct {
		Operation int    `json:"operation"`
		Request   string `json:"request"`
	}
	body, err := json.Marshal(request)
	this := seen{Operation: tx.Deployment.Operations + 1, Request: digest(body)}
	if key == "" || err != nil {
		return this.Operation, err
	}
	row := onceKey(owner, key)
	first, found, err := store.Read[seen](ctx, tx.Tx.Tx, row)
	if !found {
		tx.Put(row, this)
		return this.Operation, err
	}
	if first.Request != this.Request {
		return 0, problem.InField("Idempotency-Key", "this key was used for another request, which made #%d; use a new key",
			first.Operation)
	}
	return first.Operation, nil
}

// startOnce begins the operation that draft makes, unless that has been done for the same occasion. There is nobody
// to refuse, so an operation that cannot start is recorded as failed. Draft may return errUnchanged.
func (s *Service) startOnce(
	ctx context.Context, d deployment.Record, occasion any, draft func(*deployment.Tx) (*record, error),
) (subject, error) {
	create := func(tx *deployment.Tx) (*record, error) {
		if tx.Deployment.Deleted {
			return nil, errUnchanged
		}
		op, err := draft(tx)
		if err == nil {
			err = s.begin(ctx, tx, op, true)
		}
		if op == nil || !problem.IsRefusal(err) {
			return op, err
		}
		if problem.Code(err) == "already_scheduled" {
			return nil, errUnchanged
		}
		tx.Record(op.end(Failed, err.Error(), tx.Now))
		return op, s.keep(ctx, tx, op)
	}
	sub, err := s.start(ctx, d, evidence.System().ID, fmt.Sprint(occasion), occasion, create)
	return sub, unlessUnchanged(err)
}

// forgetKey removes an ended operation's idempotency key, or returns when that is due.
func (s *Service) forgetKey(ctx context.Context, sub subject) (again time.Time, err error) {
	if sub.op.Once == "" {
		return time.Time{}, nil
	}
	if until := sub.op.EndedAt.Add(keyLifetime); s.Ledger.Now().Before(until) {
		return until, nil
	}
	_, err = s.change(ctx, sub.handle(), func(tx *deployment.Tx, op *record) error {
		row := op.Once
		op.Once = ""
		if row == "" {
			return errUnchanged
		}
		return tx.Delete(ctx, row)
	})
	return time.Time{}, err
}
