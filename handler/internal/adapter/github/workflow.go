package github

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

const (
	defaultFile  = "plangate.yml"
	workflowsDir = ".github/workflows/"
	dispatchName = "workflow_dispatch"
	// titlePrefix and the handle make a run's title, which is the only place where GitHub shows an input again.
	titlePrefix = "Plangate "
)

var filePattern = regexp.MustCompile(`^\w[\w.-]{0,200}\.ya?ml$`)

// workflow is a runner's workflow as its connection reaches it.
type workflow struct {
	repository
	dispatch.Workflow
}

func (c *Client) workflow(ctx context.Context, tenant string, d dispatch.Definition) (workflow, error) {
	if d.Workflow == nil {
		return workflow{}, problem.InField("workflow", "a runner of kind github needs this")
	}
	s, err := c.sessions.Open(ctx, tenant, d.Connection)
	if err != nil {
		return workflow{}, err
	}
	repo, err := s.repository("workflow.repository", d.Workflow.Repository)
	return workflow{repo, *d.Workflow}, err
}

func (w workflow) String() string { return "the workflow " + w.File + " of " + w.repository.String() }

func (w workflow) read(ctx context.Context) (*gh.Workflow, error) {
	found, _, err := w.api().Actions.GetWorkflowByFileName(ctx, w.owner, w.name, w.File)
	return found, w.Explain(err, "find "+w.String()+" on the default branch", needsActions)
}

// Prepare implements [dispatch.Platform].
func (c *Client) Prepare(ctx context.Context, tenant string, definition *dispatch.Definition) error {
	w, err := c.workflow(ctx, tenant, *definition)
	if err != nil {
		return err
	}
	w.File = cmp.Or(strings.TrimPrefix(w.File, workflowsDir), defaultFile)
	w.Branch = strings.TrimPrefix(w.Branch, "refs/heads/")
	w.Issuer = cmp.Or(w.Issuer, w.site.issuer)
	if err := checkWorkflow(w.Workflow); err != nil {
		return err
	}
	repo, err := w.describe(ctx)
	if err != nil {
		return err
	}
	if _, err := w.read(ctx); err != nil {
		return err
	}
	w.Repository, w.Branch = repo.GetFullName(), cmp.Or(w.Branch, repo.GetDefaultBranch())
	w.RepositoryID, w.OwnerID = formatID(repo.GetID()), formatID(repo.GetOwner().GetID())
	definition.Workflow = &w.Workflow
	return nil
}

func checkWorkflow(w dispatch.Workflow) error {
	var faults problem.Fields
	if !filePattern.MatchString(w.File) {
		faults.Add("workflow.file", "give the name of a file in %s, such as %s", workflowsDir, defaultFile)
	}
	if w.Branch != "" {
		source.CheckRef("workflow.branch", w.Branch, &faults)
	}
	if err := auth.CheckIssuerURL(w.Issuer); err != nil {
		faults.Add("workflow.issuer", "%s", err)
	}
	return faults.Err()
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id > 0 && formatID(id) == text
}
