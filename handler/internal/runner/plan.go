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

// plan prepares the root module, plans it, and returns the report for the service together with the planned changes.
func (r *run) plan(ctx context.Context) (protocol.PlanReport, []engine.Change, error) {
	stopLoading := r.startLoadingGuardrails(ctx)
	defer stopLoading()
	var report protocol.PlanReport
	saved, err := r.savePlan(ctx)
	if err == nil {
		report, err = r.reportPlan(ctx, saved)
	}
	// If the engine was stopped, the reason for stopping it comes before the engine's own error.
	return report, saved.Changes, errors.Join(context.Cause(ctx), err)
}

func (r *run) savePlan(ctx context.Context) (engine.SavedPlan, error) {
	if err := r.prepare(ctx); err != nil {
		return engine.SavedPlan{}, err
	}
	r.log.printf("Planning.")
	options := engine.PlanOptions{
		Out: r.workspace.savedPlan(), Destroy: r.job.Destroy, Unlocked: r.job.Preview, Replace: r.job.Replace,
	}
	var err error
	if r.source != nil {
		err = r.planSource(ctx, options)
	} else {
		// The variable file of a generated root module holds secrets. It is deleted at once, because the saved plan now
		// contains everything that the apply needs from it.
		err = errors.Join(r.engine.Plan(ctx, options), os.Remove(r.workspace.varFile()))
	}
	if err != nil {
		return engine.SavedPlan{}, err
	}
	saved, err := r.engine.Show(ctx, r.workspace.savedPlan())
	if err != nil {
		return saved, err
	}
	return saved, checkForgotten(r.job.Root.Forget, saved.Changes)
}

// planSource plans a root module from a repository. Plangate marks secret variables as sensitive, and the engine then
// refuses any output that derives from one without being sensitive itself. In that case planSource marks those outputs
// too, and plans again.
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

// checkForgotten refuses a plan that would delete an object which should only be removed from the state. This can
// happen because both engines ignore removed blocks in a destroy.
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

// reportPlan redacts a plan, logs it, evaluates the guardrails, and returns the report for the service.
func (r *run) reportPlan(ctx context.Context, saved engine.SavedPlan) (protocol.PlanReport, error) {
	if len(r.job.RedactionKey) == 0 {
		return protocol.PlanReport{}, errors.New("the job has no redaction key, so a changed secret would not show")
	}
	parsed, err := plan.Read(bytes.NewReader(saved.JSON))
	if err != nil {
		return protocol.PlanReport{}, fmt.Errorf("reading the plan: %w", err)
	}
	r.classifyOutputs(parsed)
	r.planned = parsed.WithCode(r.code)
	redacted, scrubber := r.planned.Redacted(r.redaction())
	r.log.useScrubber(scrubber)
	r.logWarnings()
	r.log.printf("\n%s", describe(redacted))

	report := protocol.PlanReport{Resolution: r.resolved, StateCopies: r.workspace.stateCopies()}
	report.Plan, err = redacted.JSON()
	if err != nil {
		return protocol.PlanReport{}, err
	}
	if err := r.runStepsAfterPlan(ctx, report.Plan); err != nil {
		return protocol.PlanReport{}, err
	}
	r.stepResults = r.scrubbedStepResults()
	report.Steps = r.stepResults
	report.Judgement, err = r.evaluatePlan(ctx, redacted)
	if err != nil {
		return protocol.PlanReport{}, err
	}
	if !redacted.HasChanges() {
		r.hideSecretsOf(saved.Prior)
		report.Unchanged = &protocol.Result{
			Outcome: protocol.Succeeded, Untouched: true, Outputs: r.outputs(saved.Prior), Managed: &saved.Prior.Managed,
			Inventory: r.inventory(saved.Prior),
		}
	}
	if r.job.ReportInventory {
		r.hideSecretsOf(saved.Prior)
		report.Inventory = r.inventory(saved.Prior)
	}
	report.SavedPlan, err = hashFile(r.workspace.savedPlan())
	return report, err
}

func (r *run) jobSecrets() []string {
	secrets := slices.Concat(r.credentials.Secrets, r.stepSecrets, r.job.Root.SecretTexts(), r.job.Source.SecretTexts())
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
