package runner

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

const stateTimeout = 5 * time.Minute

// classifyOutputs notes which outputs of a generated root module the engine marks.
func (r *run) classifyOutputs(p *plan.Plan) {
	if r.source == nil {
		p.ClassifyOutputs(rootmodule.MarkOutput)
	}
}

// redaction says how to redact a plan whose outputs are classified.
func (r *run) redaction() plan.Redaction {
	redaction := plan.Redaction{Key: r.job.RedactionKey, Secrets: r.jobSecrets(), CheckData: r.checkData}
	if r.source == nil {
		redaction.Unseeded = rootmodule.IsPlainOutput
	}
	return redaction
}

// readFailedPlan learns the secrets in the plan that a failed run leaves, above all those of the data sources that it
// has read. It reports whether there is such a plan.
func (r *run) readFailedPlan(interrupt context.Context) bool {
	if _, err := os.Stat(r.workspace.savedPlan()); err != nil {
		return false
	}
	ctx, cancel := untilStateTimeout(interrupt)
	defer cancel()
	shown, err := r.engine.Show(ctx, r.workspace.savedPlan())
	if err != nil {
		return false
	}
	failed, err := plan.ReadFailed(shown.JSON)
	if err != nil {
		return false
	}
	r.classifyOutputs(failed)
	r.log.adopt(failed.Redact(r.redaction()))
	r.hideSensitiveVariables(shown.Prior)
	return true
}

// readState learns the state's secrets, among them those that an apply has just made. It returns nil if it cannot.
func (r *run) readState(interrupt context.Context) *engine.State {
	defer r.logWarnings()
	ctx, cancel := untilStateTimeout(interrupt)
	defer cancel()
	state, err := r.engine.State(ctx)
	if err != nil {
		r.log.printf("Warning: %v", err)
		return nil
	}
	r.state = state
	r.hideSecretsOf(state)
	return state
}

func untilStateTimeout(interrupt context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := linger(interrupt)
	ctx, stop := context.WithTimeout(lingering, stateTimeout)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (r *run) hideSecretsOf(state *engine.State) { r.hideMarked(state.Secrets) }

// hideSensitiveVariables reads all the code, and so waits until there is an error or a finding.
// The state may be nil.
func (r *run) hideSensitiveVariables(state *engine.State) {
	if r.driver != nil {
		r.hideMarked(r.driver.SensitiveValues(state))
	}
}

func (r *run) hideMarked(texts []string) { r.log.hide(longEnough(texts)) }

// longEnough leaves out the marked texts that are too short to look for elsewhere.
func longEnough(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return len(text) < plan.MinSecretLength })
}
