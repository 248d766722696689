package operation

import (
	"bytes"
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const rejectionsKey = "rejections"

// Tx is a change to the operations of one deployment. Its methods return the records to change in place, and whatever
// differs at the end of the transaction is written. That includes the deployment's own record.
type Tx struct {
	*deployment.Tx

	subscriptions []Subscription
	// asRead has the stored form of each row that has been read. A row that does not exist has none.
	asRead map[string][]byte
	// deploymentAsRead is the stored form of the deployment's record.
	deploymentAsRead []byte
	operations       []*Record
	statusAsRead     map[int]Status
	review           *gate.ReviewRecord
	rejections       gate.Rejections
}

func newTx(inner *deployment.Tx, subscriptions []Subscription) (*Tx, error) {
	data, err := store.Encode(inner.Deployment)
	return &Tx{
		Tx: inner, subscriptions: subscriptions, deploymentAsRead: data,
		asRead: map[string][]byte{}, statusAsRead: map[int]Status{},
	}, err
}

// Rows gives access to the other rows of the deployment's partition.
func (tx *Tx) Rows() *store.Tx { return tx.Tx.Tx.Tx }

// readOnce decodes a row into a record, unless the transaction has done that already.
func readOnce[T any](ctx context.Context, tx *Tx, key string, into *T) error {
	if _, wasRead := tx.asRead[key]; wasRead {
		return nil
	}
	record, found, err := store.Read[T](ctx, tx.Rows(), key)
	if err != nil {
		return err
	}
	*into, tx.asRead[key] = record, nil
	if found {
		tx.asRead[key], err = store.Encode(record)
	}
	return err
}

// Operation returns one of the deployment's operations.
func (tx *Tx) Operation(ctx context.Context, number int) (*Record, error) {
	if i := slices.IndexFunc(tx.operations, func(op *Record) bool { return op.Number == number }); i >= 0 {
		return tx.operations[i], nil
	}
	var op *Record
	if err := readOnce(ctx, tx, deployment.OperationKey(number), &op); err != nil {
		return nil, err
	}
	if op == nil {
		return nil, errNoOperation(tx.Deployment.Name, number)
	}
	tx.operations = append(tx.operations, op)
	tx.statusAsRead[number] = op.Status
	return op, nil
}

// NewOperation returns the deployment's next operation. It is stored only if it is given to [Tx.Add].
func (tx *Tx) NewOperation(kind protocol.Kind, by evidence.Actor) *Record {
	return NewRecord(tx.Deployment, kind, by, tx.Now)
}

// Add makes a new operation the deployment's latest.
func (tx *Tx) Add(op *Record) {
	tx.Deployment.Operations = op.Number
	tx.operations = append(tx.operations, op)
}

// On returns the steps that can be taken with an operation of this transaction.
func (tx *Tx) On(op *Record) Change {
	return Change{Op: op, Deployment: &tx.Deployment, Now: tx.Now, Record: tx.Record}
}

// With returns an operation together with the deployment's record as the transaction has it now.
func (tx *Tx) With(op *Record) Loaded { return Loaded{Deployment: tx.Deployment, Op: op} }

// Review returns the plan under review, or nil if there is none.
func (tx *Tx) Review(ctx context.Context) (*gate.ReviewRecord, error) {
	err := readOnce(ctx, tx, deployment.ReviewKey, &tx.review)
	return tx.review, err
}

// Rejections returns the rejections that the deployment's plans have had.
func (tx *Tx) Rejections(ctx context.Context) (*gate.Rejections, error) {
	return &tx.rejections, readOnce(ctx, tx, rejectionsKey, &tx.rejections)
}

// flush does what follows from the statuses of the operations, and writes every record that has changed.
func (tx *Tx) flush(ctx context.Context) error {
	// Closing a review can read a further operation, but that one keeps its status, and is only written below.
	for _, op := range tx.operations {
		if err := tx.releaseReview(ctx, op, tx.statusAsRead[op.Number]); err != nil {
			return err
		}
		tx.noteApply(op)
		if op.HasUnpublishedStatus(tx.Now) {
			tx.Publish(op)
		}
		tx.updateWaitingLists(op)
		if lifeCycle[tx.statusAsRead[op.Number]].holdsLock && op.Status.Ended() && op.NeedsLock() {
			tx.WakeNow()
		}
	}
	for _, op := range tx.operations {
		if err := tx.putIfChanged(deployment.OperationKey(op.Number), op); err != nil {
			return err
		}
	}
	if err := tx.flushReview(ctx); err != nil {
		return err
	}
	if tx.Changes(deployment.ReviewKey) {
		tx.WakeNow()
	}
	data, err := store.Encode(tx.Deployment)
	if !bytes.Equal(data, tx.deploymentAsRead) {
		tx.Save()
	}
	return err
}

// noteApply adds an operation to the deployment's history when it is granted, and again when it has succeeded.
func (tx *Tx) noteApply(op *Record) {
	if op.Status == tx.statusAsRead[op.Number] || op.Status != Applying && !op.WasApplied() {
		return
	}
	op.HasReaders = len(tx.Deployment.Readers) > 0
	tx.NoteApply(deployment.PastApply{
		Version: op.Version(), Succeeded: op.WasApplied(), Destroy: op.Destroy, Authors: op.Authors,
		Outputs: op.ChangedOutputs,
	})
}

func (tx *Tx) flushReview(ctx context.Context) error {
	if len(tx.rejections) > 0 || tx.asRead[rejectionsKey] != nil {
		if err := tx.putIfChanged(rejectionsKey, tx.rejections); err != nil {
			return err
		}
	}
	if tx.review != nil {
		return tx.putIfChanged(deployment.ReviewKey, tx.review)
	}
	if tx.asRead[deployment.ReviewKey] != nil {
		return tx.Delete(ctx, deployment.ReviewKey)
	}
	return nil
}

func (tx *Tx) putIfChanged(key string, record any) error {
	data, err := store.Encode(record)
	if !bytes.Equal(data, tx.asRead[key]) {
		tx.Put(key, record)
	}
	return err
}

// updateWaitingLists keeps the deployment's lists of waiting operations true.
func (tx *Tx) updateWaitingLists(op *Record) {
	waits := op.Status == Waiting
	tx.Deployment.Waiting = withMember(tx.Deployment.Waiting, op.Number, waits)
	if !waits || op.ReleasedBy.ID != "" {
		tx.SetAtPlanGate(op, false)
	}
}

// SetAtPlanGate lists or unlists an operation as waiting for an approver's release, and reports whether that is new.
func (tx *Tx) SetAtPlanGate(op *Record, gated bool) (changed bool) {
	changed = slices.Contains(tx.Deployment.Gated, op.Number) != gated
	tx.Deployment.Gated = withMember(tx.Deployment.Gated, op.Number, gated)
	return changed
}

// withMember returns a sorted list of numbers with or without one number.
func withMember(numbers []int, number int, isMember bool) []int {
	if slices.Contains(numbers, number) == isMember {
		return numbers
	}
	if isMember {
		return slices.Sorted(slices.Values(append(slices.Clone(numbers), number)))
	}
	return slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return n == number })
}
