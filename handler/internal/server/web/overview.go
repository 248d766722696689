package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// troubleNotices lists what is wrong with a deployment, whatever its status is.
func (req *pageRequest) troubleNotices(dep deployment.Deployment) []any {
	about := func(number int, tone ui.Tone, title, label string) any {
		return ui.If(number != 0, ui.Notice(tone, fmt.Sprintf(title, number), nil,
			ui.Button(ui.Normal, label, path("deployments", dep.Name, "operations", number))))
	}
	return []any{
		req.stalledPushNotice(dep), violationNotices(dep.Summary), withdrawalNotices(dep.Withdrawn),
		about(cmp.Or(dep.BreakGlass...), ui.Warn, "The break-glass apply #%d has not been reviewed", "Open it"),
		about(dep.FailedValidation, ui.Bad, "Validation #%d failed", "See what it found"),
		about(dep.FailedDriftCheck, ui.Bad, "Drift check #%d failed, so drift may go unnoticed", "See the error"),
	}
}

func hasTrouble(d deployment.Summary) bool {
	return len(d.StalledPushes)+len(d.Violations)+len(d.BreakGlass)+d.FailedValidation+d.FailedDriftCheck > 0
}

func (req *pageRequest) stalledPushNotice(dep deployment.Deployment) any {
	if len(dep.StalledPushes) == 0 {
		return nil
	}
	lines := ui.Each(dep.StalledPushes, func(push deployment.StalledPush) any {
		if push.Commit == "" {
			return ui.Line(push.By.Name, " merged a pull request ", push.At, ".")
		}
		return ui.Line(push.By.Name, " pushed ", shortDigest(push.Commit), " ", push.At, ".")
	})
	why := dep.StalledPushes[len(dep.StalledPushes)-1].Problem
	return ui.Notice(ui.Bad, "It has not followed its branch", []any{
		firstFewOf(lines), ui.Line(why),
		ui.Line("If the connection is the cause, it goes on by itself once that is fixed, for up to a week. " +
			"A plan takes in the branch too."),
	}, req.ifRole(access.Admin, ui.Button(ui.Normal, "See the connections", path("settings", "connections"))))
}

// titleAmong returns the title of an operation, as far as a list of operations tells it.
func titleAmong(operations []operation.Operation, number int) string {
	if i := slices.IndexFunc(operations, func(op operation.Operation) bool { return op.Number == number }); i >= 0 {
		return operationTitle(operations[i])
	}
	return fmt.Sprint("Operation #", number)
}

// statusNotice says what state a deployment is in, and offers the most useful thing to do about it.
func (req *pageRequest) statusNotice(
	dep deployment.Deployment, reviewed operation.Detail, recent []operation.Operation,
) ui.View {
	change := "Latest edit: " + dep.Revision.Change + ", by " + dep.Revision.Author.Name + "."
	open := func(label string, n int) ui.View {
		return ui.Button(ui.Primary, label, path("deployments", dep.Name, "operations", n))
	}
	deployer := func(content any) any { return req.ifRole(access.Deployer, content, dep.Scopes()...) }
	refusals := req.startRefusals()
	plan := ui.If(refusals.Plan == "", startButton(ui.Primary, "Plan", dep.Name, "kind", "plan"))
	cannotPlan := deployer(ui.If(refusals.Plan != "", "\nYou cannot plan it now. "+refusals.Plan))
	isUnfinished := dep.Status == deployment.StatusFailed || dep.Status == deployment.StatusUnknown
	switch {
	case freshApplyInReview(dep.Summary):
		return ui.Notice(ui.Warn, fmt.Sprintf("Fresh apply #%d holds its plan until %s", dep.Running, heldUntil(reviewed)),
			reviewed.WaitingSentence(), open("Review the plan", dep.Running))
	case dep.Running != 0:
		return ui.Notice(ui.Busy, titleAmong(recent, dep.Running)+" is running", nil, open("Follow it", dep.Running))
	case len(dep.Gated) > 0:
		return ui.Notice(ui.Warn, titleAmong(recent, dep.Gated[0])+" waits for an approver to release it", nil,
			open("Open it", dep.Gated[0]))
	case dep.UnderReview != 0 && !reviewed.Plan.CountsAsApplied:
		return openPlanNotice(reviewed, change)
	case len(dep.Resources) == 0 && dep.Definition.Source == nil && !dep.HasInfrastructure:
		return ui.Notice(ui.Info, "This deployment is empty", "A Resource is an approved module with your inputs.",
			deployer(ui.Button(ui.Primary, "Add a Resource", path("deployments", dep.Name, "add"))))
	case len(recent) > 0 && failedToPlan(recent[0]) && recent[0].Revision == dep.Revision.Number:
		return ui.Notice(ui.Bad, operationTitle(recent[0])+" failed", nil, open("See why", recent[0].Number))
	case isUnfinished && dep.LastApply.Destroy:
		return ui.Notice(ui.Bad, "The destroy did not finish", "A plan to destroy shows what is left of it.",
			ui.If(refusals.Destroy == "",
				startButton(ui.Primary, "Plan to destroy", dep.Name, "kind", "plan", "destroy", "true")),
			ui.If(refusals.Plan == "", startButton(ui.Normal, "Plan to build it again", dep.Name, "kind", "plan")))
	case isUnfinished:
		return ui.Notice(ui.Bad, "The last apply did not finish",
			[]any{"A new plan shows what is left to do.", cannotPlan}, plan)
	case dep.Status == deployment.StatusDestroyed:
		return ui.Notice(ui.Info, "Everything has been destroyed", "Plan to build it again, or delete the deployment.",
			plan)
	case dep.Status != deployment.StatusApplied:
		return ui.Notice(ui.Info, fmt.Sprintf("Revision %d has not been applied", dep.Revision.Number),
			[]any{change, cannotPlan}, plan)
	case dep.Drift.Found():
		return ui.Notice(ui.Warn, ui.Count(dep.Drift.Outside, "object")+" changed outside Terraform", nil,
			open("See the drift", dep.Drift.Operation))
	}
	tone := ui.Good
	if hasTrouble(dep.Summary) || len(dep.Withdrawn) > 0 {
		tone = ui.Info
	}
	return ui.Notice(tone, fmt.Sprintf("Revision %d is applied", dep.Revision.Number),
		ui.If(dep.LastApply.NoChanges, fmt.Sprintf("The plan of #%d found nothing to change.", dep.LastApply.Operation)),
		ui.If(refusals.Plan == "", promoteButton(ui.Normal, dep.Name, dep.PromoteFrom.Name)),
		ui.If(refusals.DriftCheck == "", startButton(ui.Normal, "Check for drift", dep.Name, "kind", "drift")))
}

// failedToPlan reports whether an operation failed while it was making a plan for review.
func failedToPlan(op operation.Operation) bool {
	isPlan := op.Kind == protocol.Plan && !op.Preview
	isFreshApplyBeforeGrant := op.Fresh && op.GrantedAt.IsZero()
	return op.Status == operation.Failed && (isPlan || isFreshApplyBeforeGrant)
}
