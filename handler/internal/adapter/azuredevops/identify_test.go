package azuredevops_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	adotest "github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

func (w *world) identify(token, claimedID string) (dispatch.Run, error) {
	return w.client.Identify(w.t.Context(), w.target, secret.New(token), claimedID)
}

func fetchToken(t *testing.T, run adotest.Run) string {
	env := map[string]string{}
	for _, pair := range run.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		env["SYSTEM_OIDCREQUESTURI"]+"?api-version=7.1-preview.1", http.NoBody)
	require.NoError(t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + env["SYSTEM_ACCESSTOKEN"]}, "Content-Type": {"application/json"},
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	var answer struct{ OIDCToken string }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer.OIDCToken
}

func TestAPipelinesTokenOrTheRegisteredIdentitysProvesARunUntilItEnds(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	started := make(chan adotest.Run, 1)
	w.host.OnDispatch = func(run adotest.Run) { started <- run }
	run, err := w.tryDispatch("op.1")
	require.NoError(t, err)
	tokens := []string{fetchToken(t, <-started), w.host.EntraToken(1, nil), w.host.EntraToken(2, nil)}
	require.NoError(t, w.client.Cancel(t.Context(), w.target, run.ID))
	for _, token := range tokens {
		verified, err := w.identify(token, run.ID)
		require.NoError(t, err, "a run that is being canceled can still report")
		assert.Equal(t, run, verified)
	}

	w.host.End(run.ID, "canceled")
	for _, token := range tokens {
		_, err := w.identify(token, run.ID)
		assertProblem(t, err, problem.Unauthenticated, "run_not_running", "completed")
	}
	w.host.Rerun(run.ID)
	for _, token := range tokens {
		_, err := w.identify(token, run.ID)
		assertProblem(t, err, problem.Unauthenticated, "wrong_attempt", "re-run")
	}
}

func TestARefusedTokenIsToldWhichCheckItFailedAndCostsNoCallToTheAPI(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	run := w.dispatch("op.1")
	w.host.TakeRequests("")
	own := func(claims authtest.Claims) string { return w.host.Token(run, claims) }
	entra := func(claims authtest.Claims) string { return w.host.EntraToken(2, claims) }
	for _, c := range [][3]string{
		{"wrong_repository", "A fork", own(adotest.AsFork())},
		{"wrong_branch", "refs/pull/1/merge", own(adotest.OnRef("refs/pull/1/merge"))},
		{"wrong_pipeline", `"99"`, own(adotest.OfPipeline(99))},
		{"wrong_project", "project id", own(authtest.Claims{"prj_id": "other"})},
		{"wrong_project", "organization id", own(authtest.Claims{"org_id": nil})},
		{"wrong_run", "Plangate-Run", own(authtest.Claims{"run_id": "99"})},
		{"wrong_run", "serviceConnectionId", own(adotest.OfServiceConnection("azure"))},
		{"wrong_audience", "api://other", own(authtest.Claims{"aud": "api://other"})},
		{"wrong_issuer", "/other", own(authtest.Claims{"iss": "https://vstoken.dev.azure.com/other"})},
		{"token_expired", "expired", own(authtest.Claims{"exp": w.Clock.Now().Unix() - 120})},
		{"token_malformed", "not a JWT", "word"},
		{"wrong_identity", "object id", entra(authtest.Claims{"oid": "other"})},
		{"wrong_identity", "tenant", entra(authtest.Claims{"tid": "other"})},
		{"wrong_identity", "a person", entra(authtest.Claims{"scp": "access"})},
		{"wrong_audience", "management", entra(authtest.Claims{"aud": "https://management.azure.com/"})},
		{"wrong_issuer", "/other/", entra(authtest.Claims{"iss": "https://login.microsoftonline.com/other/v2.0"})},
	} {
		_, err := w.identify(c[2], run.ID)
		assertProblem(t, err, problem.Unauthenticated, c[0], c[1])
	}
	w.target.Runner.Pipeline.Identity = nil
	_, err := w.identify(entra(nil), run.ID)
	assert.Equal(t, "wrong_issuer", problem.Code(err))
	assert.Empty(t, w.host.TakeRequests("/_apis"))
}

func TestWhatATokenCannotProveIsConfirmedThroughTheAPI(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	for id, code := range map[string]string{
		w.repo.AddPipeline(pipelineFile).Queue(adotest.Run{}).ID: "wrong_pipeline",
		w.pipeline.Queue(adotest.Run{Ref: "refs/heads/side"}).ID: "wrong_branch",
		w.pipeline.Queue(adotest.Run{Reason: "pullRequest"}).ID:  "wrong_event",
		"999": "wrong_run", "": "wrong_run",
	} {
		_, err := w.identify(w.host.EntraToken(1, nil), id)
		assertProblem(t, err, problem.Unauthenticated, code, "")
	}

	run := w.dispatch("op.1")
	w.host.Inject(hostapitest.Fault{On: "/timeline", Answer: hostapitest.OK(hostapitest.Object{})})
	_, err := w.identify(w.host.Token(run), run.ID)
	assertProblem(t, err, problem.Upstream, "git_host_failed", "timeline")

	w.target.Runner.Pipeline.RepositoryID = "old"
	_, err = w.identify(w.host.EntraToken(1, nil), run.ID)
	assert.Equal(t, "wrong_repository", problem.Code(err))
}

func TestAVersion2TokenMayNameItsAudienceByBareID(t *testing.T) {
	w := newRunner(t, adotest.Options{})
	w.target.Runner.Pipeline.Identity.Audience = "api://" + authtest.ClientID
	_, err := w.identify(w.host.EntraToken(2, authtest.Claims{"aud": authtest.ClientID}), w.dispatch("op.1").ID)
	assert.NoError(t, err)
}
