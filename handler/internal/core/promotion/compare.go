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
// [Service.Judge] has returned. The result is nil if the plan takes nothing that the earlier deployment has applied
// since the last promotion, or if none of those plans is kept any more.
func (s *Service) Compare(
	ctx context.Context, d deployment.Record, applied deployment.Version, p *plan.Plan, content deployment.Content,
) (*operation.Comparison, error) {
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return nil, err
	}
	start, err := s.standing(ctx, d, from)
	if err != nil {
		return nil, err
	}
	applies := from.leadingTo(applied, start)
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
	}
	if len(theirs) == 0 {
		return nil, nil
	}
	ours := shape.Of(p, nil, content.ResourceModules())
	onlyHere := ours.Without(theirs...)
	comparison.OnlyHere, comparison.Same = onlyHere.Count(), ours.Count()-onlyHere.Count()
	comparison.OnlyThere = countLacking(ours, theirs)
	comparison.Sentence = describe(*comparison, onlyHere)
	return comparison, nil
}

// countLacking counts the changes that one plan does not have of several others. A change that these repeat, as the
// retry of a failed apply does, counts once.
func countLacking(ours shape.Shape, theirs []shape.Shape) (count int) {
	seen := []shape.Shape{ours}
	for _, other := range theirs {
		lacking := other.Without(seen...)
		seen, count = append(seen, lacking), count+lacking.Count()
	}
	return count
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
