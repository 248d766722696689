package job

import (
	"cmp"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// measureDrift counts the changes that undo something done outside, and the others. A difference that the plan leaves
// alone, such as a computed attribute, is no drift, and a data read is no change.
func measureDrift(p *plan.Plan) deployment.Drift {
	touched := map[string]bool{}
	for _, change := range p.Drift() {
		touched[change.Address] = true
	}
	var drift deployment.Drift
	for _, change := range p.Changes() {
		if touched[change.Address] {
			drift.Outside++
		} else {
			drift.Unapplied++
		}
	}
	return drift
}

// noteDrift keeps what a drift check has found, unless an apply has overtaken the check.
func noteDrift(tx *operation.Tx, op *operation.Record, e evaluation) {
	d, found := &tx.Deployment, e.drift
	if d.LastApply.Operation != op.Baseline || d.Running == op.Baseline {
		op.Message = "An apply ran meanwhile, so this check was set aside."
		return
	}
	found.Operation, found.CheckedAt, found.Pending = op.Number, tx.Now, d.Revision.Number-op.Revision
	op.Drift, d.Drift = &found, &found
	tx.SetInventory(cmp.Or(e.inventory, d.Inventory))
	tx.Record(op.Event(evidence.System(), "drift_checked", found))
}
