package operation

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Outputs are a deployment's outputs after its latest successful apply.
type Outputs struct {
	Operation    int                                   `json:"operation,omitempty" doc:"The apply that they come from."`
	Resources    map[string]map[string]protocol.Output `json:"resources" doc:"By Resource and output. A repository deployment's are under the empty name."`
	Unclassified bool                                  `json:"unclassified,omitempty" doc:"They were stored without the engine's marks, so all count as sensitive until the next apply or empty plan."`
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
	if !op.Classified {
		for _, values := range result.Outputs {
			for name := range values {
				values[name], outputs.Unclassified = protocol.Output{Sensitive: true}, true
			}
		}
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

// WithholdOutputs hides, in the operation's plan, the values of outputs that the engine's marks have not classified. It
// reports whether there were any.
func (o Operation) WithholdOutputs(p *plan.Plan) bool { return p.WithholdOutputs(o.generatesOutput) }

// generatesOutput is false for a root module from a repository, where the engine refuses an output that it marks and
// the code does not.
func (o Operation) generatesOutput(name string) bool {
	return o.Commit == "" && rootmodule.IsPlainOutput(name)
}

// shown returns the operation without the differences that quote an unclassified output.
func (o *record) shown() Operation {
	op := o.Operation
	if o.Classified || op.Plan == nil {
		return op
	}
	op.Plan = new(*o.Plan)
	op.Plan.Differences = slices.Clone(op.Plan.Differences)
	for i, d := range op.Plan.Differences {
		if name, isOutput := strings.CutPrefix(d.Address, "output."); isOutput && o.generatesOutput(name) {
			message := d.Address + " differs"
			op.Message = strings.Replace(op.Message, strings.TrimSuffix(d.Message, "."), message, 1)
			op.Plan.Differences[i] = plan.Difference{
				Address: d.Address, Before: plan.Marker, After: plan.Marker, Message: message,
			}
		}
	}
	return op
}
