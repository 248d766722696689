package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	// The service keeps this much of an error. All of it is in the log.
	maxError       = 4 << 10
	maxChangeError = 512
)

// untouched returns the result of a run that ends before the engine's apply.
func (r *run) untouched(pulse *pulse, err error) *protocol.Result {
	// The error may quote a secret that only the failed plan or the state can name.
	if failure, ok := errors.AsType[*engine.Failure](err); ok && r.engine != nil {
		if !r.readFailedPlan(pulse.interrupt) && failure.ReadData {
			r.unscrubbable = failure
		}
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
	r.hideSensitiveVariables(r.state)
	r.log.printf("Error: %s", r.log.cleanError(err.Error()))
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		result.StateLock = r.log.clean(failure.StateLock)
		// Only the state that an apply leaves has the marks of what it made and read.
		if !result.Untouched && (r.state == nil || result.SavedState+result.KeptState != "") {
			r.unscrubbable = failure
		}
	}
	result.Outcome, result.Error = protocol.Failed, r.brief(err.Error(), maxError)
	if pulse.canceled() {
		result.Outcome = protocol.Canceled
	}
}

func (r *run) setChanges(result *protocol.Result, changes []protocol.ChangeResult) {
	count := map[protocol.Progress]int{}
	for _, change := range changes {
		change.Address, change.Error = r.log.clean(change.Address), r.brief(change.Error, maxChangeError)
		result.Changes = append(result.Changes, change)
		count[change.Progress]++
		if change.Progress != protocol.Finished && !result.Untouched {
			r.log.printf("%s: %s %s", change.Address, change.Action, strings.ReplaceAll(string(change.Progress), "_", " "))
		}
	}
	if !result.Untouched {
		r.log.printf("Apply: %d finished, %d failed, %d not started.",
			count[protocol.Finished], count[protocol.Errored], count[protocol.NotStarted])
	}
}

// brief words a text for the service. It scrubs before it cuts, since half a secret would no longer be found.
func (r *run) brief(text string, limit int) string {
	if r.unscrubbable != nil {
		text = r.unscrubbable.Omit(text)
	}
	text = r.log.cleanError(text)
	if len(text) <= limit {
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
			name := output.RootName(call.Key)
			all[call.Key][output.Name] = r.output(state.Outputs[name], output.Sensitive || state.Sensitive[name])
		}
	}
	return all
}

// output hides the whole of a value that holds a secret's text. What stands around that may derive from the secret too,
// and a value with a hole in it would be taken for the real one.
func (r *run) output(value any, sensitive bool) protocol.Output {
	if sensitive || r.holdsSecret(value) {
		return protocol.Output{Sensitive: true}
	}
	return protocol.Output{Value: json.RawMessage(compactJSON(value))}
}

func (r *run) holdsSecret(value any) bool {
	switch value := value.(type) {
	case string:
		return r.log.clean(value) != value
	case json.Number:
		return r.holdsSecret(value.String())
	case []any:
		return slices.ContainsFunc(value, r.holdsSecret)
	case map[string]any:
		for key, element := range value {
			if r.holdsSecret(key) || r.holdsSecret(element) {
				return true
			}
		}
	}
	return false
}
