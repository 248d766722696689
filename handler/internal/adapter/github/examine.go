package github

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"

	gh "github.com/google/go-github/v66/github"
	"go.yaml.in/yaml/v3"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

// impossibleRef is a name that git does not allow, so a dispatch to it starts nothing.
const impossibleRef = "refs/heads/plangate..test"

// SignIn checks that GitHub accepts a connection's token, or sells one for its App's key.
func (c *Client) SignIn(ctx context.Context, tenant, connection string) error {
	s, err := c.sessions.Open(ctx, tenant, connection)
	if err != nil {
		return err
	}
	if s.app != nil {
		_, err = s.app.token(ctx)
		return err
	}
	_, _, err = s.api().Users.Get(ctx, "")
	return s.Explain(err, "sign in to "+s.site.web.String(), "access to the server")
}

// Diagnose implements [dispatch.Examiner].
func (c *Client) Diagnose(ctx context.Context, target dispatch.Target) []dispatch.Step {
	var exam dispatch.Diagnosis
	w, err := c.workflow(ctx, target.Tenant, target.Runner.Definition)
	if exam.Step(ctx, "connection", err) &&
		exam.Step(ctx, "repository", w.checkRepository(ctx)) &&
		exam.Step(ctx, "workflow", w.checkEnabled(ctx)) {
		exam.Step(ctx, "workflow file", w.checkFile(ctx, c.config))
		exam.Step(ctx, "permission to start runs", w.checkPermission(ctx))
		exam.Step(ctx, "token issuer", c.issuers.Reach(ctx, w.Issuer))
	}
	return exam
}

func (w workflow) checkRepository(ctx context.Context) error {
	repo, err := w.describe(ctx)
	switch {
	case err != nil:
		return err
	case formatID(repo.GetID()) != w.RepositoryID || formatID(repo.GetOwner().GetID()) != w.OwnerID:
		return hostapi.Misconfigured("%s is no longer the repository that was registered: its id or its owner's has "+
			"changed. If you trust it, save the runner again.", w.repository)
	case repo.GetArchived():
		return hostapi.Misconfigured("%s is archived, so it runs nothing. Unarchive it.", w.repository)
	}
	return nil
}

func (w workflow) checkEnabled(ctx context.Context) error {
	found, err := w.read(ctx)
	if err == nil && found.GetState() != "active" {
		return hostapi.Misconfigured("The state of %s is %s. Enable it on the repository's Actions tab.", w, found.GetState())
	}
	return err
}

// checkPermission relies on GitHub checking the permission before it looks for the ref.
func (w workflow) checkPermission(ctx context.Context) error {
	_, err := w.dispatch(ctx, dispatchRequest{Ref: impossibleRef})
	if hostapi.Status(err) == http.StatusUnprocessableEntity {
		return nil
	}
	return w.Explain(err, "start "+w.String(), needsActions)
}

func (w workflow) checkFile(ctx context.Context, config Config) error {
	options := &gh.RepositoryContentGetOptions{Ref: "refs/heads/" + w.Branch}
	file, _, _, err := w.api().Repositories.GetContents(ctx, w.owner, w.name, workflowsDir+w.File, options)
	if err != nil {
		return w.Explain(err, "read "+w.String()+" on the branch "+w.Branch, needsContents)
	}
	var parsed workflowFile
	text, err := textOf(file)
	if err == nil {
		err = yaml.Unmarshal(text, &parsed)
	}
	if err != nil {
		return hostapi.Misconfigured("%s cannot be read as a workflow (%.300v). Correct it.", w.File, err)
	}
	return cmp.Or(parsed.check(), config.CheckPipeline(string(text)))
}

func textOf(file *gh.RepositoryContent) ([]byte, error) {
	content, err := cmp.Or(file, &gh.RepositoryContent{}).GetContent()
	if err != nil {
		return nil, err
	}
	return textfile.Decode([]byte(content))
}

// workflowFile is what Plangate relies on in a workflow. Triggers and permissions can be a word, a list or a map.
type workflowFile struct {
	RunName     string `yaml:"run-name"`
	On          any    `yaml:"on"`
	Permissions any    `yaml:"permissions"`
	Jobs        map[string]struct {
		Permissions any `yaml:"permissions"`
	} `yaml:"jobs"`
}

var runNamePattern = regexp.MustCompile(`^` + titlePrefix + `\$\{\{\s*(github\.event\.)?inputs\.handle\s*\}\}$`)

func (f workflowFile) check() error {
	inputs := mapAt(f.On, dispatchName, "inputs")
	for _, name := range []string{"handle", "nonce"} {
		if _, ok := inputs[name]; !ok {
			return hostapi.Misconfigured("The workflow has no input %q. Declare it under on.workflow_dispatch.inputs.", name)
		}
		delete(inputs, name)
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if input := mapAt(inputs[name]); input["required"] == true && input["default"] == nil {
			return hostapi.Misconfigured("Plangate does not send the required input %q. Give it a default.", name)
		}
	}
	if !runNamePattern.MatchString(f.RunName) {
		return hostapi.Misconfigured(
			"Plangate finds a run by its title. Set `run-name: %s${{ inputs.handle }}`.", titlePrefix)
	}
	for _, job := range f.Jobs {
		permissions := job.Permissions
		if permissions == nil {
			permissions = f.Permissions
		}
		if permissions == "write-all" || mapAt(permissions)["id-token"] == "write" {
			return nil
		}
	}
	return hostapi.Misconfigured("No job can get a token that proves its run. Add `id-token: write` to its permissions.")
}

// mapAt returns the map at a path of keys, or nil.
func mapAt(value any, path ...string) map[string]any {
	found, _ := value.(map[string]any)
	if len(path) == 0 {
		return found
	}
	return mapAt(found[path[0]], path[1:]...)
}
