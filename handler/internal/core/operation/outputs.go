package operation

import (
	"slices"
	"strings"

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

// WithholdOutputs hides, in the operation's plan, the values of outputs that the engine's marks have not classified. It
// reports whether there were any.
func (o Operation) WithholdOutputs(p *plan.Plan) bool { return p.WithholdOutputs(o.generatesOutput) }

// generatesOutput is false for a root module from a repository, where the engine refuses an output that it marks and
// the code does not.
func (o Operation) generatesOutput(name string) bool {
	return o.Commit == "" && rootmodule.IsPlainOutput(name)
}

// Shown returns the operation without the differences that quote an unclassified output.
func (r *Record) Shown() Operation {
	op := r.Operation
	if r.Classified || op.Plan == nil {
		return op
	}
	op.Plan = new(*r.Plan)
	op.Plan.Differences = slices.Clone(op.Plan.Differences)
	for i, d := range op.Plan.Differences {
		if name, isOutput := strings.CutPrefix(d.Address, "output."); isOutput && r.generatesOutput(name) {
			message := d.Address + " differs"
			op.Message = strings.Replace(op.Message, strings.TrimSuffix(d.Message, "."), message, 1)
			op.Plan.Differences[i] = plan.Difference{
				Address: d.Address, Before: plan.Marker, After: plan.Marker, Message: message,
			}
		}
	}
	return op
}
