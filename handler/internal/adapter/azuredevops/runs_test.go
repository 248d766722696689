package azuredevops_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	adotest "github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

func TestARunIsStartedFoundAndCanceled(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		w := newRunner(t, adotest.Options{BuildsHideParameters: hidden})
		w.git.Git("branch", "release/1.x")
		w.target.Runner.Pipeline.Branch = "release/1.x"
		run, err := w.tryDispatch("op.1")
		require.NoError(t, err)
		started := w.host.Runs()[0]
		page := w.host.OrganizationURL + "/" + adotest.ProjectID + "/_build/results?buildId=" + started.ID
		assert.Equal(t, dispatch.Run{ID: started.ID, URL: page}, run)
		assert.Equal(t, map[string]string{"handle": "op.1", "nonce": "once"}, started.Inputs)
		assert.Equal(t, "refs/heads/release/1.x", started.Ref)

		require.NoError(t, w.client.Cancel(t.Context(), w.target, run.ID))
		assert.NotEqual(t, started.Status, w.host.Runs()[0].Status)
		found, err := w.find("")
		require.NoError(t, err)
		assert.Equal(t, run, found, "a run that is being canceled has not ended")

		w.host.End(run.ID, "canceled")
		require.NoError(t, w.client.Cancel(t.Context(), w.target, run.ID))
		found, err = w.find(run.ID)
		require.NoError(t, err)
		assert.Equal(t, "canceled", found.Ended)
	}
}

func TestADispatchWhoseAnswerIsLostIsNotSentAgainAndIsFoundOnALaterPage(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	w.host.Inject(hostapitest.Fault{On: "/runs", Taken: true, Answer: hostapitest.Answer{
		Status: http.StatusBadGateway, Body: []byte("<html>"),
	}})
	_, err := w.tryDispatch("op.1")
	assertProblem(t, err, problem.Upstream, "git_host_failed", "(HTTP 502)")
	require.Len(t, w.host.Runs(), 1)
	for range 100 {
		w.pipeline.Queue(adotest.Run{Inputs: map[string]string{"handle": "op.10"}, RequestedBy: adotest.AccountID})
	}

	found, err := w.find("")
	require.NoError(t, err)
	assert.Equal(t, w.host.Runs()[0].ID, found.ID)
	assert.Len(t, w.host.TakeRequests("/builds"), 2)
}

func TestOnlyARunThatPlangateQueuedForTheHandleIsFound(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	inputs := map[string]string{"handle": "op.1", "nonce": "once"}
	otherPipeline := w.repo.AddPipeline(pipelineFile).Queue(adotest.Run{Inputs: inputs, RequestedBy: adotest.AccountID})
	otherBranch := w.pipeline.Queue(adotest.Run{Inputs: inputs, RequestedBy: adotest.AccountID, Ref: "refs/heads/side"})
	byHand := w.pipeline.Queue(adotest.Run{Inputs: inputs})
	for _, id := range []string{"", otherPipeline.ID, otherBranch.ID, byHand.ID, w.dispatch("op.10").ID, "999", "../1"} {
		_, err := w.find(id)
		assert.ErrorIs(t, err, dispatch.ErrNoRun, id)
	}
	assert.ErrorIs(t, w.client.Cancel(t.Context(), w.target, otherPipeline.ID), dispatch.ErrNoRun)
}

