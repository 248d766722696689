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

// classifyOutputs records which outputs of a generated root module the engine marks as sensitive.
func (r *run) classifyOutputs(p *plan.Plan) {
	if r.source == nil {
		p.ClassifyOutputs(rootmodule.MarkOutput)
	}
}

// redaction returns the options for redacting a plan. Call classifyOutputs on the plan first.
func (r *run) redaction() plan.Redaction {
	redaction := plan.Redaction{Key: r.job.RedactionKey, Secrets: r.jobSecrets(), CheckData: r.checkData}
	if r.source == nil {
		redaction.IsGeneratedOutput = rootmodule.IsPlainOutput
	}
	return redaction
}

// readFailedPlan reads the partial plan that the engine saves when planning fails, and hides its secrets in the log.
// The most important are those of the data sources that the engine had read. It reports whether such a plan was found.
func (r *run) readFailedPlan(interrupt context.Context) bool {
	if _, err := os.Stat(r.workspace.savedPlan()); err != nil {
		return false
	}
	ctx, cancel := untilStateTimeout(interrupt)
	defer cancel()
	saved, err := r.engine.Show(ctx, r.workspace.savedPlan())
	if err != nil {
		return false
	}
	failed, err := plan.ReadFailed(saved.JSON)
	if err != nil {
		return false
	}
	r.classifyOutputs(failed)
	r.log.useScrubber(failed.Redact(r.redaction()))
	r.hideSensitiveVariables(saved.Prior)
	return true
}

// readState reads the state and hides its secrets in the log, including those that an apply has just created. It
// returns nil if the state cannot be read.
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
	graceful, cancel := withShutdownGrace(interrupt)
	ctx, stop := context.WithTimeout(graceful, stateTimeout)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (r *run) hideSecretsOf(state *engine.State) { r.hideMarked(state.Secrets) }

// hideSensitiveVariables hides the values of sensitive variables in the log. Finding them means parsing all of the
// code, so it is called only when there is an error or a finding to print. state may be nil.
func (r *run) hideSensitiveVariables(state *engine.State) {
	if r.engine != nil {
		r.hideMarked(r.engine.SensitiveValues(state))
	}
}

func (r *run) hideMarked(texts []string) { r.log.hide(longEnough(texts)) }

// longEnough drops the sensitive values that are so short that they would also match unrelated text.
func longEnough(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return len(text) < plan.MinSecretLength })
}
