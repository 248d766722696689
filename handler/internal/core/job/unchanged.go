package job

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// changesNothing reports whether applying a plan would leave everything as it is. An upgrade or a promotion that moves
// the resolution does not, even where no object changes. Nor does a version that has yet to be promoted, and a preview
// is not a plan of the deployment.
func changesNothing(loaded operation.Loaded, e evaluation) bool {
	op, d := loaded.Op, loaded.Deployment
	mayMoveResolution := op.Upgrade || d.PreferredResolution != "" && d.LastApply != nil
	movesResolution := op.Upgrade && op.Draft != nil || mayMoveResolution && e.resolution.Digest != d.AppliedResolution
	return !e.plan.HasChanges && e.plan.Verdict == report.Accepted && !op.Preview && !op.Destroy && !movesResolution &&
		!e.others.isUnpromoted
}

// saveOutputs stores the outputs that came with an empty plan, where those of an apply would be.
func (s *Service) saveOutputs(ctx context.Context, st exchange, m materials, unchanged protocol.Result) error {
	result := protocol.Result{Outcome: protocol.Succeeded, Untouched: true, Outputs: unchanged.Outputs}
	scrubResult(&result, plan.NewScrubber(m.Secrets()...))
	return s.Operations.SaveResult(ctx, st.Loaded, st.digest, operation.Result{Result: result})
}

// countAsApplied makes an empty plan the deployment's last apply. Its review stays open, so it can still be applied.
func countAsApplied(tx *operation.Tx, op *operation.Record, e evaluation) {
	for _, editor := range tx.Deployment.Authors() {
		op.Authors = append(op.Authors, editor.Actor)
	}
	tx.SetInventory(cmp.Or(e.inventory, tx.Deployment.Inventory))
	op.ResultBlob = op.PlanBlob
	tx.Deployment.BeginApply(deployment.Apply{Operation: op.Number, NoChanges: true, At: tx.Now}, op.Resolution.Digest)
	tx.Deployment.EndApply(op.Number, true, e.managed)
	tx.Record(op.Event(evidence.System(), "counted_as_applied", map[string]any{"revision": op.Revision}))
}
