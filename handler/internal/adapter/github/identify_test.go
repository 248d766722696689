package github_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/runner/callback"
)

func (w *world) identify(token, claimedID string) (dispatch.Run, error) {
	return w.client.Identify(w.t.Context(), w.target, secret.New(token), claimedID)
}

func TestTheTokenThatAJobFetchesProvesItsRunWithoutTheAPI(t *testing.T) {
	w := newRunner(t, githubtest.Options{})
	started := make(chan githubtest.Run, 1)
	w.host.OnDispatch = func(run githubtest.Run) { started <- run }
	w.dispatch("op.1")
	env := map[string]string{}
	for _, pair := range (<-started).Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	tokens, err := callback.NewGitHubTokens(
		env["ACTIONS_ID_TOKEN_REQUEST_URL"], env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"], serviceURL)
	require.NoError(t, err)
	token, err := tokens.Token(t.Context())
	require.NoError(t, err)

	w.host.TakeRequests("")
	run, err := w.identify(token, env["GITHUB_RUN_ID"])
	require.NoError(t, err)
	assert.Equal(t, env["GITHUB_RUN_ID"], run.ID)
	assert.Empty(t, w.host.TakeRequests("api.github.com"))
}

func TestARefusedTokenIsToldWhichCheckItFailed(t *testing.T) {
	w := newRunner(t, githubtest.Options{})
	run := w.dispatch("op.1")
	for _, c := range []struct {
		code, says string
		claims     authtest.Claims
	}{
		{"wrong_repository", "A fork", run.AsFork()},
		{"wrong_repository", `repository id is "1"`, authtest.Claims{"repository_id": "1"}},
		{"wrong_repository", `owner's id is "1"`, authtest.Claims{"repository_owner_id": "1"}},
		{"wrong_branch", "refs/heads/main2", run.OnRef("refs/heads/main2")},
		{"wrong_branch", "refs/tags/main", run.OnRef("refs/tags/main")},
		{"wrong_workflow", "other.yml", run.OfWorkflow("other.yml")},
		{"wrong_workflow", "other.yml", authtest.Claims{"workflow_ref": run.OfWorkflow("other.yml")["workflow_ref"]}},
		{"wrong_workflow", "reusable", authtest.Claims{"job_workflow_ref": "a/b/.github/workflows/c.yml@refs/heads/main"}},
		{"wrong_event", "pull_request_target", authtest.Claims{"event_name": "pull_request_target"}},
		{"wrong_attempt", "re-run", run.AsRerun()},
		{"wrong_attempt", `attempt is ""`, authtest.Claims{"run_attempt": nil}},
		{"wrong_run", "Plangate-Run", authtest.Claims{"run_id": "1"}},
		{"wrong_run", "names no run", authtest.Claims{"run_id": nil}},
		{"wrong_audience", "https://github.com/octo", authtest.Claims{"aud": "https://github.com/octo"}},
		{"wrong_issuer", "other.example.test", authtest.Claims{"iss": "https://other.example.test"}},
		{"token_expired", "expired", authtest.Claims{"exp": w.Clock.Now().Unix() - 120}},
	} {
		_, err := w.identify(w.host.Token(run, serviceURL, c.claims), run.ID)
		assertProblem(t, err, problem.Unauthenticated, c.code, c.says)
	}

	impostor := githubtest.New(t, githubtest.Options{Host: "other.example.test"})
	asGitHub := authtest.Claims{"iss": "https://token.actions.githubusercontent.com"}
	_, err := w.identify(impostor.Token(run, serviceURL, asGitHub), run.ID)
	assertProblem(t, err, problem.Unauthenticated, "bad_signature", "not signed")
}

func TestRenamingTheRepositoryDoesNotCutARunOff(t *testing.T) {
	w := newRunner(t, githubtest.Options{})
	run := w.dispatch("op.1")
	run.Repository = &githubtest.Repository{FullName: "octo/renamed", ID: w.repo.ID}
	_, err := w.identify(w.host.Token(run, serviceURL), run.ID)
	assert.NoError(t, err)
}
