package operation

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestTheNextAction(t *testing.T) {
	open := func(holds ...gate.Hold) Detail {
		return Detail{
			Operation: Operation{Number: 4, Kind: protocol.Plan, Status: Planned, Plan: &Plan{}},
			Review:    &Review{Standing: Open}, Holds: holds,
		}
	}
	with := func(d Detail, change func(*Detail)) Detail {
		change(&d)
		return d
	}
	temporary := func(code string) gate.Hold { return gate.Hold{Code: code, Temporary: true} }
	next := func(action Action, number int) Next { return Next{Action: action, Operation: number} }
	stoppedFresh := func(d *Detail) { d.Kind, d.Fresh, d.Status = protocol.Apply, true, Stopped }
	ofUpgrade := func(d *Detail) { d.Preview, d.Origin.Upgrade = true, "next" }
	expired := func(d *Detail) { d.Review.Standing = Expired }
	// Only the gate makes a hold with a cause.
	_, refused := gate.Check(gate.Facts{
		Now: noon, Deployment: deployment.Record{Summary: deployment.Summary{ID: "id"}},
		Environment: gate.Refused[environment.Environment](problem.New(problem.Conflict, "connection_disabled", "Disabled.")),
		Tenant:      gate.Known(tenant.Settings{}),
	}, gate.Attempt{})

	for name, c := range map[string]struct {
		detail Detail
		want   Next
	}{
		"nothing holds it": {open(), next(ActionApply, 4)},
		"an approval is missing": {
			open(temporary(gate.CodeFrozen), temporary(gate.CodeApprovalRequired)), next(ActionApprove, 4),
		},
		"a freeze":                        {open(temporary(gate.CodeFrozen)), next(ActionApplyWhenOpen, 4)},
		"a rejection":                     {open(temporary(gate.CodeRejected)), next(ActionFix, 4)},
		"a revoked module":                {open(gate.Hold{Code: gate.CodeVersionNotApproved}), next(ActionFix, 4)},
		"a disabled connection":           {open(refused...), next(ActionClearHolds, 4)},
		"a window too late":               {open(gate.Hold{Code: gate.CodeWindowClosed}), next(ActionPlan, 4)},
		"the lock":                        {open(temporary(gate.CodeBusy)), next(ActionFollow, 3)},
		"an apply waits":                  {with(open(), func(d *Detail) { d.Review.Scheduled = 5 }), next(ActionFollow, 5)},
		"an upgrade's plan":               {with(open(), ofUpgrade), Next{}},
		"a drift check's plan in review":  {with(open(), func(d *Detail) { d.Preview = true }), next(ActionApply, 4)},
		"the latest has expired":          {with(open(), expired), next(ActionPlan, 4)},
		"an earlier has expired":          {with(with(open(), expired), func(d *Detail) { d.Number = 1 }), Next{}},
		"a stopped fresh apply":           {with(open(), stoppedFresh), next(ActionPlan, 4)},
		"one that would be refused again": {with(open(refused...), stoppedFresh), next(ActionClearHolds, 4)},
	} {
		assert.Equal(t, c.want, NextFor(c.detail, deployment.Summary{Operations: 4, Running: 3}), name)
	}
}
