package runner

import (
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// checkGrant returns nil only if the grant, the submitted plan and the saved plan on disk all have the same SHA-256.
func (r *run) checkGrant(answer protocol.PlanAnswer, submitted string) error {
	var grant protocol.Grant
	if err := r.openEnvelope(answer.Grant, protocol.PurposeGrant, &grant); err != nil {
		return err
	}
	if r.job.Kind != protocol.Apply || r.job.Preview || answer.Refused {
		return errors.New("the service granted an operation that is not to be applied")
	}
	if grant.SavedPlan != submitted {
		return errors.New("the grant is for another saved plan, not for the one that was submitted")
	}
	current, err := hashFile(r.workspace.savedPlan())
	if err != nil {
		return err
	}
	if current != submitted {
		return errors.New("the saved plan was changed after it was submitted")
	}
	return nil
}

// apply applies the saved plan that the service has granted, and returns the result to report.
func (r *run) apply(heartbeat *heartbeat) *protocol.Result {
	r.log.printf("Applying the granted plan.")

	transcript, err := r.engine.Apply(heartbeat.applying, r.workspace.savedPlan())
	result := &protocol.Result{Outcome: protocol.Succeeded}
	if err != nil {
		// The state is rescued before anything else, because an interrupted runner has only seconds left.
		err = errors.Join(r.rescueState(heartbeat.interrupt, result), err)
	}
	state := r.readState(heartbeat.interrupt)
	if state != nil {
		result.Managed, result.Inventory = &state.Managed, r.inventory(state)
	}
	if err != nil {
		r.fail(result, heartbeat, err)
	} else if state != nil {
		result.Outputs = r.outputs(state)
	}
	outcomes := transcript.Outcomes(r.granted, state)
	r.setChanges(result, outcomes)
	result.Landed = r.evaluateApplied(heartbeat.interrupt, state, outcomes)
	return result
}

func hashFile(path string) (string, error) {
	digest, err := archive.DigestFile(path)
	if err != nil {
		return "", fmt.Errorf("hashing the saved plan: %w", err)
	}
	return digest, nil
}
