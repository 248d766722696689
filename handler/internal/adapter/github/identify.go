package github

import (
	"cmp"
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

// claims are those of a workflow's token. sub is left out, since its form can be changed and depends on the
// repository's age.
type claims struct {
	Repository     string `json:"repository"`
	RepositoryID   string `json:"repository_id"`
	OwnerID        string `json:"repository_owner_id"`
	Event          string `json:"event_name"`
	Ref            string `json:"ref"`
	WorkflowRef    string `json:"workflow_ref"`
	JobWorkflowRef string `json:"job_workflow_ref"`
	RunID          string `json:"run_id"`
	RunAttempt     string `json:"run_attempt"`
}

// Identify implements [dispatch.Platform]. The token proves everything, so neither a rate limit nor an expired
// credential can cut a run off. The run has no URL: [Client.Dispatch] and [Client.Find] give that.
func (c *Client) Identify(
	ctx context.Context, target dispatch.Target, token secret.Value, claimedID string,
) (dispatch.Run, error) {
	w := target.Runner.Workflow
	if w == nil {
		return dispatch.Run{}, problem.InField("workflow", "a runner of kind github needs this")
	}
	var proved claims
	if err := c.issuers.Verify(ctx, w.Issuer, token, c.audiences(), &proved); err != nil {
		return dispatch.Run{}, err
	}
	if err := proved.check(*w, claimedID); err != nil {
		return dispatch.Run{}, err
	}
	return dispatch.Run{ID: proved.RunID}, nil
}

// audiences allows for a final slash in the workflow's copy of the service's URL.
func (c *Client) audiences() []string {
	audience := strings.TrimRight(c.config.Audience, "/")
	if audience == "" {
		return nil
	}
	return []string{audience, audience + "/"}
}

func (p claims) check(w dispatch.Workflow, claimedID string) error {
	const saveAgain = "If the repository was transferred or made anew, save the runner again."
	ref := "refs/heads/" + w.Branch
	// The id vouches for the repository, so its name may be the token's own: a rename stops no run.
	file := p.Repository + "/" + workflowsDir + w.File + "@" + ref
	if _, ok := parseID(p.RunID); !ok {
		return hostapi.Refuse("wrong_run", "The token names no run. Send the token that GitHub Actions gives the job.")
	}
	return cmp.Or(
		hostapi.Expect("wrong_repository", "repository id", p.RepositoryID, w.RepositoryID,
			"A fork cannot run operations. "+saveAgain),
		hostapi.Expect("wrong_repository", "repository owner's id", p.OwnerID, w.OwnerID, saveAgain),
		hostapi.Expect("wrong_event", "event", p.Event, dispatchName, "Only a run that Plangate dispatched can call back."),
		hostapi.Expect("wrong_branch", "ref", p.Ref, ref, "Only the runner's own branch can run operations."),
		hostapi.Expect("wrong_workflow", "workflow", p.WorkflowRef, file,
			"Only the runner's own workflow can run operations."),
		hostapi.Expect("wrong_workflow", "job's workflow", cmp.Or(p.JobWorkflowRef, file), file,
			"Keep the job in the runner's own workflow, not in a reusable one."),
		hostapi.Expect("wrong_attempt", "attempt", p.RunAttempt, "1",
			"A re-run cannot take up an operation; start a new one in Plangate."),
		hostapi.Expect("wrong_run", "claimed id", cmp.Or(claimedID, p.RunID), p.RunID,
			"Plangate-Run must name the run that the token was issued to."),
	)
}
