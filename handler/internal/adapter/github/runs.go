package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// dispatchRequest and dispatchAnswer are newer than go-github's own, which cannot ask for the run.
type dispatchRequest struct {
	Ref        string            `json:"ref"`
	Inputs     map[string]string `json:"inputs,omitempty"`
	RunDetails bool              `json:"return_run_details,omitempty"`
}

type dispatchAnswer struct {
	ID int64 `json:"workflow_run_id"`
}

// Dispatch implements [dispatch.Platform].
func (c *Client) Dispatch(ctx context.Context, target dispatch.Target, ticket protocol.Ticket) (dispatch.Run, error) {
	w, err := c.workflow(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	request := dispatchRequest{
		Ref:        "refs/heads/" + w.Branch, // In full, or a tag of the same name could be chosen.
		Inputs:     map[string]string{"handle": ticket.Handle, "nonce": ticket.Nonce},
		RunDetails: !w.noRunDetails.Load(),
	}
	answer, err := w.dispatch(ctx, request)
	if hostapi.Status(err) == http.StatusUnprocessableEntity && hostapi.Says(err, "return_run_details") {
		// An older Enterprise Server has refused the whole request, so this starts no second run.
		w.noRunDetails.Store(true)
		request.RunDetails = false
		answer, err = w.dispatch(ctx, request)
	}
	if err != nil || answer.ID == 0 {
		return dispatch.Run{}, w.Explain(err, "start "+w.String(), needsActions)
	}
	return w.run(answer.ID), nil
}

func (w workflow) dispatch(ctx context.Context, body dispatchRequest) (answer dispatchAnswer, err error) {
	api := w.api()
	path := fmt.Sprintf("repos/%s/actions/workflows/%s/dispatches", w.repository, w.File)
	request, err := api.NewRequest(http.MethodPost, path, body)
	if err == nil {
		_, err = api.Do(ctx, request, &answer)
	}
	return answer, err
}

func (w workflow) run(id int64) dispatch.Run {
	return dispatch.Run{ID: formatID(id), URL: fmt.Sprintf("%s/%s/actions/runs/%d", w.site.web, w.repository, id)}
}

// Find implements [dispatch.Platform].
func (c *Client) Find(ctx context.Context, target dispatch.Target, handle, id string) (dispatch.Run, error) {
	w, err := c.workflow(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return dispatch.Run{}, err
	}
	if id == "" {
		return w.search(ctx, handle, c.config.Now().Add(-hostapi.RunLookback))
	}
	number, ok := parseID(id)
	if !ok {
		return dispatch.Run{}, dispatch.ErrNoRun
	}
	run, _, err := w.api().Actions.GetWorkflowRunByID(ctx, w.owner, w.name, number)
	if err != nil && hostapi.Status(err) != http.StatusNotFound {
		return dispatch.Run{}, w.Explain(err, "read run "+id+" of "+w.String(), needsActions)
	}
	return hostapi.ChooseRun(w.runsFor(handle, run))
}

func (w workflow) search(ctx context.Context, handle string, since time.Time) (dispatch.Run, error) {
	options := &gh.ListWorkflowRunsOptions{
		Branch: w.Branch, Event: dispatchName, ExcludePullRequests: true,
		ListOptions: gh.ListOptions{PerPage: hostapi.RunsPerPage},
	}
	for range hostapi.MaxRunPages {
		page, response, err := w.api().Actions.ListWorkflowRunsByFileName(ctx, w.owner, w.name, w.File, options)
		if err != nil {
			return dispatch.Run{}, w.Explain(err, "list the runs of "+w.String(), needsActions)
		}
		runs := w.runsFor(handle, page.WorkflowRuns...)
		isOld := func(run *gh.WorkflowRun) bool { return run.GetCreatedAt().Before(since) }
		if len(runs) > 0 || response.NextPage == 0 || slices.ContainsFunc(page.WorkflowRuns, isOld) {
			return hostapi.ChooseRun(runs)
		}
		options.Page = response.NextPage
	}
	return dispatch.Run{}, dispatch.ErrNoRun
}

// runsFor returns those runs that are of this workflow and were dispatched for the handle.
func (w workflow) runsFor(handle string, runs ...*gh.WorkflowRun) []dispatch.Run {
	var found []dispatch.Run
	for _, run := range runs {
		path, _, _ := strings.Cut(run.GetPath(), "@")
		if run.GetDisplayTitle() != titlePrefix+handle || run.GetEvent() != dispatchName || path != workflowsDir+w.File ||
			run.GetHeadBranch() != w.Branch || formatID(run.GetRepository().GetID()) != w.RepositoryID {
			continue
		}
		ours := w.run(run.GetID())
		switch {
		case run.GetRunAttempt() > 1:
			// Only the first attempt can call back, and it is over.
			ours.Ended = "re-run"
		case run.GetStatus() == "completed":
			ours.Ended = cmp.Or(run.GetConclusion(), "completed")
		}
		found = append(found, ours)
	}
	return found
}

// Cancel implements [dispatch.Platform].
func (c *Client) Cancel(ctx context.Context, target dispatch.Target, id string) error {
	w, err := c.workflow(ctx, target.Tenant, target.Runner.Definition)
	if err != nil {
		return err
	}
	number, ok := parseID(id)
	if !ok {
		return dispatch.ErrNoRun
	}
	_, err = w.api().Actions.CancelWorkflowRunByID(ctx, w.owner, w.name, number)
	if _, accepted := errors.AsType[*gh.AcceptedError](err); accepted || hostapi.Status(err) == http.StatusConflict {
		return nil
	}
	return w.Explain(err, "cancel run "+id+" of "+w.String(), needsActions)
}