func TestARunnerGetsItsIDsFromAzureDevOpsOrIsRefusedWithTheReason(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	upperCased := adotest.Identity()
	upperCased.ObjectID = strings.ToUpper(upperCased.ObjectID)
	d := definition(dispatch.Pipeline{
		Project: adotest.Project, ID: w.pipeline.ID, ProjectID: "forged", Identity: upperCased,
	})
	require.NoError(t, w.client.Prepare(t.Context(), tenant, &d))
	assert.Equal(t, &dispatch.Pipeline{
		Project: adotest.Project, ID: w.pipeline.ID, Branch: "main", Identity: adotest.Identity(),
		OrganizationID: w.host.OrganizationID, ProjectID: adotest.ProjectID, RepositoryID: w.repo.ID,
		Issuer: "https://vstoken.dev.azure.com/" + w.host.OrganizationID,
	}, d.Pipeline)

	for want, pipeline := range map[string]dispatch.Pipeline{
		"pipeline.project":            {Project: "..", ID: 1},
		"pipeline.id":                 {Project: adotest.Project},
		"pipeline.issuer":             {Project: adotest.Project, ID: 1, Issuer: "http://issuer.example.test"},
		"pipeline.identity.tenant_id": {Project: adotest.Project, ID: 1, Identity: &dispatch.EntraIdentity{}},
		"project does not exist":      {Project: "Gone", ID: 1},
		"read pipeline 99":            {Project: adotest.Project, ID: 99},
	} {
		err := w.client.Prepare(t.Context(), tenant, new(definition(pipeline)))
		assert.True(t, problem.Is(err, problem.Invalid), err)
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryFormOfRejectionSaysThatTheCredentialWasRejected(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	assertRejected := func(by string) {
		_, err := w.tryDispatch("op.1")
		assertProblem(t, err, problem.Invalid, "credential_rejected", "the credential was rejected by "+by)
		assert.NotContains(t, err.Error(), "<")
	}
	w.host.Inject(hostapitest.Fault{Answer: adotest.SignInPage()})
	assertRejected("Azure DevOps (HTTP 203)")

	w.host.Inject(hostapitest.Fault{Answer: hostapitest.Answer{
		Status: http.StatusFound, Header: http.Header{"Location": {"https://signin.example.test/"}},
	}})
	assertRejected("Azure DevOps (HTTP 302)")
	assert.Empty(t, w.host.TakeRequests("signin"))

	token, entra := w.host.TokenMaterial(), w.host.EntraMaterial()
	token.Secrets["token"], entra.Secrets["client_secret"] = secret.New("expired"), secret.New("expired")
	w.Connect("ci", connection.AzureDevOps, token)
	assertRejected("Azure DevOps (HTTP 401)")
	w.Connect("ci", connection.AzureDevOps, entra)
	assertRejected("Entra (AADSTS7000215)")
}

func TestAnEntraTokenIsKeptUntilItNearlyExpiresAndAnOutageIsTemporary(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	w.Connect("ci", connection.AzureDevOps, w.host.EntraMaterial())
	w.host.Inject(hostapitest.Fault{On: "/token", Answer: hostapitest.Answer{Status: http.StatusServiceUnavailable}})
	_, err := w.tryDispatch("op.1")
	assertProblem(t, err, problem.Upstream, "git_host_failed", "Entra")
	w.host.TakeRequests("")

	for _, step := range []struct{ minutes, fetched int }{{0, 1}, {50, 0}, {6, 1}} {
		w.Clock.Advance(time.Duration(step.minutes) * time.Minute)
		w.dispatch("op.1")
		assert.Len(t, w.host.TakeRequests("/oauth2/v2.0/token"), step.fetched, step)
	}
}

func TestRetryAfterOnASuccessPausesAndRepeatsNothing(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	w.host.Inject(hostapitest.Fault{Answer: hostapitest.Answer{Header: http.Header{"Retry-After": {"30"}}}})
	w.dispatch("op.1")
	_, err := w.find("")
	assertProblem(t, err, problem.Busy, "host_rate_limited", "30s")
	assert.Len(t, w.host.TakeRequests(""), 1)
}

func TestAServerThatIsNotAzureDevOpsBreaksNothingForLater(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	for _, body := range []string{"<html>", "{}", `{"value":[{}]}`} {
		w.host.Inject(hostapitest.Fault{On: "OPTIONS", Answer: hostapitest.OK([]byte(body))})
		_, err := w.client.Tags(t.Context(), tenant, w.source())
		assertProblem(t, err, problem.Upstream, "git_host_failed", "check the url")
	}
	_, err := w.client.Tags(t.Context(), tenant, w.source())
	assert.NoError(t, err)
}

func TestTheStepThatIsWrongIsNamed(t *testing.T) {
	signInPage := hostapitest.Fault{Answer: adotest.SignInPage()}
	rewrite := func(old, text string) func(*world) {
		return func(w *world) {
			w.git.Commit(map[string]string{pipelineFile: strings.Replace(pipelineText, old, text, 1)})
		}
	}
	for want, breakSetUp := range map[string]func(*world){
		"^$":                                func(*world) {},
		`^connection: .*"gone"`:             func(w *world) { w.target.Runner.Connection = "gone" },
		"^organization: .*was rejected":     func(w *world) { w.host.Inject(signInPage) },
		"^organization: .*id has changed":   func(w *world) { w.target.Runner.Pipeline.OrganizationID = "old" },
		"^pipeline: .*disabled":             func(w *world) { w.pipeline.Disable() },
		"^pipeline: The repository":         func(w *world) { w.target.Runner.Pipeline.RepositoryID = "old" },
		"^dry run: .*on the branch gone":    func(w *world) { w.target.Runner.Pipeline.Branch = "gone" },
		"^dry run: .*Unexpected parameter":  rewrite("name: nonce", "default: x, name: once"),
		"^dry run: PLANGATE_URL":            rewrite("plangate.", "old."),
		"^token issuer: .*Entra tenant: .*": func(w *world) { w.host.Issuers.SetDown(true) },
	} {
		w := newRunner(t, adotest.Options{})
		breakSetUp(w)
		var failures string
		for _, step := range w.client.Diagnose(t.Context(), w.target) {
			if !step.OK {
				failures += step.Name + ": " + step.Message
			}
		}
		assert.Regexp(t, want, failures)
		assert.Empty(t, w.host.Runs())
	}
}
