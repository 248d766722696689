package promotion

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// maxComparedPlans is how many of the earlier deployment's plans one comparison reads.
const maxComparedPlans = 10

// Compare compares a plan with the applies that brought its version to the earlier deployment. applied is what
// [Service.Judge] has returned. The result is nil if none of those plans is kept any more.
func (s *Service) Compare(
	ctx context.Context, d deployment.Record, applied deployment.Version, p *plan.Plan, content deployment.Content,
) (*operation.Comparison, error) {
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return nil, err
	}
	own, err := s.Operations.LastVersion(ctx, d)
	if err != nil {
		return nil, err
	}
	applies := from.leadingTo(applied, own)
	if len(applies) == 0 {
		applies = []deployment.PastApply{{Version: applied}} // The plan goes back to an older version.
	}
	comparison := &operation.Comparison{Deployment: from.Name}
	var theirs []shape.Shape
	for _, apply := range applies[max(0, len(applies)-maxComparedPlans):] {
		loaded, err := s.Operations.Load(ctx, from.Record, apply.Operation)
		if err != nil {
			return nil, err
		}
		outcome, err := s.Operations.Outcome(ctx, loaded)
		if problem.Is(err, problem.Gone) {
			continue
		}
		if err != nil {
			return nil, err
		}
		theirs = append(theirs, shape.Of(outcome.Plan, nil, outcome.Content.ResourceModules()))
		comparison.Operations = append(comparison.Operations, apply.Operation)
		comparison.OnlyThere += theirs[len(theirs)-1].Count()
	}
	if len(theirs) == 0 {
		return nil, nil
	}
	ours := shape.Of(p, nil, content.ResourceModules())
	onlyHere := ours.Without(theirs...)
	comparison.OnlyHere, comparison.Same = onlyHere.Count(), ours.Count()-onlyHere.Count()
	comparison.OnlyThere -= comparison.Same
	comparison.Sentence = describe(*comparison, onlyHere)
	return comparison, nil
}

// describe does not say what only the earlier deployment had, because a reviewer of this one may not see the other.
func describe(c operation.Comparison, onlyHere shape.Shape) string {
	var sentence string
	switch {
	case c.Same == 0 && c.OnlyHere == 0:
		sentence = "No changes"
	case c.Same == 0:
		sentence = fmt.Sprintf("%s that %s did not have: %s", wording.Count(c.OnlyHere, "change"), c.Deployment,
			onlyHere.Describe())
	case c.OnlyHere == 0:
		sentence = fmt.Sprintf("The same %s as in %s", wording.Count(c.Same, "change"), c.Deployment)
	default:
		sentence = fmt.Sprintf("The same %s as in %s, and %d that %[2]s did not have: %[4]s", wording.Count(c.Same, "change"),
			c.Deployment, c.OnlyHere, onlyHere.Describe())
	}
	if c.OnlyThere > 0 {
		sentence += fmt.Sprintf(". It lacks %s that %s had", wording.Count(c.OnlyThere, "change"), c.Deployment)
	} else if c.Same+c.OnlyHere == 0 {
		sentence += ", as in " + c.Deployment
	}
	return sentence + "."
}
