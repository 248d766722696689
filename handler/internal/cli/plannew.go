package cli

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const (
	defaultParallel = 8
	maxParallel     = 50
	// startEvery spaces out the plans after the first defaultParallel. Plans that wait or fail at once free their places
	// at once, so the number of places alone does not bound how fast the CI system is asked for runs.
	startEvery = time.Second
)

var (
	planNew      = option(boolFlag, "new", "plan every deployment that has never been planned, and print one table")
	planParallel = option(intFlag, "parallel", "with --new: run at most this `many` plans at a time (default 8)")
)

// The results of a first plan.
const (
	resultNoChanges = "no changes"
	resultChanges   = "changes"
	resultBlocked   = "blocked"
	resultFailed    = "failed"
	resultWaiting   = "waiting"
)

// firstPlan is one row of what plan --new prints.
type firstPlan struct {
	Deployment string   `json:"deployment"`
	Operation  int      `json:"operation,omitempty"`
	Result     string   `json:"result"`
	Detail     string   `json:"detail,omitempty"`
	Guardrails []string `json:"guardrails,omitempty"`
}

func planOneOrNew(inv *invocation) error {
	_, named := inv.args["DEPLOYMENT"]
	given := inv.cmd.Flags().Changed
	if named == inv.flagOn(planNew.name) {
		return unusable("Run it as: plangate plan DEPLOYMENT, or as: plangate plan --new")
	}
	if named && given(planParallel.name) {
		return unusable("--parallel is an option of --new.")
	}
	if named {
		return startAndFollow(inv)
	}
	for _, f := range inv.flags {
		if given(f.name) && f.name != planNew.name && f.name != planParallel.name {
			return unusable("--%s is for the plan of one deployment. Leave it out, or --new.", f.name)
		}
	}
	parallel := defaultParallel
	if given(planParallel.name) {
		parallel, _ = strconv.Atoi(inv.flagText(planParallel.name))
	}
	if parallel < 1 || parallel > maxParallel {
		return unusable("--parallel: give a number from 1 to %d.", maxParallel)
	}

	defer inv.untilInterrupt()()
	rows, err := inv.planAllNew(parallel)
	if err != nil {
		return err
	}
	return inv.printFirstPlans(rows)
}

// planAllNew plans the deployments that the caller may plan, and that have never come as far as a plan.
func (inv *invocation) planAllNew(parallel int) ([]firstPlan, error) {
	var caller access.Caller
	if err := inv.get("/me", &caller); err != nil {
		return nil, err
	}
	all, err := client.List[deployment.Summary](inv.ctx, inv.api, "/deployments")
	if err != nil {
		return nil, err
	}
	var (
		group errgroup.Group
		mutex sync.Mutex
		rows  = []firstPlan{}
	)
	group.SetLimit(parallel)
	starts := rate.NewLimiter(rate.Every(startEvery), defaultParallel)
	for _, d := range all {
		if d.LastApply != nil || d.UnderReview != 0 || !caller.Has(access.Deployer, d.Scopes()...) {
			continue
		}
		group.Go(func() error {
			row, err := inv.planIfNew(d, starts)
			if inv.ctx.Err() != nil {
				return inv.ctx.Err()
			}
			if err != nil {
				row.Result, row.Detail = resultFailed, err.Error()
			}
			if row.Result != "" {
				mutex.Lock()
				defer mutex.Unlock()
				rows = append(rows, row)
				inv.note("%s: %s", d.Name, row.Result)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		inv.note("The plans that have started go on. To follow them and start the rest: plangate plan --new")
		return nil, err
	}
	slices.SortFunc(rows, func(a, b firstPlan) int { return strings.Compare(a.Deployment, b.Deployment) })
	return rows, nil
}

// planIfNew follows a deployment's first plan, which it starts unless one is under way. The row has no result if the
// deployment has been planned before.
func (inv *invocation) planIfNew(d deployment.Summary, starts *rate.Limiter) (row firstPlan, err error) {
	row.Deployment = d.Name
	path := client.Path("deployments", d.Name, "operations")
	var earlier []operation.Operation
	if d.Operations > 0 {
		earlier, err = client.List[operation.Operation](inv.ctx, inv.api, path)
		if err != nil {
			return row, err
		}
	}
	for _, op := range earlier {
		switch {
		case op.Preview:
		case op.Plan != nil:
			return row, nil
		case op.Kind == protocol.Plan && !op.Status.Ended():
			row.Operation = op.Number
		}
	}

	var op operation.Detail
	if row.Operation != 0 {
		err = inv.api.DoUnlessBusy(inv.ctx, http.MethodGet, path+client.Path(row.Operation), nil, &op)
	} else {
		if err := starts.Wait(inv.ctx); err != nil {
			return row, err
		}
		err = inv.api.With("Idempotency-Key", rand.Text()).
			DoWithRetry(inv.ctx, http.MethodPost, path, operation.Request{Kind: protocol.Plan}, &op, func(error) {})
	}
	// A plan at the plan gate may wait for days, and must not keep the others from starting.
	if err == nil && (op.Status != operation.Waiting || op.Next.Action == operation.ActionFollow) {
		op, err = inv.api.Follow(inv.ctx, op)
	}
	row.Operation = op.Number
	if err != nil {
		return row, err
	}
	return inv.withOutcome(row, op)
}

func (inv *invocation) withOutcome(row firstPlan, op operation.Detail) (firstPlan, error) {
	switch {
	case op.Status == operation.Waiting:
		row.Result, row.Detail = resultWaiting, op.WaitingFor
	case op.Status == operation.Blocked:
		detail, err := inv.readPlan(op)
		if err != nil {
			return row, err
		}
		for _, finding := range detail.Findings {
			if finding.Level == rules.Block && finding.Waiver == nil && !slices.Contains(row.Guardrails, finding.Guardrail) {
				row.Guardrails = append(row.Guardrails, finding.Guardrail)
			}
		}
		row.Result, row.Detail = resultBlocked, "by "+strings.Join(row.Guardrails, ", ")
	case op.Status != operation.Planned || op.Plan == nil:
		row.Result, row.Detail = resultFailed, cmp.Or(op.Message, string(op.Status))
	case op.Plan.HasChanges:
		row.Result, row.Detail = resultChanges, changeCounts(op.Plan)
	default:
		row.Result = resultNoChanges
	}
	return row, nil
}

func (inv *invocation) printFirstPlans(rows []firstPlan) (err error) {
	counts := map[string]int{}
	table := [][]string{{"DEPLOYMENT", "PLAN", "RESULT", "DETAIL"}}
	for _, row := range rows {
		counts[row.Result]++
		number := ""
		if row.Operation != 0 {
			number = strconv.Itoa(row.Operation)
		}
		table = append(table, []string{row.Deployment, number, row.Result, shorten(row.Detail, 160)})
	}
	switch {
	case inv.asJSON:
		err = inv.printJSON(object{"items": rows})
	case len(rows) == 0:
		inv.note("Every deployment that you may plan has been planned before.")
	default:
		err = inv.printRows(table)
	}
	switch {
	case err != nil:
		return err
	case counts[resultBlocked]+counts[resultFailed] > 0:
		return exit(exitFailed, "Of %s, %d blocked and %d failed. See one with: plangate review DEPLOYMENT NUMBER",
			wording.Count(len(rows), "plan"), counts[resultBlocked], counts[resultFailed])
	case counts[resultWaiting] > 0:
		return exit(exitHeld, "%s cannot start without a person.", wording.Count(counts[resultWaiting], "plan"))
	default:
		return nil
	}
}
