package azuredevops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/build"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

// audience is the aud claim of every token that Azure DevOps issues. A pipeline cannot ask for a different one.
const audience = "api://AzureADTokenExchange"

const (
	fixPipeline   = "Only the runner's own pipeline can run operations."
	fixBranch     = "Only the runner's own branch can run operations."
	fixRepository = "A fork cannot run operations. If the pipeline has moved to another repository, save the runner again."
)

// Identify implements [dispatch.Platform]. An Azure DevOps token does not say what started the run, which attempt it
// is, or whether the run is still in progress, and an Entra token does not name a run at all. So every call also
// confirms the run through the API.
func (c *Client) Identify(
	ctx context.Context, target dispatch.Target, token secret.Value, claimedID string,
) (dispatch.Run, error) {
	registered := target.Runner.Pipeline
	if registered == nil {
		return dispatch.Run{}, errNoPipeline()
	}
	issuer, err := auth.IssuerOf(token.Reveal())
	if err != nil {
		return dispatch.Run{}, err
	}
	id := claimedID
	identity := registered.Identity
	if identity != nil && slices.Contains(entraIssuers(*identity), issuer) {
		err = c.verifyEntra(ctx, issuer, *identity, token)
	} else {
		id, err = c.verifyPipeline(ctx, *registered, token, claimedID)
	}
	if err != nil {
		return dispatch.Run{}, err
	}
	pipe, err := c.pipeline(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	return pipe.confirm(ctx, id)
}

// verifyPipeline checks a pipeline's own token, and returns the id of its run.
func (c *Client) verifyPipeline(
	ctx context.Context, want dispatch.Pipeline, token secret.Value, claimedID string,
) (string, error) {
	var verified struct {
		Organization string `json:"org_id"`
		Project      string `json:"prj_id"`
		Pipeline     string `json:"def_id"`
		Repository   string `json:"rpo_id"`
		Ref          string `json:"rpo_ref"`
		Run          string `json:"run_id"`
	}
	if err := c.issuers.Verify(ctx, want.Issuer, token, []string{audience}, &verified); err != nil {
		return "", err
	}
	if verified.Run == "" {
		return "", hostapi.Refuse("wrong_run", "The token names no run, as a service connection's does not. "+
			"Ask System.OidcRequestUri for one without a serviceConnectionId.")
	}
	return verified.Run, hostapi.Expect([]hostapi.Expectation{
		{
			Code: "wrong_project", Fact: "organization id", Got: verified.Organization, Want: want.OrganizationID,
			Fix: fixPipeline,
		},
		{Code: "wrong_project", Fact: "project id", Got: verified.Project, Want: want.ProjectID, Fix: fixPipeline},
		{Code: "wrong_pipeline", Fact: "pipeline", Got: verified.Pipeline, Want: strconv.Itoa(want.ID), Fix: fixPipeline},
		sameRepository(verified.Repository, want),
		{Code: "wrong_branch", Fact: "ref", Got: verified.Ref, Want: "refs/heads/" + want.Branch, Fix: fixBranch},
		{
			Code: "wrong_run", Fact: "claimed id", Got: cmp.Or(claimedID, verified.Run), Want: verified.Run,
			Fix: "Plangate-Run must name the run that the token was issued to.",
		},
	}...)
}

// sameRepository expects a run's repository to be the pipeline's. It ignores case, because the id is a GUID or, for a
// repository on GitHub, the repository's name.
func sameRepository(id string, p dispatch.Pipeline) hostapi.Expectation {
	return hostapi.Expectation{
		Code: "wrong_repository", Fact: "repository id", Got: strings.ToLower(id), Want: strings.ToLower(p.RepositoryID),
		Fix: fixRepository,
	}
}

// entraIssuers returns the issuers of v1 and v2 tokens. The manifest of the audience's application decides which
// version a run gets.
func entraIssuers(i dispatch.EntraIdentity) []string {
	return []string{
		"https://sts.windows.net/" + i.TenantID + "/", "https://login.microsoftonline.com/" + i.TenantID + "/v2.0",
	}
}

func (c *Client) verifyEntra(
	ctx context.Context, issuer string, identity dispatch.EntraIdentity, token secret.Value,
) error {
	var verified struct {
		Tenant string `json:"tid"`
		Object string `json:"oid"`
		Scopes string `json:"scp"`
	}
	audiences := []string{identity.Audience}
	if application := strings.TrimPrefix(identity.Audience, "api://"); isGUID(application) {
		// A v2 token names the application by its bare id, even if api://ID was requested.
		audiences = append(audiences, strings.ToLower(application))
	}
	if err := c.issuers.Verify(ctx, issuer, token, audiences, &verified); err != nil {
		return err
	}
	const fix = "Use the service connection whose identity is registered with the runner."
	if verified.Scopes != "" {
		return hostapi.Refuse("wrong_identity", "The token was issued for a person. %s", fix)
	}
	return hostapi.Expect([]hostapi.Expectation{
		{Code: "wrong_identity", Fact: "Entra tenant", Got: verified.Tenant, Want: identity.TenantID, Fix: fix},
		{Code: "wrong_identity", Fact: "Entra object id", Got: verified.Object, Want: identity.ObjectID, Fix: fix},
	}...)
}

// confirm checks that a run belongs to this pipeline, is in progress, and is on its first attempt.
func (p pipeline) confirm(ctx context.Context, id string) (dispatch.Run, error) {
	found, err := p.build(ctx, id)
	if errors.Is(err, dispatch.ErrNoRun) {
		err = hostapi.Refuse("wrong_run", "The project has no run %.40q. Send Build.BuildId in Plangate-Run.", id)
	}
	if err != nil {
		return dispatch.Run{}, err
	}
	if err := p.checkOrigin(found); err != nil {
		return dispatch.Run{}, err
	}
	// A run that is being canceled still has to report how far it got.
	status := value(found.Status)
	if status != build.BuildStatusValues.InProgress && status != build.BuildStatusValues.Cancelling {
		return dispatch.Run{}, hostapi.Refuse("run_not_running",
			"The status of run %s is %q. Only a run that is in progress can call back.", id, status)
	}
	if err := p.checkFirstAttempt(ctx, found); err != nil {
		return dispatch.Run{}, err
	}
	return p.run(value(found.Id)), nil
}

// checkOrigin checks that a run was queued by request and not by a trigger, for this pipeline, repository and branch.
func (p pipeline) checkOrigin(run build.Build) error {
	definitionID := strconv.Itoa(value(value(run.Definition).Id))
	return hostapi.Expect([]hostapi.Expectation{
		{Code: "wrong_pipeline", Fact: "pipeline", Got: definitionID, Want: strconv.Itoa(p.ID), Fix: fixPipeline},
		sameRepository(value(value(run.Repository).Id), p.Pipeline),
		{Code: "wrong_branch", Fact: "ref", Got: value(run.SourceBranch), Want: p.ref(), Fix: fixBranch},
		{
			Code: "wrong_event", Fact: "reason", Got: string(value(run.Reason)), Want: string(build.BuildReasonValues.Manual),
			Fix: "Only a run that Plangate queued can call back.",
		},
	}...)
}

// checkFirstAttempt reads the run's timeline, because a stage or job that is run again keeps the run's id.
func (p pipeline) checkFirstAttempt(ctx context.Context, run build.Build) error {
	timeline, err := p.builds.GetBuildTimeline(ctx, build.GetBuildTimelineArgs{Project: &p.ProjectID, BuildId: run.Id})
	if err == nil && len(value(timeline.Records)) == 0 {
		err = errIncomplete
	}
	if err != nil {
		return p.Explain(err, "read the timeline of a run of "+p.String(), needsBuilds)
	}
	for _, record := range *timeline.Records {
		// Tasks are ignored, because a task that is retried within its job has attempts of its own.
		rerun := value(record.Attempt) > 1 || len(value(record.PreviousAttempts)) > 0
		if rerun && value(record.Type) != "Task" {
			return hostapi.Refuse("wrong_attempt",
				"A stage or job of the run was run again. "+
					"A re-run cannot continue an operation. Start a new operation in Plangate.")
		}
	}
	return nil
}
