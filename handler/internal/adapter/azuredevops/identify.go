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

// audience is that of every token that Azure DevOps issues; a pipeline cannot ask for another.
const audience = "api://AzureADTokenExchange"

const (
	fixPipeline   = "Only the runner's own pipeline can run operations."
	fixBranch     = "Only the runner's own branch can run operations."
	fixRepository = "A fork cannot run operations. If the pipeline has moved to another repository, save the runner again."
)

// Identify implements [dispatch.Platform]. No token tells what started a run, which attempt it is or whether it still
// goes on, and an Entra token does not even name a run. So every call confirms the run through the API.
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
	if identity := registered.Identity; identity != nil && slices.Contains(entraIssuers(*identity), issuer) {
		err = c.verifyEntra(ctx, issuer, *identity, token)
	} else {
		id, err = c.verifyPipeline(ctx, *registered, token, claimedID)
	}
	if err != nil {
		return dispatch.Run{}, err
	}
	p, err := c.pipeline(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	return p.confirm(ctx, id)
}

// verifyPipeline checks a pipeline's own token, and returns the id of its run.
func (c *Client) verifyPipeline(
	ctx context.Context, p dispatch.Pipeline, token secret.Value, claimedID string,
) (string, error) {
	var proved struct {
		Organization string `json:"org_id"`
		Project      string `json:"prj_id"`
		Pipeline     string `json:"def_id"`
		Repository   string `json:"rpo_id"`
		Ref          string `json:"rpo_ref"`
		Run          string `json:"run_id"`
	}
	if err := c.issuers.Verify(ctx, p.Issuer, token, []string{audience}, &proved); err != nil {
		return "", err
	}
	if proved.Run == "" {
		return "", hostapi.Refuse("wrong_run", "The token names no run, as a service connection's does not. "+
			"Ask System.OidcRequestUri for one without a serviceConnectionId.")
	}
	return proved.Run, cmp.Or(
		hostapi.Expect("wrong_project", "organization id", proved.Organization, p.OrganizationID, fixPipeline),
		hostapi.Expect("wrong_project", "project id", proved.Project, p.ProjectID, fixPipeline),
		hostapi.Expect("wrong_pipeline", "pipeline", proved.Pipeline, strconv.Itoa(p.ID), fixPipeline),
		expectRepository(proved.Repository, p),
		hostapi.Expect("wrong_branch", "ref", proved.Ref, "refs/heads/"+p.Branch, fixBranch),
		hostapi.Expect("wrong_run", "claimed id", cmp.Or(claimedID, proved.Run), proved.Run,
			"Plangate-Run must name the run that the token was issued to."),
	)
}

// expectRepository ignores case: the id is a GUID or, for a repository on GitHub, its name.
func expectRepository(id string, p dispatch.Pipeline) error {
	return hostapi.Expect("wrong_repository", "repository id",
		strings.ToLower(id), strings.ToLower(p.RepositoryID), fixRepository)
}

// entraIssuers returns the issuers of both versions of token, between which the audience's manifest chooses.
func entraIssuers(i dispatch.EntraIdentity) []string {
	return []string{
		"https://sts.windows.net/" + i.TenantID + "/", "https://login.microsoftonline.com/" + i.TenantID + "/v2.0",
	}
}

func (c *Client) verifyEntra(ctx context.Context, issuer string, i dispatch.EntraIdentity, token secret.Value) error {
	var proved struct {
		Tenant string `json:"tid"`
		Object string `json:"oid"`
		Scopes string `json:"scp"`
	}
	audiences := []string{i.Audience}
	if application := strings.TrimPrefix(i.Audience, "api://"); isGUID(application) {
		// Version 2 names the application by its bare id, whatever was asked for.
		audiences = append(audiences, strings.ToLower(application))
	}
	if err := c.issuers.Verify(ctx, issuer, token, audiences, &proved); err != nil {
		return err
	}
	const fix = "Use the service connection whose identity is registered with the runner."
	if proved.Scopes != "" {
		return hostapi.Refuse("wrong_identity", "The token was issued for a person. %s", fix)
	}
	return cmp.Or(
		hostapi.Expect("wrong_identity", "Entra tenant", proved.Tenant, i.TenantID, fix),
		hostapi.Expect("wrong_identity", "Entra object id", proved.Object, i.ObjectID, fix),
	)
}

// confirm checks that a run is this pipeline's, is going on, and is on its first attempt.
func (p pipeline) confirm(ctx context.Context, id string) (dispatch.Run, error) {
	found, err := p.build(ctx, id)
	if errors.Is(err, dispatch.ErrNoRun) {
		err = hostapi.Refuse("wrong_run", "The project has no run %.40q. Send Build.BuildId in Plangate-Run.", id)
	}
	err = cmp.Or(err, p.checkOrigin(found))
	if err != nil {
		return dispatch.Run{}, err
	}
	// A run that is being canceled still has to report how far it got.
	if s := value(found.Status); s != build.BuildStatusValues.InProgress && s != build.BuildStatusValues.Cancelling {
		return dispatch.Run{}, hostapi.Refuse("run_not_running",
			"The status of run %s is %q. Only a run that is going on can call back.", id, s)
	}
	if err := p.checkFirstAttempt(ctx, found); err != nil {
		return dispatch.Run{}, err
	}
	return p.run(value(found.Id)), nil
}

func (p pipeline) checkOrigin(b build.Build) error {
	return cmp.Or(
		hostapi.Expect("wrong_pipeline", "pipeline", strconv.Itoa(value(value(b.Definition).Id)), strconv.Itoa(p.ID),
			fixPipeline),
		expectRepository(value(value(b.Repository).Id), p.Pipeline),
		hostapi.Expect("wrong_branch", "ref", value(b.SourceBranch), p.ref(), fixBranch),
		hostapi.Expect("wrong_event", "reason", string(value(b.Reason)), string(build.BuildReasonValues.Manual),
			"Only a run that Plangate queued can call back."),
	)
}

// checkFirstAttempt reads the run's timeline, because a stage or job that is run again keeps the run's id.
func (p pipeline) checkFirstAttempt(ctx context.Context, b build.Build) error {
	timeline, err := p.builds.GetBuildTimeline(ctx, build.GetBuildTimelineArgs{Project: &p.ProjectID, BuildId: b.Id})
	if err == nil && len(value(timeline.Records)) == 0 {
		err = errIncomplete
	}
	if err != nil {
		return p.Explain(err, "read the timeline of a run of "+p.String(), needsBuilds)
	}
	for _, record := range *timeline.Records {
		// A task has attempts of its own if it is retried within its job.
		if value(record.Type) != "Task" && (value(record.Attempt) > 1 || len(value(record.PreviousAttempts)) > 0) {
			return hostapi.Refuse("wrong_attempt",
				"A stage or job of the run was run again. A re-run cannot take up an operation; start a new one in Plangate.")
		}
	}
	return nil
}
