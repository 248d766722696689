package scheduler

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// keyLifetime is how long after an operation's end its idempotency key still stands for it.
const keyLifetime = 7 * 24 * time.Hour

// idempotency keeps a repeated request from making a second operation. With an empty key it does nothing.
type idempotency struct {
	owner, key string
	request    any
}

// systemKey returns the idempotency of an operation that the service starts by itself. The reason must print and
// encode in the same way in every release, because it is stored.
func systemKey(reason any) idempotency {
	return idempotency{owner: evidence.System().ID, key: fmt.Sprint(reason), request: reason}
}

// usedKey is the row of an idempotency key.
type usedKey struct {
	Operation int `json:"operation"`
	// Request is the SHA-256 of the request's JSON.
	Request string `json:"request"`
}

func (i idempotency) row() string { return store.Key("idempotency", i.owner, i.key) }

func (i idempotency) requestDigest() (string, error) {
	body, err := json.Marshal(i.request)
	return fmt.Sprintf("%x", sha256.Sum256(body)), err
}

// find returns the operation for which the key has been used, or nil.
func (i idempotency) find(ctx context.Context, tx *operation.Tx) (*operation.Record, error) {
	if i.key == "" {
		return nil, nil
	}
	used, found, err := store.Read[usedKey](ctx, tx.Rows(), i.row())
	if !found {
		return nil, err
	}
	digest, err := i.requestDigest()
	if err != nil {
		return nil, err
	}
	if digest != used.Request {
		return nil, problem.InField("Idempotency-Key",
			"this key was used for another request, which made #%d; use a new key", used.Operation)
	}
	return tx.Operation(ctx, used.Operation)
}

func (i idempotency) remember(tx *operation.Tx, op *operation.Record) error {
	if i.key == "" {
		return nil
	}
	digest, err := i.requestDigest()
	op.IdempotencyRow = i.row()
	tx.Put(i.row(), usedKey{Operation: op.Number, Request: digest})
	return err
}

// forgetKey removes an ended operation's idempotency key, or returns when that is due.
func (s *Service) forgetKey(ctx context.Context, loaded operation.Loaded) (again time.Time, err error) {
	if loaded.Op.IdempotencyRow == "" {
		return time.Time{}, nil
	}
	if until := loaded.Op.EndedAt.Add(keyLifetime); s.now().Before(until) {
		return until, nil
	}
	_, err = s.Operations.Change(ctx, loaded.Handle(), func(tx *operation.Tx, op *operation.Record) error {
		row := op.IdempotencyRow
		if row == "" {
			return nil
		}
		op.IdempotencyRow = ""
		return tx.Delete(ctx, row)
	})
	return time.Time{}, err
}
