package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// plan does everything from the opened job to the redacted plan.
func (r *run) plan(ctx context.Context) (protocol.PlanReport, []engine.Change, error) {
	stopLoading := r.startLoadingGuardrails(ctx)
	defer stopLoading()
	var report protocol.PlanReport
	shown, err := r.savePlan(ctx)
	if err == nil {
		report, err = r.describePlan(ctx, shown)
	}
	// Whatever a stopped engine says, the reason it was stopped comes first.
	return report, shown.Changes, errors.Join(context.Cause(ctx), err)
}

func (r *run) savePlan(ctx context.Context) (engine.Shown, error) {
	if err := r.prepare(ctx); err != nil {
		return engine.Shown{}, err
	}
	r.log.printf("Planning.")
	options := engine.PlanOptions{
		Out: r.workspace.savedPlan(), Destroy: r.job.Destroy, Unlocked: r.job.Preview, Replace: r.job.Replace,
	}
	var err error
	if r.source != nil {
		err = r.planSource(ctx, options)
	} else {
		// A generated root module's variables hold secrets, and the saved plan now has what the apply needs of them.
		err = errors.Join(r.engine.Plan(ctx, options), os.Remove(r.workspace.varFile()))
	}
	if err != nil {
		return engine.Shown{}, err
	}
	shown, err := r.engine.Show(ctx, r.workspace.savedPlan())
	if err != nil {
		return shown, err
	}
	return shown, checkForgotten(r.job.Root.Forget, shown.Changes)
}

// planSource plans again if the engine refuses outputs only because Plangate has marked a secret variable.
func (r *run) planSource(ctx context.Context, options engine.PlanOptions) error {
	for {
		failure := r.engine.Plan(ctx, options)
		marked, err := r.source.markOutputs(r.engine.UnmarkedOutputs(failure))
		if !marked {
			return errors.Join(failure, err)
		}
		r.log.printf("Some outputs derive from a secret variable. Planning again, with those marked as sensitive.")
	}
}

// checkForgotten refuses a plan that deletes what was to be kept. Both engines ignore removed blocks in a destroy.
func checkForgotten(forgotten []string, changes []engine.Change) error {
	for _, change := range changes {
		key, _, _ := strings.Cut(strings.TrimPrefix(change.Address, "module."), ".")
		if change.Deletes() && slices.Contains(forgotten, key) {
			return fmt.Errorf("this plan would destroy %s, whose Resource was removed to be forgotten. "+
				"Run an ordinary apply first, which takes it out of the state, then destroy", change.Address)
		}
	}
	return nil
}

// describePlan redacts a plan, logs it, judges it, and returns what the service is told of it.
func (r *run) describePlan(ctx context.Context, shown engine.Shown) (protocol.PlanReport, error) {
	if len(r.job.RedactionKey) == 0 {
		return protocol.PlanReport{}, errors.New("the job has no redaction key, so a changed secret would not show")
	}
	parsed, err := plan.Read(bytes.NewReader(shown.JSON))
	if err != nil {
		return protocol.PlanReport{}, fmt.Errorf("reading the plan: %w", err)
	}
	r.classifyOutputs(parsed)
	r.planned = parsed.WithCode(r.code)
	redacted, scrubber := r.planned.Redacted(r.redaction())
	r.log.adopt(scrubber)
	r.logWarnings()
	r.log.printf("\n%s", describe(redacted))

	report := protocol.PlanReport{Resolution: r.resolved, StateCopies: r.workspace.stateCopies()}
	report.Plan, err = redacted.JSON()
	if err != nil {
		return protocol.PlanReport{}, err
	}
	report.Judgement, err = r.judgePlan(ctx, redacted)
	if err != nil {
		return protocol.PlanReport{}, err
	}
	if !redacted.HasChanges() {
		r.hideSecretsOf(shown.Prior)
		report.Unchanged = &protocol.Result{
			Outcome: protocol.Succeeded, Untouched: true, Outputs: r.outputs(shown.Prior), Managed: &shown.Prior.Managed,
		}
	}
	report.SavedPlan, err = hashFile(r.workspace.savedPlan())
	return report, err
}

func (r *run) jobSecrets() []string {
	secrets := slices.Concat(r.credentials.Secrets, r.job.Root.SecretTexts(), r.job.Source.SecretTexts())
	if r.relay != nil {
		secrets = append(secrets, r.relay.bearer)
	}
	return secrets
}

func (r *run) logWarnings() {
	for _, warning := range r.engine.TakeWarnings() {
		r.log.printf("Warning: %s", warning)
	}
}
