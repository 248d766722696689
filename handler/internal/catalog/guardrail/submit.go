package guardrail

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// SubmissionTask is the kind of task that [Service.ExpireSubmission] handles.
const SubmissionTask = "expire-submission"

// Audience names the environment or deployment whose guardrails and waivers apply to a submitted plan. Those that cover
// every plan always apply.
type Audience struct {
	Environment string `query:"environment" maxLength:"63" doc:"Evaluate the plan as if it belonged to this environment."`
	Deployment  string `query:"deployment" maxLength:"63" doc:"Evaluate the plan as if it belonged to this deployment and its environment."`
}

// Submission is the report on a plan that was made outside Plangate. The plan itself is not stored, and Plangate cannot
// apply it.
type Submission struct {
	ID string `json:"id"`
	report.Report
	SubmittedBy evidence.Actor `json:"submitted_by"`
	ExpiresAt   time.Time      `json:"expires_at"`
}

func submissionBlob(tenant, id string) string { return store.BlobName(tenant, "submissions", id) }

// Submit evaluates the output of `show -json`, and stores the report.
func (s *Service) Submit(
	ctx context.Context, caller access.Caller, audience Audience, body io.Reader,
) (Submission, error) {
	c, err := s.caseFor(ctx, caller, audience)
	if err != nil {
		return Submission{}, err
	}
	if err := c.ReadPlan(ctx, body); err != nil {
		return Submission{}, err
	}
	submission := Submission{ID: store.NewID(), SubmittedBy: caller.Actor(), ExpiresAt: s.ledger.Now().Add(s.retention)}
	submission.Report, err = s.Evaluate(ctx, caller.Tenant, c)
	if err != nil {
		return Submission{}, err
	}
	task := tasks.Task{At: submission.ExpiresAt, Kind: SubmissionTask, Tenant: caller.Tenant, Subject: submission.ID}
	if err := s.queue.Add(ctx, task); err != nil {
		return Submission{}, err
	}
	return submission, store.SaveBlob(ctx, s.blobs, submissionBlob(caller.Tenant, submission.ID), submission)
}

// ReadPlan parses and redacts an uploaded plan within the service's memory budget, and stores both forms in the case.
func (c *Case) ReadPlan(ctx context.Context, body io.Reader) (err error) {
	c.Plan, err = (plan.ReadOptions{Fixtures: true}).ReadWithin(ctx, body)
	if err != nil {
		return err
	}
	c.Redacted, _, err = c.Plan.RedactedWithin(ctx, plan.Redaction{})
	return err
}

func (s *Service) caseFor(ctx context.Context, caller access.Caller, audience Audience) (Case, error) {
	c := Case{
		Subject: evaluator.Subject{Environment: audience.Environment, Deployment: audience.Deployment, Author: caller.Name},
	}
	if err := caller.RequireMember(); err != nil {
		return Case{}, err
	}
	if audience.Deployment == "" && audience.Environment == "" {
		return c, nil
	}
	if audience.Deployment == "" {
		// A misspelt name would silently leave out that environment's guardrails.
		_, err := s.locate(ctx, caller.Tenant, access.Environment(audience.Environment))
		return c, catalog.AsFieldError("environment", err)
	}
	scopes, err := s.scopesOf(ctx, caller.Tenant, audience.Deployment)
	if err != nil {
		return Case{}, catalog.AsFieldError("deployment", err)
	}
	if err := caller.Require(access.Viewer, scopes...); err != nil {
		return Case{}, err
	}
	c.DeploymentID, c.Subject.Environment = scopes[0].ID, scopes[1].Name
	if audience.Environment != "" && audience.Environment != c.Subject.Environment {
		return Case{}, problem.InField("environment", "%s is in %s; leave this out", audience.Deployment,
			c.Subject.Environment)
	}
	return c, nil
}

// Submission returns a stored report. The caller must be its submitter or a viewer of the tenant.
func (s *Service) Submission(ctx context.Context, caller access.Caller, id string) (Submission, error) {
	if err := caller.RequireMember(); err != nil {
		return Submission{}, err
	}
	submission, err := store.LoadBlob[Submission](ctx, s.blobs, submissionBlob(caller.Tenant, id))
	expired := err == nil && !s.ledger.Now().Before(submission.ExpiresAt)
	if errors.Is(err, store.ErrNotFound) || expired {
		return Submission{}, problem.New(problem.NotFound, "not_found",
			"There is no such plan, or it has expired. Post it again.")
	}
	if err == nil && submission.SubmittedBy.ID != caller.Subject {
		err = caller.Require(access.Viewer)
	}
	if err != nil {
		return Submission{}, err
	}
	return submission, nil
}

// ExpireSubmission deletes the report on a submitted plan. It is a [tasks.Handler].
func (s *Service) ExpireSubmission(ctx context.Context, task tasks.Task) (time.Time, error) {
	return time.Time{}, s.blobs.Delete(ctx, submissionBlob(task.Tenant, task.Subject))
}
