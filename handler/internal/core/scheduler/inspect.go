package scheduler

import (
	"context"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// inspectionFailure says what happens if Azure cannot be asked about a state container.
type inspectionFailure int

const (
	// reportFailure returns the error to whoever has asked for the operation.
	reportFailure inspectionFailure = iota
	// waitAfterFailure makes the failure a temporary hold, and asks Azure again after a pause.
	waitAfterFailure
)

// decision is one decision on whether an operation starts. It outlasts the attempts of its transaction.
type decision struct {
	*Service
	onFailure inspectionFailure
	// inspection is nil until the gate has needed one, so Azure is asked only when its answer matters.
	inspection *gate.Inspection
}

// inspectFirst returns the error that has the state container inspected, and the transaction started again.
func (d *decision) inspectFirst(ctx context.Context, tenant string, uses gate.Uses) store.Prerequisite {
	return func() (err error) {
		if d.onFailure == reportFailure {
			d.inspection, err = d.Inspector.Inspect(ctx, tenant, uses)
			return err
		}
		d.inspection = d.Inspector.Newest(tenant, uses, nil)
		if !d.inspection.FailedLately(d.now()) {
			d.inspection, _ = d.Inspector.Inspect(ctx, tenant, uses) // The inspection says why it failed.
		}
		return nil
	}
}
