package devtest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// SavedPlan is the digest that a played runner gives for its saved plan.
var SavedPlan = strings.Repeat("ab", 32)

// Key is the key of every played runner, because making one takes long.
var Key = sync.OnceValue(func() *protocol.PrivateKey {
	key, err := protocol.NewKey()
	if err != nil {
		panic(err)
	}
	return key
})

// Runner is a dispatched run that the test plays, by the real protocol and with no engine.
type Runner struct {
	*callback.Client
	Handle string
	// Nonce is the one for the next step.
	Nonce  string
	Tokens callback.TokenSource
	// Job and Credentials are set by Claim.
	Job         protocol.Job
	Credentials protocol.Credentials

	w     *World
	crash chan struct{}
}

// played is the launcher of a world without real runners.
func (w *World) played(ctx context.Context, variables []string, _ io.Writer) error {
	env := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	r := &Runner{w: w, Handle: env["PLANGATE_HANDLE"], Nonce: env["PLANGATE_NONCE"], crash: make(chan struct{})}
	// A new source for every call, because the world's clock can jump past a token's life.
	r.Tokens = callback.TokenFunc(func(ctx context.Context) (string, error) {
		source, err := callback.NewGitHubTokens(
			env["ACTIONS_ID_TOKEN_REQUEST_URL"],
			env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"],
			w.URL,
		)
		if err != nil {
			return "", err
		}
		return source.Token(ctx)
	})
	r.Client = r.For(r.Handle)
	w.dispatched <- r
	select {
	case <-ctx.Done():
	case <-r.crash:
	}
	return errors.New("ended by the test")
}

// NextRunner returns the next run that has been dispatched.
func (w *World) NextRunner() *Runner {
	w.T.Helper()
	select {
	case r := <-w.dispatched:
		return r
	case <-time.After(time.Minute):
		require.FailNow(w.T, "no run was dispatched")
		return nil
	}
}

// For returns a client that uses this run's tokens for the operation of any handle.
func (r *Runner) For(handle string) *callback.Client {
	c, err := callback.New(r.w.URL, handle, r.Tokens)
	if err != nil {
		panic(err)
	}
	c.RetryTimeout = 0
	return c
}

// Crash ends the run without a word to the service.
func (r *Runner) Crash() { close(r.crash) }

// Claimed claims the operation and opens its envelopes.
func (r *Runner) Claimed() *Runner {
	t := r.w.T
	t.Helper()
	answer, err := r.Claim(t.Context(), r.Nonce, Key().Public())
	require.NoError(t, err)
	now := r.w.Clock.Now()
	require.NoError(t, Key().Open(answer.Input, r.Handle, protocol.PurposeInput, now, &r.Job))
	require.NoError(t, Key().Open(answer.Credentials, r.Handle, protocol.PurposeCredentials, now, &r.Credentials))
	r.Nonce = answer.Nonce
	return r
}

// SubmitUnchanged sends an empty plan, with the result that lets it count as applied.
func (r *Runner) SubmitUnchanged() {
	r.w.T.Helper()
	_, err := r.Plan(r.w.T.Context(), r.Nonce, protocol.PlanReport{
		Plan:      json.RawMessage(`{"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": {}}`),
		SavedPlan: SavedPlan, Unchanged: &protocol.Result{Outcome: protocol.Succeeded},
	})
	require.NoError(r.w.T, err)
}

// Submit sends a plan, and reports whether the answer grants it.
func (r *Runner) Submit(plan json.RawMessage) (granted bool) {
	r.w.T.Helper()
	return r.SubmitReport(protocol.PlanReport{Plan: plan, SavedPlan: SavedPlan})
}

// SubmitReport is [Runner.Submit] for a plan with more to report.
func (r *Runner) SubmitReport(report protocol.PlanReport) (granted bool) {
	t := r.w.T
	t.Helper()
	answer, err := r.Plan(t.Context(), r.Nonce, report)
	require.NoError(t, err)
	r.Nonce = answer.Nonce
	if answer.Grant == "" {
		return false
	}
	var grant protocol.Grant
	require.NoError(t, Key().Open(answer.Grant, r.Handle, protocol.PurposeGrant, r.w.Clock.Now(), &grant))
	require.Equal(t, SavedPlan, grant.SavedPlan)
	return true
}

// Finish reports a result.
func (r *Runner) Finish(result protocol.Result) {
	r.w.T.Helper()
	require.NoError(r.w.T, r.Result(r.w.T.Context(), r.Nonce, result))
}

// Creating returns a plan that creates one object with a value.
func Creating(value string) json.RawMessage {
	return planOf(Object{"actions": []string{"create"}, "before": nil, "after": Object{"input": value}})
}

// Deleting returns a plan that deletes one object, which a reviewer has to acknowledge.
func Deleting(id string) json.RawMessage {
	return planOf(Object{"actions": []string{"delete"}, "before": Object{"id": id}, "after": nil})
}

func planOf(change Object) json.RawMessage {
	data, err := json.Marshal(Object{
		"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": Object{"root_module": Object{}},
		"resource_changes": []Object{{
			"address": "terraform_data.this", "mode": "managed", "type": "terraform_data", "name": "this",
			"provider_name": "terraform.io/builtin/terraform", "change": change,
		}},
	})
	if err != nil {
		panic(err)
	}
	return data
}

// PlayPlan has the deployer plan a deployment, and plays a runner that comes up with a plan.
func (w *World) PlayPlan(name string, plan json.RawMessage) operation.Detail {
	w.T.Helper()
	op := w.As("deployer").Start(name, operation.Request{Kind: protocol.Plan})
	require.False(w.T, w.NextRunner().Claimed().Submit(plan), "a plan was granted")
	return w.As("deployer").Reread(op)
}

// PlayApply has the deployer apply a plan, and plays a runner whose own plan, if granted, succeeds.
func (w *World) PlayApply(planned operation.Detail, fresh json.RawMessage) operation.Detail {
	w.T.Helper()
	op := w.As("deployer").Start(planned.Deployment, ApplyOf(planned))
	if r := w.NextRunner().Claimed(); r.Submit(fresh) {
		r.Finish(protocol.Result{Outcome: protocol.Succeeded})
	}
	return w.As("deployer").Reread(op)
}
