package runner

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// anyDeployment is for behaviour that does not depend on the engine.
func anyDeployment(t *testing.T) *deployment {
	t.Parallel()
	return newDeployment(t, testenv.Engines(t)[0])
}

func (d *deployment) plain() rootmodule.Spec {
	return rootmodule.Spec{Calls: []rootmodule.Call{d.call("a", plainModule, "{}")}}
}

func corruptEnvelope(which protocol.Purpose, life time.Duration, altered bool) func(*operation) {
	return func(o *operation) {
		o.seal = func(purpose protocol.Purpose, seal func(time.Time) string) string {
			if purpose != which {
				return seal(time.Now().Add(protocol.MaxEnvelopeLife))
			}
			parts := strings.Split(seal(time.Now().Add(life)), ".")
			if altered {
				parts[3] = "AAAA" + parts[3]
			}
			return strings.Join(parts, ".")
		}
	}
}

func whenGranting(change func(*operation, *protocol.PlanAnswer)) func(*operation) {
	return func(o *operation) {
		o.answerPlan = func(answer *protocol.PlanAnswer) int {
			change(o, answer)
			return http.StatusOK
		}
	}
}

func TestWhatCannotBeTrustedIsReportedAndNothingIsApplied(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*operation){
		"credentials envelope was refused: it has expired": corruptEnvelope(protocol.PurposeCredentials, -time.Hour, false),
		"input envelope was refused: it was altered":       corruptEnvelope(protocol.PurposeInput, time.Minute, true),
		"grant envelope was refused: it has expired":       corruptEnvelope(protocol.PurposeGrant, -time.Hour, false),
		"saved plan was changed": whenGranting(func(o *operation, _ *protocol.PlanAnswer) {
			assert.NoError(o.t, os.WriteFile(o.savedPlan(), []byte("another plan"), 0o600))
		}),
		"grant is for another saved plan": whenGranting(func(o *operation, answer *protocol.PlanAnswer) {
			answer.Grant = o.envelope(protocol.PurposeGrant, protocol.Grant{SavedPlan: "other"})
		}),
		"not to be applied": func(o *operation) { o.job.Preview = true },
		"submitting the plan: the answer was 413": func(o *operation) {
			o.answerPlan = func(*protocol.PlanAnswer) int { return http.StatusRequestEntityTooLarge }
		},
		"pinned to opentofu 1.99.0, but .* is opentofu 1": func(o *operation) { o.job.Engine.Version = "1.99.0" },
		"pinned to terraform 1.*, but .* is opentofu 1":   func(o *operation) { o.job.Engine.Name = protocol.Terraform },
		"not the approved code": func(o *operation) {
			o.archives[o.job.Root.Calls[0].Archive] = o.archives[o.call("b", "# other", "{}").Archive]
		},
		"TF_LOG changes how the engine runs": func(o *operation) { o.credentials.Env = map[string]string{"TF_LOG": "1"} },
		"certificate of the state's Connection cannot be opened": func(o *operation) {
			o.credentials.Env = map[string]string{certificateVariable: "AAAA"}
		},
		"cannot name a directory": func(o *operation) { o.job.DeploymentID = ".." },
		"operation's deadline":    func(o *operation) { o.job.Deadline = time.Now() },
		`(?s)plan failed: .*\[redacted\] is wrong`: func(o *operation) {
			call := o.call("a", `
				variable "s" {
				  validation {
				    condition     = var.s == ""
				    error_message = "${nonsensitive(sensitive(var.s))} is wrong."
				  }
				}`, "{}")
			call.Secrets = map[string]rootmodule.SecretInput{"s": {Value: json.RawMessage(`"` + marker + `-input"`)}}
			o.job.Root.Calls[0] = call
		},
	} {
		t.Run(want, func(t *testing.T) {
			d := anyDeployment(t)
			op := d.operation(protocol.Apply, d.plain())
			spoil(op)
			require.Error(t, op.run(t.Context()))
			require.NotNil(t, op.result)
			assert.Regexp(t, want, op.result.Error)
			assert.Equal(t, protocol.Failed, op.result.Outcome)
			assert.True(t, op.result.Untouched)
			state, _ := os.ReadFile(d.path("state"))
			assert.NotContains(t, string(state), "terraform_data")
		})
	}
}

func TestWithoutAGrantTheAnswerEndsTheRun(t *testing.T) {
	d := anyDeployment(t)
	for refused, want := range map[bool]error{false: nil, true: errRefused} {
		op := d.operation(protocol.Plan, d.plain())
		whenGranting(func(o *operation, answer *protocol.PlanAnswer) {
			answer.Refused = refused
			hash, _ := hashFile(o.savedPlan())
			assert.Equal(t, hash, o.report.SavedPlan)
		})(op)
		assert.Equal(t, want, op.run(t.Context()))
		assert.Contains(t, op.log, "The verdict.")
		assert.Nil(t, op.result)
	}
}

func TestARefusedHeartbeatStopsARunThatIsStillPlanning(t *testing.T) {
	d := anyDeployment(t)
	held, err := openWorkspace(t.Context(), settings{workDir: d.path("work"), memoryDir: d.path("memory")}, "d1", nil)
	require.NoError(t, err)
	// Remove everything but the lock, so that the run waits for the lock.
	require.NoError(t, held.wipe())
	op := d.operation(protocol.Apply, d.plain())
	op.answerHeartbeat = func() (int, bool) { return http.StatusGone, false }
	op.onResult = func() { assert.NoError(t, held.close()) }

	require.Error(t, op.run(t.Context()))
	assert.Contains(t, op.log, "Waiting for another run")
	assert.Contains(t, op.result.Error, "no longer accepts this run")
}

func TestEveryMissingSettingIsNamedAtOnce(t *testing.T) {
	err := Run(t.Context(), []string{"PLANGATE_URL=http://plangate.example"}, io.Discard)
	for _, want := range []string{"PLANGATE_URL: it must start with https", "_HANDLE", "_NONCE", "id-token: write"} {
		assert.ErrorContains(t, err, want)
	}
}

func TestUsersTextCannotCommandTheCI(t *testing.T) {
	assert.Equal(t, ": :error::a\n  : :stop ## vso[task.x] ## [y]  [31m a::b",
		neutralize("::error::a\n \r::stop ##vso[task.x] ##[y] \x1b[31m a::b"))
}
