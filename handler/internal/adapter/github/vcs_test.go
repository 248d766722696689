package github_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/github"
	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

const key = "webhook-key"

var sender = vcs.Account{ID: "77", Login: "pusher"}

func receive(d hostapitest.Delivery) (vcs.Event, error) {
	return github.New(github.Config{}).Receive(d.Header, d.Body, secret.New(key))
}

func mustReceive(t *testing.T, d hostapitest.Delivery) vcs.Event {
	event, err := receive(d)
	require.NoError(t, err)
	return event
}

func TestAPushNamesItsRefItsCommitAndItsPusher(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	commit := w.git.Commit(nil)
	w.git.Git("branch", "release/1.x")
	w.git.Git("tag", "--annotate", "--message=Release", "v1.0.0")
	for _, ref := range []string{"refs/heads/release/1.x", "refs/tags/v1.0.0"} {
		push := w.repo.Push(key, sender, ref)
		form := githubtest.Sign(key, "push", []byte("payload="+url.QueryEscape(string(push.Body))))
		for _, d := range []hostapitest.Delivery{push, form} {
			event := mustReceive(t, d)
			assert.Equal(t, vcs.Event{
				Delivery: event.Delivery, Repository: "https://github.com/octo/Runner.git", Sender: sender,
				Pushes: []vcs.Push{{Ref: ref, Commit: commit}},
			}, event)
		}
	}
	assert.Empty(t, mustReceive(t, w.repo.Push(key, sender, "refs/heads/deleted")).Pushes)
}

func TestAReplayIsTheSameDeliveryWhateverItsHeaderSays(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	w.git.Commit(nil)
	push := w.repo.Push(key, sender, "refs/heads/main")
	first := mustReceive(t, push).Delivery
	assert.Equal(t, first, mustReceive(t, githubtest.Sign(key, "push", push.Body)).Delivery)
	assert.NotEqual(t, first, mustReceive(t, w.repo.Push(key, sender, "refs/heads/main")).Delivery)
}

func TestAPullRequestIsAForkUnlessItsBranchIsInTheRepository(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	pull := vcs.PullRequest{
		Number: 7, Base: "release/1.x", Branch: "fix/dns", Commit: strings.Repeat("a", 40),
		Opener: vcs.Account{ID: "99", Login: "opener"},
	}
	for action, fork := range map[string]bool{"opened": false, "reopened": true, "synchronize": false} {
		pull.Fork = fork
		assert.Equal(t, &pull, mustReceive(t, w.repo.PullRequest(key, sender, action, pull)).PullRequest)
	}
	assert.Nil(t, mustReceive(t, w.repo.PullRequest(key, sender, "closed", pull)).PullRequest)
	for changed, want := range map[string]*vcs.PullRequest{`"title":{"from":"x"}`: nil, `"base":{"ref":{}}`: &pull} {
		edit := `{"changes":{` + changed + `},` + string(w.repo.PullRequest(key, sender, "edited", pull).Body[1:])
		assert.Equal(t, want, mustReceive(t, githubtest.Sign(key, "pull_request", []byte(edit))).PullRequest, changed)
	}

	pull.Fork = true
	body := strings.Replace(string(w.repo.PullRequest(key, sender, "opened", pull).Body),
		`{"fork":true,"full_name":"outsider/fork","id":666}`, "null", 1)
	require.Contains(t, body, `"repo":null`)
	assert.True(t, mustReceive(t, githubtest.Sign(key, "pull_request", []byte(body))).PullRequest.Fork)
}

func TestADeliveryIsReadOnlyIfItsSignatureHolds(t *testing.T) {
	body := []byte("{")
	unsigned, altered := githubtest.Sign(key, "push", body), githubtest.Sign(key, "push", body)
	unsigned.Header.Del("X-Hub-Signature-256")
	altered.Body = []byte("{}")
	for _, d := range []hostapitest.Delivery{unsigned, altered, githubtest.Sign("another", "push", body)} {
		_, err := receive(d)
		assertProblem(t, err, problem.Unauthenticated, "webhook_refused", "X-Hub-Signature-256")
	}
	keyless := githubtest.Sign("", "ping", body)
	_, err := github.New(github.Config{}).Receive(keyless.Header, body, secret.Value{})
	assert.Equal(t, "webhook_refused", problem.Code(err))

	_, err = receive(githubtest.Sign(key, "push", body))
	assertProblem(t, err, problem.Malformed, "webhook_malformed", "not JSON")
	assert.Empty(t, mustReceive(t, githubtest.Sign(key, "ping", []byte(`{"zen":"x"}`))).Pushes)
}

func FuzzReceive(f *testing.F) {
	commit := `"` + strings.Repeat("a", 40) + `"`
	rest := `"repository":{"id":1,"clone_url":"https://me@github.com/a/b.git"},"sender":{"id":1}}`
	f.Add("push", []byte(`{"ref":"refs/tags/v1","after":`+commit+`,"head_commit":null,`+rest))
	f.Add("push", []byte(`{"ref":"refs/heads/main","after":"--help",`+rest))
	f.Add("pull_request", []byte(`{"action":"opened","pull_request":null,`+rest))
	f.Add("pull_request",
		[]byte(`{"action":"opened","pull_request":{"number":1,"base":{"ref":"main"},`+
			`"head":{"ref":"b","sha":`+commit+`}},`+rest))
	f.Add("push", []byte("payload=%zz"))
	f.Fuzz(func(t *testing.T, kind string, body []byte) {
		event, err := receive(githubtest.Sign(key, kind, body))
		hostapitest.CheckEvent(t, event, err)
		_, err = receive(githubtest.Sign("another", kind, body))
		assert.Equal(t, "webhook_refused", problem.Code(err))
	})
}

func TestAStatusIsCutToGitHubsLimit(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	commit := w.git.Commit(nil)
	status := vcs.Status{
		Context: "plangate/billing", State: vcs.Failure, Description: strings.Repeat("é", 141), URL: serviceURL,
	}
	require.NoError(t, w.client.SetStatus(t.Context(), tenant, w.source(), commit, status))
	assert.Equal(t, []githubtest.Status{{
		Commit: commit, Context: status.Context, State: "failure",
		Description: strings.Repeat("é", 139) + "…", URL: serviceURL,
	}}, w.repo.Statuses(commit))

	err := w.client.SetStatus(t.Context(), tenant, w.source(), "../../issues", status)
	assertProblem(t, err, problem.Invalid, "invalid_input", "commit:")
	w.host.Withhold(githubtest.Statuses)
	err = w.client.SetStatus(t.Context(), tenant, w.source(), commit, status)
	assertProblem(t, err, problem.Invalid, "permission_missing", "Commit statuses")
}

func TestACommentIsEditedInPlaceUnlessItWasDeleted(t *testing.T) {
	w := newWorld(t, githubtest.Options{})
	write := func(id, text string) string {
		id, err := w.client.Comment(t.Context(), tenant, w.source(), 7, id, text)
		require.NoError(t, err)
		assert.Equal(t, []githubtest.Comment{{ID: id, PullRequest: 7, Text: text}}, w.repo.Comments(7))
		return id
	}
	longest := strings.Repeat("x", w.client.CommentLimit())
	first := write("", "planning")
	assert.Equal(t, first, write(first, longest))
	w.repo.DeleteComment(first)
	assert.NotEqual(t, first, write(first, "accepted"))

	_, err := w.client.Comment(t.Context(), tenant, w.source(), 7, "", longest+"x")
	assertProblem(t, err, problem.Invalid, "invalid_input", "65536 bytes")
}
