package dependency

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Overview says what a deployment uses, and what uses it.
type Overview struct {
	Uses     []Use       `json:"uses" nullable:"false"`
	UsedBy   []Dependent `json:"used_by" nullable:"false"`
	WaitsFor []string    `json:"waits_for,omitempty" doc:"A new value is planned here once these deployments have settled."`
}

// Use is one output of another deployment.
type Use struct {
	Deployment string `json:"deployment"`
	Output     string `json:"output"`
	Status     string `json:"status" enum:"applied,pending,unusable" doc:"Whether the last successful apply had this value."`
	Value      string `json:"value,omitempty" doc:"Its JSON, cut short if it is long."`
	Operation  int    `json:"operation,omitempty" doc:"The other deployment's apply that the value comes from."`
	Problem    string `json:"problem,omitempty" doc:"Why it is unusable."`
}

// Dependent is a deployment that uses this one's outputs.
type Dependent struct {
	Deployment  string   `json:"deployment"`
	Environment string   `json:"environment"`
	Outputs     []string `json:"outputs" nullable:"false"`
}

// Overview returns what a deployment uses and what uses it. Each of the others is named in its own definition.
func (s *Service) Overview(ctx context.Context, caller access.Caller, name string) (Overview, error) {
	d, err := s.Operations.Deployments.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return Overview{}, err
	}
	overview, g := Overview{UsedBy: []Dependent{}}, s.Graph(d.Tenant)
	overview.Uses, err = g.describeUses(ctx, d)
	if err != nil {
		return Overview{}, err
	}
	if d.AwaitsPlan {
		overview.WaitsFor, err = g.WaitsFor(ctx, d)
		if err != nil {
			return Overview{}, err
		}
	}
	dependents, err := s.Operations.Deployments.Dependents(ctx, d)
	for _, other := range dependents {
		dependent := Dependent{Deployment: other.Name, Environment: other.Environment}
		for _, use := range other.OutputsUsedOf(d) {
			dependent.Outputs = append(dependent.Outputs, use.Output)
		}
		overview.UsedBy = append(overview.UsedBy, dependent)
	}
	return overview, err
}

func (g Graph) describeUses(ctx context.Context, d deployment.Record) ([]Use, error) {
	uses := []Use{}
	if len(d.Upstream) == 0 {
		return uses, nil
	}
	applied, err := g.applied(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, use := range d.Upstream {
		now, _, err := g.current(ctx, d, use)
		shown := Use{
			Deployment: use.Deployment.Name, Output: use.Output, Status: "pending", Value: now.Value, Operation: now.Operation,
		}
		switch before, _ := find(applied, use); {
		case problem.IsRefusal(err):
			shown.Status, shown.Problem = "unusable", err.Error()
		case err != nil:
			return nil, err
		case before.Digest == now.Digest:
			shown.Status = "applied"
		}
		uses = append(uses, shown)
	}
	return uses, nil
}
