package secrets

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// quotingRoot makes the local provider quote secrets, and values derived from them, in its errors. Plangate was not
// given any of them as a secret.
const quotingRoot = `
variable "file" {}
variable "token" { sensitive = true }
variable "passed" { default = { word = "of-the-module", other = "/missing/" } }
locals { passed = trimspace(var.passed.word) }
data "local_sensitive_file" "vault" { filename = var.file }
data "local_file" "a" { filename = "/missing/a/${data.local_sensitive_file.vault.content}" }
data "local_file" "b" { filename = "/missing/b/${var.token}" }
variable "pair" {
  default   = "{\"user\": \"a\", \"password\": \"of-the-field\"}"
  sensitive = true
}
data "local_file" "d" { filename = "/missing/d/${jsondecode(var.pair).password}" }
data "local_file" "e" { filename = "/missing/e/${base64encode("app:${var.token}")}" }
module "child" {
  source   = "./child"
  password = local.passed
}
`

const quotingChild = `
variable "password" { sensitive = true }
data "local_file" "c" { filename = "/missing/c/${var.password}" }
`

func TestAFailedPlanQuotesNothingThatIsMarked(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s scene) {
		file := filepath.Join(t.TempDir(), "vault")
		require.NoError(t, os.WriteFile(file, []byte("of-the-data-source"), 0o600))
		repo := testenv.NewRepo(t)
		repo.Commit(files{"main.tf": quotingRoot, "child/main.tf": quotingChild, "a.auto.tfvars": `token = "of-the-root"`})
		definition := with(devtest.Definition("dev"), "variables", object{"file": file})
		s.admin.Deploy("app", with(definition, "source", object{"repository": object{"url": repo.Dir}, "branch": "main"}))

		failed := s.admin.Await(s.admin.Start("app", aPlan), operation.Failed)
		for _, place := range []string{"a", "b", "c", "d"} {
			assert.Contains(t, failed.Message, "/missing/"+place+"/[redacted]")
		}
		assert.Contains(t, failed.Message, "/missing/e/YXBwOm[redacted]")
		assert.NotContains(t, s.allResponses()+s.log(failed), "of-the-")
		assert.NotContains(t, s.get("/deployments/app/evidence"), "/missing/")
	})
}

// inbox is a chat service that accepts every message.
type inbox struct {
	mu   sync.Mutex
	text strings.Builder
}

func (i *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	_, err := io.Copy(&i.text, r.Body)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

func (i *inbox) received() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.text.String()
}

func TestWhatARunnerSaysIsOnItsOperationAndInNoEvidenceOrNotification(t *testing.T) {
	const said = "the provider quotes something"
	var chat inbox
	s := newScene(t, devtest.Options{
		Transport: &chat, Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "chat.test"},
	})
	s.admin.Must("POST /channels",
		object{"name": "ops", "kind": "slack", "url": "https://chat.test/x", "events": []string{"failed"}})
	repo := s.admin.Publish("note", files{"main.tf": `resource "terraform_data" "this" {}`})
	s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("first", "note", nil))
	failure := protocol.Result{Outcome: protocol.Failed, Error: said}

	apply := s.admin.Start("app", devtest.ApplyOf(s.PlayPlan("app", devtest.Creating("a"))))
	runner := s.NextRunner().Claimed()
	require.True(t, runner.Submit(devtest.Creating("a")))
	runner.Finish(protocol.Result{Outcome: protocol.Failed, Error: said, Changes: []protocol.ChangeResult{
		{Address: "terraform_data.this", Action: "create", Progress: protocol.Errored, Error: said},
	}})
	apply = s.admin.Reread(apply)
	assert.Equal(t, said, apply.Message)
	assert.Equal(t, said, apply.Changes[0].Error)

	s.admin.Release("note", "2.0.0", repo.Commit(files{"more.tf": `resource "terraform_data" "more" {}`}))
	s.admin.Must("POST /upgrades", object{"name": "next", "modules": object{"note": "2.0.0"}})
	s.Pass(time.Minute)
	require.False(t, s.NextRunner().Claimed().Submit(devtest.Creating("b")))
	s.Pass(time.Minute)
	group := devtest.Answer[upgrade.Upgrade](s.admin, "GET /upgrades/next", nil).Groups[0]
	s.admin.Must("POST /upgrades/next/rollout", object{"groups": []string{group.ID}})
	s.Pass(time.Minute)
	s.NextRunner().Claimed().Finish(failure)
	s.Pass(time.Minute)
	assert.Contains(t, s.get("/upgrades/next/members"), said)

	s.admin.Must("POST /modules/note/versions", object{"version": "3.0.0", "ref": repo.Commit(files{
		"remote.tf": `module "remote" { source = "example/thing/null" }`,
	})})
	s.NextRunner().Claimed().Finish(failure)
	assert.Contains(t, s.get("/modules/note/versions/3.0.0"), said)

	s.Pass(time.Minute)
	kept := s.get("/evidence", "/evidence?deployment=app", "/evidence?upgrade=next", devtest.At(apply, "bundle"))
	for _, action := range []string{"operation.failed", "upgrade.halted", "module.resolution_failed"} {
		assert.Contains(t, kept, action)
	}
	assert.NotContains(t, kept, said)
	assert.Contains(t, chat.received(), "app #2 is failed")
	assert.NotContains(t, chat.received(), said)
}
