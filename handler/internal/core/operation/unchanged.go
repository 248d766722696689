package operation

import (
	"context"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// changesNothing reports whether applying a plan would leave everything as it is. An upgrade that moves the resolution
// does not, even where no object changes, and a preview is not of the deployment.
func (s subject) changesNothing(j judgement) bool {
	op := s.op
	moves := op.Upgrade && (op.Draft != nil || j.resolution.Digest != s.deployment.AppliedResolution)
	return !j.plan.HasChanges && j.plan.Verdict == report.Accepted && !op.Preview && !op.Destroy && !moves
}

// saveOutputs stores the outputs that came with an empty plan, where those of an apply would be.
func (s *Service) saveOutputs(ctx context.Context, st step, m materials, unchanged protocol.Result) error {
	result := protocol.Result{Outcome: protocol.Succeeded, Untouched: true, Outputs: unchanged.Outputs}
	scrubResult(&result, plan.NewScrubber(m.Secrets()...))
	return store.SaveBlob(ctx, s.Blobs, st.blob(st.digest, resultBlob), result)
}

// countAsApplied makes an empty plan the deployment's last apply. Its review stays open, so it can still be applied.
func countAsApplied(tx *deployment.Tx, op *record, managed *int) {
	op.ResultBlob = op.PlanBlob
	tx.Deployment.BeginApply(deployment.Apply{Operation: op.Number, NoChanges: true, At: tx.Now}, op.Resolution.Digest)
	tx.Deployment.EndApply(op.Number, true, managed)
	tx.Record(op.event(evidence.System(), "counted_as_applied", map[string]any{"revision": op.Revision}))
	tx.Save()
}
