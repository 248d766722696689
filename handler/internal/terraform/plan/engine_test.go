package plan_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// workspace is a root module on which a real engine runs.
type workspace struct {
	t      *testing.T
	engine testenv.Engine
	dir    string
}

func onEachEngine(t *testing.T, test func(t *testing.T, w workspace)) {
	t.Helper()
	for _, engine := range testenv.Engines(t) {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, workspace{t: t, engine: engine, dir: t.TempDir()})
		})
	}
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) write(name, content string) {
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w workspace) file(name string) []byte {
	data, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return data
}

func (w workspace) load(fixture string) {
	require.NoError(w.t, os.RemoveAll(w.path("main.tf")))
	require.NoError(w.t, os.CopyFS(w.dir, os.DirFS(filepath.Join("testdata", fixture))))
	w.run(0, "init")
}

func (w workspace) run(wantExit int, args ...string) []byte {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(w.t.Context(), w.engine.Path, args...)
	cmd.Dir, cmd.Stderr = w.dir, &stderr
	cmd.Env = append(testenv.EngineEnv(w.t), "PATH="+os.Getenv("PATH"), "HOME="+w.dir)
	out, err := cmd.Output()
	require.Equal(w.t, wantExit, cmd.ProcessState.ExitCode(), "%v: %v\n%s", args, err, &stderr)
	return out
}

func (w workspace) plan(args ...string) *plan.Plan {
	w.t.Helper()
	return w.planRedacted(keyed, args...)
}

func (w workspace) planRedacted(how plan.Redaction, args ...string) *plan.Plan {
	w.t.Helper()
	w.run(0, append([]string{"plan", "-out=tfplan"}, args...)...)
	return redacted(w.t, w.run(0, "show", "-json", "tfplan"), how)
}

func TestEveryKindOfChangeFromARealEngine(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w workspace) {
		w.write(".terraform.lock.hcl", w.engine.LockFile(t, "local", "random"))
		w.load("first")
		w.run(0, "apply", "-auto-approve")
		w.run(1, "apply", "-auto-approve", "-replace=terraform_data.stuck", "-var=fail=1")
		generated := bytes.TrimSpace(w.run(0, "output", "-raw", "generated"))
		require.NoError(t, os.Remove(w.path("lost.txt")))
		w.write("now.txt", "morning")
		w.load("second")

		p := w.plan()
		assert.Equal(t, plan.Summary{Create: 2, Update: 1, Replace: 2, Delete: 1, Import: 1, Move: 1, Forget: 1},
			p.Summary())
		changes := p.Changes()
		require.Equal(t, []string{
			"creates local_file.lost",
			`creates module.app["eu.west"].module.inner.terraform_data.deep`,
			"replaces random_password.regrown, because `length` changes",
			"imports terraform_data.adopted from found",
			"moves terraform_data.old_name to terraform_data.new_name",
			"stops managing terraform_data.released, without deleting it",
			"updates terraform_data.rotated: `input` and `output` change",
			"replaces terraform_data.stuck, because it is tainted; the new one is created first",
			"deletes the deposed object " + changes[len(changes)-1].Deposed + " of terraform_data.stuck",
		}, sentences(changes))
		assert.Equal(t, []string{"local_file.lost was deleted outside Terraform"}, sentences(p.Drift()))
		require.Len(t, generated, 16)
		assert.NotContains(t, text(t, p), string(generated))
		assert.NotContains(t, text(t, p), plantest.Canary)
		requireStable(t, p, keyed)

		assert.Empty(t, compare(t, p, noContext, w.plan(), noContext), "two plans of the same thing")
		assert.Contains(t, messages(compare(t, p, noContext, w.plan("-var=password=CANARY-third"), noContext)),
			"terraform_data.rotated: the plan for `input` differs in a secret, or in a part that is not shown")
		w.write("now.txt", "evening")
		assert.Equal(t, []string{"the data source data.local_file.now now gives a different result"},
			messages(compare(t, p, noContext, w.plan(), noContext)))
	})
}

func TestWhatAnEngineWritesBesidesThePlanIsRecognised(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w workspace) {
		w.write("main.tf", `
			variable "n" { default = 9007199254740993 }
			output "n" {
			  value = var.n
			  precondition {
			    condition     = var.n != "bad"
			    error_message = "Bad."
			  }
			}`)
		outputOnly := w.plan()
		assert.True(t, outputOnly.HasChanges())
		assert.Zero(t, outputOnly.Summary())
		assert.JSONEq(t, `[{"name":"n","action":"create","after":9007199254740993}]`, marshal(t, outputOnly.Outputs()))

		refused := func(code string, data []byte) {
			t.Helper()
			_, err := plan.Read(bytes.NewReader(data))
			assert.Equal(t, code, problem.Code(err))
			assert.ErrorContains(t, err, "show -json tfplan")
		}
		refused("binary_plan", w.file("tfplan"))
		refused("human_readable_plan", w.run(0, "show", "tfplan"))
		refused("plan_stream", w.run(0, "plan", "-json"))
		w.run(0, "apply", "tfplan")
		refused("state_file", w.file("terraform.tfstate"))
		refused("state_file", w.run(0, "show", "-json"))
		w.run(1, "plan", "-out=tfplan", "-var=n=bad")
		refused("plan_errored", w.run(0, "show", "-json", "tfplan"))
	})
}

func TestAnInvokedActionIsAChangeWithoutAResource(t *testing.T) {
	engines := testenv.Engines(t)
	terraform := engines[slices.IndexFunc(engines, func(e testenv.Engine) bool { return e.Name == "terraform" })]
	w := workspace{t: t, engine: terraform, dir: t.TempDir()}
	w.write(".terraform.lock.hcl", terraform.LockFile(t, "local"))
	w.write("main.tf", `
		action "local_command" "greet" {
		  config {
		    command = "cat"
		    stdin   = sensitive("CANARY-input")
		  }
		}
		resource "terraform_data" "it" {
		  lifecycle {
		    action_trigger {
		      events  = [after_create]
		      actions = [action.local_command.greet]
		    }
		  }
		}`)
	w.run(0, "init")
	asked, triggered := w.plan("-invoke=action.local_command.greet"), w.plan()
	assert.True(t, asked.HasChanges())
	require.Equal(t, plan.Summary{Invoke: 1}, asked.Summary())
	assert.Equal(t, "runs action.local_command.greet", asked.Invocations()[0].Sentence)
	assert.NotContains(t, text(t, asked), plantest.Canary)
	require.Equal(t, plan.Summary{Create: 1, Invoke: 1}, triggered.Summary())
	assert.Equal(t, "runs action.local_command.greet, triggered by terraform_data.it (AfterCreate)",
		triggered.Invocations()[0].Sentence)
}
