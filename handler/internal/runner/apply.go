package runner

import (
	"errors"
	"fmt"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// checkGrant returns nil only if the grant, the plan that was submitted and the file as it is now are one.
func (r *run) checkGrant(answer protocol.PlanAnswer, submitted string) error {
	var grant protocol.Grant
	if err := r.open(answer.Grant, protocol.PurposeGrant, &grant); err != nil {
		return err
	}
	if r.job.Kind != protocol.Apply || r.job.Preview || answer.Refused {
		return errors.New("the service granted an operation that is not to be applied")
	}
	if grant.SavedPlan != submitted {
		return errors.New("the grant is for another saved plan than the one that was submitted")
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

func (r *run) apply(pulse *pulse) *protocol.Result {
	r.log.printf("Applying the granted plan.")

	transcript, err := r.engine.Apply(pulse.applying, r.workspace.savedPlan())
	result := &protocol.Result{Outcome: protocol.Succeeded}
	if err != nil {
		// First, since an interrupted runner has only seconds left.
		err = errors.Join(r.rescueState(pulse.interrupt, result), err)
	}
	state := r.readState(pulse.interrupt)
	if state != nil {
		result.Managed = &state.Managed
	}
	if err != nil {
		r.fail(result, pulse, err)
	} else if state != nil {
		result.Outputs = r.outputs(state)
	}
	outcomes := transcript.Outcomes(r.granted, state)
	r.setChanges(result, outcomes)
	result.Landed = r.judgeLanded(pulse.interrupt, state, outcomes)
	return result
}

func hashFile(path string) (string, error) {
	digest, err := archive.DigestFile(path)
	if err != nil {
		return "", fmt.Errorf("hashing the saved plan: %w", err)
	}
	return digest, nil
}
