package azuredevops_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/azuredevops"
	adotest "github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	tenant       = hostapitest.Tenant
	pipelineFile = "azure-pipelines.yml"
	pipelineText = `parameters:
  - {name: handle, type: string}
  - {name: nonce, type: string}
variables:
  PLANGATE_URL: ` + hostapitest.ServiceURL + "\n"
)

var assertProblem = hostapitest.AssertProblem

// world is an organization with one empty repository, and a client with the connection "ci" to it.
type world struct {
	*hostapitest.Fixture
	t        *testing.T
	host     *adotest.Server
	git      *testenv.Repo
	repo     *adotest.Repository
	pipeline *adotest.Pipeline
	client   *azuredevops.Client
	target   dispatch.Target
}

func newWorld(t *testing.T, options adotest.Options) *world {
	w := &world{Fixture: hostapitest.NewFixture(), t: t, git: testenv.NewRepo(t)}
	options.Now = w.Clock.Now
	w.host = adotest.New(t, options)
	w.repo = w.host.AddRepository("Cloud Runner", w.git)
	w.Connect("ci", connection.AzureDevOps, w.host.TokenMaterial())
	w.client = azuredevops.New(w.Config(w.host.Transport()))
	return w
}

// newRunner is a world with a pipeline that is registered as a runner.
func newRunner(t *testing.T, options adotest.Options) *world {
	w := newWorld(t, options)
	w.git.Commit(map[string]string{pipelineFile: pipelineText})
	w.pipeline = w.repo.AddPipeline(pipelineFile)
	w.target.Tenant = tenant
	w.target.Runner.Definition = definition(
		dispatch.Pipeline{Project: adotest.Project, ID: w.pipeline.ID, Identity: adotest.Identity()})
	require.NoError(t, w.client.Prepare(t.Context(), tenant, &w.target.Runner.Definition))
	w.host.TakeRequests("")
	return w
}

func definition(pipeline dispatch.Pipeline) dispatch.Definition {
	return dispatch.Definition{Kind: dispatch.AzureDevOps, Connection: "ci", Pipeline: &pipeline}
}

func (w *world) source() source.Repository {
	return source.Repository{URL: w.repo.CloneURL, Connection: "ci"}
}

func (w *world) tryDispatch(handle string) (dispatch.Run, error) {
	ticket := protocol.Ticket{URL: hostapitest.ServiceURL, Handle: handle, Nonce: "once"}
	return w.client.Dispatch(w.t.Context(), w.target, ticket)
}

func (w *world) dispatch(handle string) adotest.Run {
	_, err := w.tryDispatch(handle)
	require.NoError(w.t, err)
	runs := w.host.Runs()
	return runs[len(runs)-1]
}

// find looks for a run of the operation op.1.
func (w *world) find(id string) (dispatch.Run, error) {
	return w.client.Find(w.t.Context(), w.target, "op.1", id)
}
