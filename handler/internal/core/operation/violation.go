package operation

import (
	"context"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Violation says that guardrails object to values which only the apply made known.
type Violation struct {
	Findings   int            `json:"findings" doc:"How many there are."`
	ReviewedBy evidence.Actor `json:"reviewed_by,omitzero"`
	ReviewedAt time.Time      `json:"reviewed_at,omitzero"`
	Comment    string         `json:"comment,omitempty"`
}

// violations returns the findings on what an apply has left that its plan did not have.
func (s *Service) violations(ctx context.Context, sub subject, landed report.Judgement) ([]rules.Finding, error) {
	if len(landed.Findings) == 0 || sub.op.GrantedAt.IsZero() {
		return nil, nil
	}
	planned, err := s.loadReport(ctx, sub)
	if err != nil {
		return nil, err
	}
	return s.Guardrails.Violations(ctx, sub.deployment.Tenant, sub.deployment.ID, planned, landed)
}

// noteViolations brings the deployment's marks up to date with an apply's result.
func noteViolations(tx *deployment.Tx, op *record, result storedResult) {
	if op.GrantedAt.IsZero() {
		return
	}
	changed := map[string]bool{}
	for _, change := range result.Changes {
		changed[change.Address] = change.Progress == protocol.Finished
	}
	tx.Deployment.MendViolations(changed)
	if len(result.Violations) == 0 {
		return
	}
	addresses := make([]string, len(result.Violations))
	for i, finding := range result.Violations {
		addresses[i] = finding.Address
	}
	tx.Deployment.MarkViolation(op.Number, addresses)
	op.Violation = &Violation{Findings: len(result.Violations)}
	tx.Record(op.event(op.runner(), "violation", map[string]any{
		"findings": findingsForEvidence(result.Violations), "finding_count": len(result.Violations),
	}))
}

// ReviewViolation takes an apply's mark off its deployment, although the objects stay. It takes an approver.
func (s *Service) ReviewViolation(
	ctx context.Context, caller access.Caller, name string, number int, r AfterReview,
) (Detail, error) {
	return s.reviewAfterwards(ctx, caller, name, number, func(tx *deployment.Tx, op *record) error {
		switch {
		case !tx.Deployment.HasViolation(number):
			return problem.New(problem.Conflict, "wrong_status", "%s has no violation that awaits review.", op.Title())
		case strings.TrimSpace(r.Comment) == "":
			return problem.InField("comment", "say why it may stay")
		}
		op.Violation.ReviewedBy, op.Violation.ReviewedAt, op.Violation.Comment = caller.Actor(), tx.Now, r.Comment
		tx.Deployment.ClearViolation(number)
		tx.Record(op.event(caller.Actor(), "violation_reviewed", r))
		return nil
	})
}
