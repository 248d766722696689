package azuredevops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	ado "github.com/microsoft/azure-devops-go-api/azuredevops/v7"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/build"
	"github.com/microsoft/azure-devops-go-api/azuredevops/v7/pipelines"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Dispatch implements [dispatch.Platform].
func (c *Client) Dispatch(ctx context.Context, target dispatch.Target, ticket protocol.Ticket) (dispatch.Run, error) {
	p, err := c.pipeline(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	run, err := p.pipelines.RunPipeline(ctx, pipelines.RunPipelineArgs{
		Project: &p.ProjectID, PipelineId: &p.ID, RunParameters: p.parameters(ticket),
	})
	if err != nil || run.Id == nil {
		return dispatch.Run{}, p.Explain(err, "start "+p.String(), needsQueue)
	}
	return p.run(*run.Id), nil
}

func (p pipeline) parameters(ticket protocol.Ticket) *pipelines.RunPipelineParameters {
	return &pipelines.RunPipelineParameters{
		TemplateParameters: &map[string]string{"handle": ticket.Handle, "nonce": ticket.Nonce},
		Resources: &pipelines.RunResourcesParameters{
			Repositories: &map[string]pipelines.RepositoryResourceParameters{"self": {RefName: new(p.ref())}},
		},
	}
}

func (p pipeline) run(id int) dispatch.Run {
	page := fmt.Sprintf("%s/%s/_build/results?buildId=%d", p.organization, p.ProjectID, id)
	return dispatch.Run{ID: strconv.Itoa(id), URL: page}
}

// build returns a run as the API for builds shows it, which tells more than the one for pipelines, or
// [dispatch.ErrNoRun].
func (p pipeline) build(ctx context.Context, id string) (build.Build, error) {
	number, ok := parseID(id)
	if !ok {
		return build.Build{}, dispatch.ErrNoRun
	}
	found, err := p.builds.GetBuild(ctx, build.GetBuildArgs{Project: &p.ProjectID, BuildId: &number})
	if hostapi.Status(err) == http.StatusNotFound {
		return build.Build{}, dispatch.ErrNoRun
	}
	return value(found), p.Explain(err, "read run "+id+" of "+p.String(), needsBuilds)
}

// Find implements [dispatch.Platform]. It counts only runs that the connection's own account queued. Whoever else may
// queue the pipeline can read the handle and the nonce, and can have any commit run under the branch's name.
func (c *Client) Find(ctx context.Context, target dispatch.Target, handle, id string) (dispatch.Run, error) {
	p, err := c.pipeline(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	_, account, err := p.signIn(ctx)
	if err != nil {
		return dispatch.Run{}, err
	}
	if id == "" {
		return p.search(ctx, handle, account, c.config.Now().Add(-hostapi.RunLookback))
	}
	found, err := p.build(ctx, id)
	if err != nil {
		return dispatch.Run{}, err
	}
	return p.choose(ctx, handle, account, found)
}

func (p pipeline) search(ctx context.Context, handle, account string, since time.Time) (dispatch.Run, error) {
	args := build.GetBuildsArgs{
		Project: &p.ProjectID, Definitions: &[]int{p.ID}, BranchName: new(p.ref()), Top: new(hostapi.RunsPerPage),
		// The order also says which of a run's times MinTime is about.
		MinTime: &ado.Time{Time: since.UTC()}, QueryOrder: &build.BuildQueryOrderValues.QueueTimeDescending,
	}
	for range hostapi.MaxRunPages {
		page, err := p.builds.GetBuilds(ctx, args)
		if err != nil {
			return dispatch.Run{}, p.Explain(err, "list the runs of "+p.String(), needsBuilds)
		}
		run, err := p.choose(ctx, handle, account, page.Value...)
		if !errors.Is(err, dispatch.ErrNoRun) || page.ContinuationToken == "" {
			return run, err
		}
		args.ContinuationToken = &page.ContinuationToken
	}
	return dispatch.Run{}, dispatch.ErrNoRun
}

// choose picks the run, among those of this pipeline, that an account queued for the handle.
func (p pipeline) choose(ctx context.Context, handle, account string, builds ...build.Build) (dispatch.Run, error) {
	var runs []dispatch.Run
	for _, b := range builds {
		if p.checkOrigin(b) != nil || value(value(b.RequestedBy).Id) != account {
			continue
		}
		its, err := p.handleOf(ctx, b)
		if err != nil {
			return dispatch.Run{}, err
		}
		if its == "" || its != handle {
			continue
		}
		run := p.run(value(b.Id))
		if value(b.Status) == build.BuildStatusValues.Completed {
			run.Ended = cmp.Or(string(value(b.Result)), "completed")
		}
		runs = append(runs, run)
	}
	return hostapi.ChooseRun(runs)
}

// handleOf asks the API for pipelines if the build came without its parameters, which are an optional part of it.
func (p pipeline) handleOf(ctx context.Context, b build.Build) (string, error) {
	if len(value(b.TemplateParameters)) > 0 {
		return (*b.TemplateParameters)["handle"], nil
	}
	run, err := p.pipelines.GetRun(ctx, pipelines.GetRunArgs{Project: &p.ProjectID, PipelineId: &p.ID, RunId: b.Id})
	if err != nil {
		return "", p.Explain(err, "read a run of "+p.String(), needsBuilds)
	}
	handle, _ := value(run.TemplateParameters)["handle"].(string)
	return handle, nil
}

// Cancel implements [dispatch.Platform].
func (c *Client) Cancel(ctx context.Context, target dispatch.Target, id string) error {
	p, err := c.pipeline(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return err
	}
	found, err := p.build(ctx, id)
	switch {
	case err != nil:
		return err
	case value(value(found.Definition).Id) != p.ID:
		return dispatch.ErrNoRun
	case value(found.Status) == build.BuildStatusValues.Completed:
		return nil
	}
	_, err = p.builds.UpdateBuild(ctx, build.UpdateBuildArgs{
		Project: &p.ProjectID, BuildId: found.Id, Build: &build.Build{Status: &build.BuildStatusValues.Cancelling},
	})
	if status := hostapi.Status(err); status == http.StatusBadRequest || status == http.StatusConflict {
		// It may have ended between the two calls.
		if found, _ := p.build(ctx, id); value(found.Status) == build.BuildStatusValues.Completed {
			return nil
		}
	}
	return p.Explain(err, "cancel run "+id+" of "+p.String(), needsStop)
}
