package operation

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// AfterReview is what someone says of an apply afterwards.
type AfterReview struct {
	Comment string `json:"comment" maxLength:"2000"`
}

// ReviewBreakGlass clears the flag of a break-glass apply. It takes an approver other than the one who broke the glass.
func (s *Service) ReviewBreakGlass(
	ctx context.Context, caller access.Caller, name string, number int, r AfterReview,
) (Detail, error) {
	return s.reviewAfterwards(ctx, caller, name, number, func(tx *deployment.Tx, op *record) error {
		switch {
		case op.BreakGlass == nil || op.BreakGlass.ReviewedBy.ID != "" || !op.Status.Ended():
			return problem.New(problem.Conflict, "wrong_status", "%s is not an ended break-glass apply that awaits review.",
				op.Title())
		case caller.Actor().MayBe(op.RequestedBy):
			return problem.New(problem.Forbidden, "own_change", "You broke the glass, so someone else must review it.")
		case strings.TrimSpace(r.Comment) == "":
			return problem.InField("comment", "say what you found")
		}
		op.BreakGlass.ReviewedBy, op.BreakGlass.ReviewedAt, op.BreakGlass.Comment = caller.Actor(), tx.Now, r.Comment
		tx.Deployment.BreakGlass = slices.DeleteFunc(tx.Deployment.BreakGlass, func(n int) bool { return n == number })
		tx.Record(op.event(caller.Actor(), "break_glass_reviewed", r))
		return nil
	})
}
