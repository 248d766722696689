package github_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/github"
	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	tenant       = hostapitest.Tenant
	serviceURL   = hostapitest.ServiceURL
	workflowPath = ".github/workflows/plangate.yml"
	workflowText = `run-name: Plangate ${{ inputs.handle }}
on:
  workflow_dispatch:
    inputs:
      handle: {required: true}
      nonce: {required: true}
permissions:
  id-token: write
jobs:
  run:
    env:
      PLANGATE_URL: ` + serviceURL + "\n"
)

var assertProblem = hostapitest.AssertProblem

// world is a GitHub with one empty repository, and a client with the connection "ci" to it.
type world struct {
	*hostapitest.Fixture
	t      *testing.T
	host   *githubtest.Server
	git    *testenv.Repo
	repo   *githubtest.Repository
	client *github.Client
	target dispatch.Target
}

func newWorld(t *testing.T, options githubtest.Options) *world {
	w := &world{Fixture: hostapitest.NewFixture(), t: t, git: testenv.NewRepo(t)}
	options.Now = w.Clock.Now
	w.host = githubtest.New(t, options)
	w.repo = w.host.AddRepository("octo/Runner", w.git)
	w.Connect("ci", connection.GitHub, w.host.TokenMaterial())
	w.client = github.New(w.Config(w.host.Transport()))
	return w
}

// newRunner is a world whose repository is registered as a runner.
func newRunner(t *testing.T, options githubtest.Options) *world {
	w := newWorld(t, options)
	w.git.Commit(map[string]string{workflowPath: workflowText})
	w.target.Tenant, w.target.Runner.Definition = tenant, definition(dispatch.Workflow{Repository: "octo/runner"})
	require.NoError(t, w.client.Prepare(t.Context(), tenant, &w.target.Runner.Definition))
	w.host.TakeRequests("")
	return w
}

func definition(workflow dispatch.Workflow) dispatch.Definition {
	return dispatch.Definition{Kind: dispatch.GitHub, Connection: "ci", Workflow: &workflow}
}

func (w *world) source() source.Repository {
	return source.Repository{URL: w.repo.CloneURL, Connection: "ci"}
}

func (w *world) tryDispatch(handle string) (dispatch.Run, error) {
	return w.client.Dispatch(w.t.Context(), w.target, protocol.Ticket{URL: serviceURL, Handle: handle, Nonce: "once"})
}

func (w *world) dispatch(handle string) githubtest.Run {
	_, err := w.tryDispatch(handle)
	require.NoError(w.t, err)
	runs := w.host.Runs()
	return runs[len(runs)-1]
}

func (w *world) find(handle, id string) (dispatch.Run, error) {
	return w.client.Find(w.t.Context(), w.target, handle, id)
}
