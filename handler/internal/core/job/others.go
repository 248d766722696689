package job

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// otherDeployments is how a plan stands with the deployments that use it, that it is promoted from, or that manage its
// objects too.
type otherDeployments struct {
	findings       []rules.Finding
	sharedObjects  map[string][]string
	changedOutputs []string

	// isUnpromoted is true if the gate would hold the plan's version now.
	isUnpromoted bool
	sameCode     []string
	sameCodeFor  string
	comparison   *operation.Comparison
}

func (s *Service) compareWithOthers(
	ctx context.Context, loaded operation.Loaded, resolved operation.Resolution, p *plan.Plan,
	content deployment.Content, names rootmodule.Names,
) (others otherDeployments, err error) {
	d := loaded.Deployment
	others.findings, others.sharedObjects, err = s.Inventory.Conflicts(ctx, d, p)
	if err != nil {
		return others, err
	}
	aboutOutputs, err := s.Dependencies.Findings(ctx, loaded, p, names)
	others.findings = append(others.findings, aboutOutputs...)
	for _, output := range p.Outputs() {
		others.changedOutputs = append(others.changedOutputs, output.Name)
	}
	// A pull request's plan is never applied, and its commit is in no other deployment.
	if err != nil || d.PromoteFrom.ID == "" || loaded.Op.Origin.PullRequest != 0 {
		return others, err
	}

	planned := *loaded.Op
	planned.Resolution = resolved
	if err := s.Promotions.FindSameCode(ctx, d, &planned); err != nil {
		return others, err
	}
	others.sameCode, others.sameCodeFor = planned.SameCode, planned.SameCodeFor
	applied, err := s.Promotions.Judge(ctx, d, &planned)
	others.isUnpromoted = problem.Code(err) == gate.CodeNotPromoted
	switch {
	case others.isUnpromoted:
		return others, nil
	case err == nil && applied.Operation != 0 && !planned.Destroy:
		others.comparison, err = s.Promotions.Compare(ctx, d, applied, p, content)
	}
	return others, err
}

// noteIn keeps what later decisions need.
func (o otherDeployments) noteIn(op *operation.Record) {
	op.SharedObjects, op.ChangedOutputs = o.sharedObjects, o.changedOutputs
	op.SameCode, op.SameCodeFor = o.sameCode, o.sameCodeFor
}
