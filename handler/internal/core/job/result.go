package job

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	maxResultSize = 32 << 20
	// maxDiagnostic is how much of an error is kept. The full log stays in the CI.
	maxDiagnostic = 8 << 10
)

// SubmitResult ends an operation with its runner's account. It also settles one that was given up as unknown.
func (s *Service) SubmitResult(ctx context.Context, c Callback) error {
	var reported protocol.Result
	st, err := s.receive(ctx, c, protocol.StepResult, maxResultSize, &reported)
	if err != nil || st.repeat {
		return err
	}
	result, objects, err := s.prepareResult(ctx, st.Loaded, reported)
	if err != nil {
		return err
	}
	if err := s.Operations.SaveResult(ctx, st.Loaded, st.digest, result); err != nil {
		return err
	}
	_, err = s.commit(ctx, st, func(tx *operation.Tx, op *operation.Record) error {
		if err := tx.On(op).Finish(result.Result, st.digest); err != nil {
			return err
		}
		noteViolations(tx, op, result)
		if last := tx.Deployment.LastApply; objects != "" && last != nil && last.Operation == op.Number {
			tx.SetInventory(objects)
		}
		// An upgrade that touched nothing is undone. Once a newer provider may have written the state, it cannot be.
		if result.Untouched && op.ReplacedResolution != "" && tx.Deployment.LastApply.Operation == op.Number {
			tx.Deployment.AppliedResolution = op.ReplacedResolution
		}
		return nil
	})
	return err
}

// prepareResult takes the secrets out of a runner's result, and adds what the service finds in it. It stores the
// inventory apart, and returns its digest.
func (s *Service) prepareResult(
	ctx context.Context, loaded operation.Loaded, result protocol.Result,
) (_ operation.Result, objects string, _ error) {
	m, gatherErr := s.gather(ctx, loaded)
	scrubber := plan.NewScrubber(m.Secrets()...)
	landed, err := readJudgement(ctx, result.Landed, scrubber)
	switch {
	case err != nil:
		return operation.Result{}, "", err
	case problem.IsRefusal(gatherErr):
		// A connection is gone, so its secret cannot be looked for. The outcome matters more than its wording.
		result = protocol.Result{Outcome: result.Outcome, Untouched: result.Untouched, Managed: result.Managed}
	case gatherErr != nil:
		return operation.Result{}, "", gatherErr
	default:
		scrubResult(&result, scrubber)
		if loaded.Op.Kind == protocol.Validate {
			addFaults(&result, loaded.Op.Pins.FaultsOf(m.content.Checkout))
		}
	}
	if _, err := loaded.Op.StatusAfter(result); err != nil {
		return operation.Result{}, "", err
	}
	if result.Inventory != nil && !loaded.Op.GrantedAt.IsZero() {
		objects, err = s.Inventory.Save(ctx, loaded, *result.Inventory, result.Changes, m.content.Names(), scrubber.Scrub)
		if err != nil {
			return operation.Result{}, "", err
		}
	}
	result.Landed, result.Inventory = nil, nil
	violations, err := s.violations(ctx, loaded, *landed)
	return operation.Result{Result: result, Violations: violations}, objects, err
}

// addFaults fails a validation for what the service itself holds against the commit.
func addFaults(result *protocol.Result, faults []checkout.Fault) {
	for _, fault := range faults {
		result.Findings = append(result.Findings, protocol.Finding{
			Tool:     protocol.ToolValidate,
			Severity: protocol.SeverityError,
			File:     fault.File,
			Line:     fault.Line,
			Message:  fault.Message,
		})
	}
	if len(faults) > 0 && result.Outcome == protocol.Succeeded {
		result.Outcome, result.Error = protocol.Failed, faults[0].String()
	}
}

func scrubResult(result *protocol.Result, scrubber *plan.Scrubber) {
	scrub := func(text string, size int) string { return wording.Truncate(scrubber.Scrub(text), size) }
	result.Error, result.StateLock = scrub(result.Error, maxDiagnostic), scrub(result.StateLock, 200)
	for i, change := range result.Changes {
		result.Changes[i].Address = scrubber.Scrub(change.Address)
		result.Changes[i].Error = scrub(change.Error, maxDiagnostic)
	}
	result.SavedState, result.KeptState = scrub(result.SavedState, 1000), scrub(result.KeptState, 1000)
	for i, finding := range result.Findings {
		result.Findings[i].Message = scrub(finding.Message, maxDiagnostic)
	}
	for _, outputs := range result.Outputs {
		for name, output := range outputs {
			if value := string(output.Value); output.Sensitive || value == "" || scrubber.Scrub(value) != value {
				outputs[name] = protocol.Output{Sensitive: true}
			}
		}
	}
}
