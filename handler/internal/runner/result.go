package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/engine"
	"github.com/plangate/plangate/handler/internal/plan"
	"github.com/plangate/plangate/handler/internal/protocol"
)

const (
	// The service keeps this much of an error. All of it is in the log.
	maxError       = 4 << 10
	maxChangeError = 512

	stateTimeout = 5 * time.Minute
)

// untouched returns the result of a run that ends before the engine's apply.
func (r *run) untouched(pulse *pulse, err error) *protocol.Result {
	// The error may quote a secret that only the state can name.
	if r.engine != nil && errors.As(err, new(*engine.Failure)) {
		r.readState(pulse.interrupt)
	}
	result := &protocol.Result{Untouched: true}
	r.fail(result, pulse, err)
	r.setChanges(result, engine.NotStarted(r.granted))
	return result
}

// conclude returns the result of a job that has no plan.
func (r *run) conclude(ctx context.Context, pulse *pulse, err error) *protocol.Result {
	if err != nil {
		return r.untouched(pulse, errors.Join(context.Cause(ctx), err))
	}
	return &protocol.Result{Outcome: protocol.Succeeded, Untouched: true}
}

func (r *run) fail(result *protocol.Result, pulse *pulse, err error) {
	r.log.printf("Error: %v", err)
	result.Outcome, result.Error = protocol.Failed, r.brief(err.Error(), maxError)
	if pulse.canceled() {
		result.Outcome = protocol.Canceled
	}
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		result.StateLock = r.log.clean(failure.StateLock)
	}
}

// readState learns the state's secrets, among them those that an apply has just made. It returns nil if it cannot.
func (r *run) readState(interrupt context.Context) *engine.State {
	defer r.logWarnings()
	ctx, cancel := linger(interrupt)
	defer cancel()
	ctx, stop := context.WithTimeout(ctx, stateTimeout)
	defer stop()
	state, err := r.engine.State(ctx)
	if err != nil {
		r.log.printf("Warning: %v", err)
		return nil
	}
	r.hideSecretsOf(state)
	return state
}

func (r *run) hideSecretsOf(state *engine.State) {
	tooShort := func(secret string) bool { return len(secret) < plan.MinSecretLength }
	r.log.hide(slices.DeleteFunc(slices.Clone(state.Secrets), tooShort))
}

func (r *run) setChanges(result *protocol.Result, changes []protocol.ChangeResult) {
	count := map[protocol.Progress]int{}
	for _, change := range changes {
		change.Address, change.Error = r.log.clean(change.Address), r.brief(change.Error, maxChangeError)
		result.Changes = append(result.Changes, change)
		if count[change.Progress]++; change.Progress != protocol.Finished && !result.Untouched {
			r.log.printf("%s: %s %s", change.Address, change.Action, strings.ReplaceAll(string(change.Progress), "_", " "))
		}
	}
	if !result.Untouched {
		r.log.printf("Apply: %d finished, %d failed, %d not started.",
			count[protocol.Finished], count[protocol.Errored], count[protocol.NotStarted])
	}
}

// brief scrubs before it cuts, since half a secret would no longer be found.
func (r *run) brief(text string, limit int) string {
	if text = r.log.clean(text); len(text) <= limit {
		return text
	}
	const more = "…"
	return strings.ToValidUTF8(text[:limit-len(more)], "") + more
}

func (r *run) outputs(state *engine.State) map[string]map[string]protocol.Output {
	if r.job.Destroy {
		return nil
	}
	all := map[string]map[string]protocol.Output{}
	if r.source != nil {
		all[""] = map[string]protocol.Output{}
		for name, value := range state.Outputs {
			all[""][name] = r.output(value, state.Sensitive[name])
		}
	}
	for _, call := range r.job.Root.Calls {
		all[call.Key] = map[string]protocol.Output{}
		for _, output := range call.Outputs {
			// The state leaves out an output that is null.
			all[call.Key][output.Name] = r.output(state.Outputs[output.RootName(call.Key)], output.Sensitive)
		}
	}
	return all
}

func (r *run) output(value any, sensitive bool) protocol.Output {
	if sensitive {
		return protocol.Output{Sensitive: true}
	}
	return protocol.Output{Value: json.RawMessage(compactJSON(r.scrubValue(value)))}
}

func (r *run) scrubValue(value any) any {
	switch value := value.(type) {
	case string:
		return r.log.clean(value)
	case json.Number:
		if r.log.clean(value.String()) != value.String() {
			return plan.Marker
		}
	case []any:
		scrubbed := make([]any, len(value))
		for i, element := range value {
			scrubbed[i] = r.scrubValue(element)
		}
		return scrubbed
	case map[string]any:
		scrubbed := make(map[string]any, len(value))
		for key, element := range value {
			scrubbed[r.log.clean(key)] = r.scrubValue(element)
		}
		return scrubbed
	}
	return value
}
