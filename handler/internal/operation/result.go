package operation

import (
	"context"
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/access"
	"github.com/plangate/plangate/handler/internal/checkout"
	"github.com/plangate/plangate/handler/internal/deployment"
	"github.com/plangate/plangate/handler/internal/plan"
	"github.com/plangate/plangate/handler/internal/protocol"
	"github.com/plangate/plangate/handler/internal/store"
)

const (
	maxResultSize = 32 << 20
	// maxDiagnostic is how much of an error is kept. The full log stays in the CI.
	maxDiagnostic = 8 << 10
)

// SubmitResult ends an operation with its runner's account. It also settles one that was given up as unknown.
func (s *Service) SubmitResult(ctx context.Context, c Callback) error {
	var result protocol.Result
	st, err := s.receive(ctx, c, protocol.StepResult, maxResultSize, &result)
	if err != nil || st.repeat {
		return err
	}
	m, err := s.assemble(ctx, st.subject)
	switch {
	case IsRefusal(err):
		// A connection is gone, so its secret cannot be looked for. The outcome matters more than its wording.
		result = withoutText(result)
	case err != nil:
		return err
	default:
		scrubResult(&result, plan.NewScrubber(m.Secrets()...))
		if st.op.Kind == protocol.Validate {
			addFaults(&result, m.content.Checkout.Faults)
		}
	}
	trial := *st.op
	if _, err := trial.finish(result, st.digest, s.Ledger.Now()); err != nil {
		return err
	}
	if err := store.SaveBlob(ctx, s.Blobs, st.blob(st.digest, resultBlob), result); err != nil {
		return err
	}
	sub, err := s.take(ctx, st, func(tx *deployment.Tx, op *record) error {
		event, err := op.finish(result, st.digest, tx.Now)
		tx.Record(event)
		tx.Deployment.EndApply(op.Number, op.Status == Applied, result.Managed)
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
			clean := json.RawMessage(scrubber.Scrub(string(output.Value)))
			if output.Sensitive || !json.Valid(clean) {
				outputs[name] = protocol.Output{Sensitive: true}
			} else {
				outputs[name] = protocol.Output{Value: clean}
			}
		}
	}
}

func withoutText(result protocol.Result) protocol.Result {
	return protocol.Result{Outcome: result.Outcome, Untouched: result.Untouched, Managed: result.Managed}
}

func (s *Service) loadResult(ctx context.Context, sub subject) (protocol.Result, error) {
	return store.LoadBlob[protocol.Result](ctx, s.Blobs, sub.blob(sub.op.ResultBlob, resultBlob))
}

// Outputs are a deployment's outputs after its latest successful apply.
type Outputs struct {
	Operation int                                   `json:"operation,omitempty" doc:"The apply that they come from."`
	Resources map[string]map[string]protocol.Output `json:"resources" doc:"By Resource and output. A repository deployment's are under the empty name."`
}

// Outputs returns a deployment's outputs, without the values of sensitive ones.
func (s *Service) Outputs(ctx context.Context, caller access.Caller, name string) (Outputs, error) {
	d, err := s.Records.Open(ctx, caller, name, access.Viewer)
	outputs := Outputs{Operation: d.Outputs, Resources: map[string]map[string]protocol.Output{}}
	if err != nil || d.Outputs == 0 {
		return outputs, err
	}
	op, err := s.load(ctx, d, d.Outputs)
	if err != nil {
		return Outputs{}, err
	}
	result, err := s.loadResult(ctx, subject{deployment: d, op: op})
	if err != nil {
		return Outputs{}, err
	}
	content, err := s.Records.Content(ctx, d, d.Pin())
	names := content.ResourceNames()
	names[""] = ""
	for key, name := range names {
		if values, ok := result.Outputs[key]; ok {
			outputs.Resources[name] = values
		}
	}
	return outputs, err
}
