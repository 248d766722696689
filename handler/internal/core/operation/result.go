package operation

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const (
	maxResultSize = 32 << 20
	// maxDiagnostic is how much of an error is kept. The full log stays in the CI.
	maxDiagnostic = 8 << 10
)

// storedResult is a runner's result, with what the service has made of it.
type storedResult struct {
	protocol.Result
	Violations []rules.Finding `json:"violations,omitempty"`
}

// SubmitResult ends an operation with its runner's account. It also settles one that was given up as unknown.
func (s *Service) SubmitResult(ctx context.Context, c Callback) error {
	var result protocol.Result
	st, err := s.receive(ctx, c, protocol.StepResult, maxResultSize, &result)
	if err != nil || st.repeat {
		return err
	}
	m, err := s.assemble(ctx, st.subject)
	scrubber := plan.NewScrubber(m.Secrets()...)
	landed, unreadable := readJudgement(ctx, result.Landed, scrubber)
	switch {
	case unreadable != nil:
		return unreadable
	case problem.IsRefusal(err):
		// A connection is gone, so its secret cannot be looked for. The outcome matters more than its wording.
		result = withoutText(result)
	case err != nil:
		return err
	default:
		scrubResult(&result, scrubber)
		if st.op.Kind == protocol.Validate {
			addFaults(&result, m.content.Checkout.Faults)
		}
	}
	trial := *st.op
	if _, err := trial.finish(result, st.digest, s.Ledger.Now()); err != nil {
		return err
	}
	result.Landed = nil
	stored := storedResult{Result: result}
	stored.Violations, err = s.violations(ctx, st.subject, *landed)
	if err != nil {
		return err
	}
	if err := store.SaveBlob(ctx, s.Blobs, st.blob(st.digest, resultBlob), stored); err != nil {
		return err
	}
	sub, err := s.take(ctx, st, func(tx *deployment.Tx, op *record) error {
		event, err := op.finish(result, st.digest, tx.Now)
		tx.Record(event)
		tx.Deployment.EndApply(op.Number, op.Status == Applied, result.Managed)
		noteViolations(tx, op, stored)
		// Once a newer provider may have written the state, there is no going back.
		if result.Untouched && op.Replaced != "" && tx.Deployment.LastApply.Operation == op.Number {
			tx.Deployment.AppliedResolution = op.Replaced
		}
		tx.Save()
		return err
	})
	if err == nil {
		s.tell(ctx, sub)
	}
	return err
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
	scrub := func(text string, size int) string { return clip(scrubber.Scrub(text), size) }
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

// runnerFailure stands for a runner's message wherever that could not be taken back. An engine's error can quote a
// secret that nothing marks.
const runnerFailure = "Its page has the runner's message."

// WithoutRunnerText returns the operation as it may enter evidence or leave the service.
func (d Detail) WithoutRunnerText() Detail {
	if d.reported && d.Message != "" {
		d.Message = runnerFailure
	}
	d.Findings, d.Changes = nil, slices.Clone(d.Changes)
	for i := range d.Changes {
		d.Changes[i].Error = ""
	}
	return d
}

func withoutText(result protocol.Result) protocol.Result {
	return protocol.Result{Outcome: result.Outcome, Untouched: result.Untouched, Managed: result.Managed}
}

func (s *Service) loadResult(ctx context.Context, sub subject) (storedResult, error) {
	return store.LoadBlob[storedResult](ctx, s.Blobs, sub.blob(sub.op.ResultBlob, resultBlob))
}
