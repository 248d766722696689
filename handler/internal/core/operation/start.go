package operation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Request asks for an operation.
type Request struct {
	Kind       protocol.Kind `json:"kind" enum:"plan,apply,validate,drift,unlock"`
	Destroy    bool          `json:"destroy,omitempty" doc:"Plans, or confirms the apply of, the removal of everything."`
	Replace    []string      `json:"replace,omitempty" maxItems:"100" doc:"For a plan: addresses to replace although they have not changed."`
	Upgrade    bool          `json:"upgrade,omitempty" doc:"For a plan: take the newest providers and modules that the code allows. They become current when it is applied."`
	Fresh      bool          `json:"fresh,omitempty" doc:"For an apply, in place of plan: make a plan, hold it for review for a limited time, and apply that very file."`
	Plan       int           `json:"plan,omitempty" doc:"For an apply: the number of the operation whose plan was reviewed."`
	Wait       bool          `json:"wait,omitempty" doc:"For an apply: start once it is approved and the window is open, rather than be refused now."`
	BreakGlass string        `json:"break_glass,omitempty" maxLength:"1000" doc:"For an apply: the reason to skip approvals and windows. It takes the break-glass role."`
	StateLock  string        `json:"state_lock,omitempty" maxLength:"200" doc:"For an unlock: the id of the stranded lock, as a failed operation shows it. It takes an admin."`
}

var kinds = []protocol.Kind{protocol.Plan, protocol.Apply, protocol.Validate, Drift, protocol.Unlock}

func (r Request) check() error {
	var faults problem.Fields
	only := func(field string, given bool, fit ...protocol.Kind) {
		if given && !slices.Contains(fit, r.Kind) {
			faults.Add(field, "this belongs to an operation of kind %s; leave it out", fit[0])
		}
	}
	only("destroy", r.Destroy, protocol.Plan, protocol.Apply)
	only("replace", len(r.Replace) > 0 && !r.Fresh, protocol.Plan)
	only("upgrade", r.Upgrade && !r.Fresh, protocol.Plan)
	only("fresh", r.Fresh, protocol.Apply)
	only("plan", r.Plan != 0, protocol.Apply)
	only("wait", r.Wait, protocol.Apply)
	only("break_glass", r.BreakGlass != "", protocol.Apply)
	only("state_lock", r.StateLock != "", protocol.Unlock)
	switch {
	case !slices.Contains(kinds, r.Kind):
		faults.Add("kind", "choose plan, apply, validate, drift or unlock; destroy is a flag on the first two")
	case r.Fresh && r.Plan != 0:
		faults.Add("plan", "a fresh apply makes its own plan; leave this out")
	case r.Kind == protocol.Apply && !r.Fresh && r.Plan < 1:
		faults.Add("plan", "give the number of the operation whose plan is to be applied")
	case r.Kind == protocol.Unlock && r.StateLock == "":
		faults.Add("state_lock", "give the id of the lock, as the operation that met it shows it")
	case r.Destroy && len(r.Replace) > 0:
		faults.Add("replace", "a destroy replaces nothing; leave this out")
	case r.BreakGlass != "" && strings.TrimSpace(r.BreakGlass) == "":
		faults.Add("break_glass", "say why the gates must be skipped")
	}
	return faults.Err()
}

// Start records an operation and dispatches it, unless it has to wait. A request that repeats an idempotency key gets
// the operation that the first one made.
func (s *Service) Start(
	ctx context.Context, caller access.Caller, name string, request Request, idempotencyKey string,
) (Detail, error) {
	d, err := s.Records.Open(ctx, caller, name, access.Deployer)
	if err := cmp.Or(err, request.check()); err != nil {
		return Detail{}, err
	}
	var upgraded *deployment.Draft
	if request.Kind == protocol.Validate || request.Kind == protocol.Plan || request.Fresh {
		d, upgraded, err = s.catchUp(ctx, caller, d, request)
		if err != nil {
			return Detail{}, err
		}
	}
	sub, err := s.start(ctx, d, caller.Subject, idempotencyKey, request, func(tx *deployment.Tx) (*record, error) {
		if err := tx.Admit(caller, access.Deployer); err != nil {
			return nil, err
		}
		op, err := s.draft(ctx, tx, caller, request)
		if err != nil {
			return nil, err
		}
		if upgraded != nil {
			// If there has been an edit since the draft was made, the plan is superseded at once.
			op.Draft, op.Content, op.Revision = upgraded, upgraded.Pin(), upgraded.Base
		}
		return op, s.begin(ctx, tx, op, request.Wait)
	})
	if err != nil {
		return Detail{}, err
	}
	return s.detail(ctx, sub)
}

// webhooks knows the repositories whose pushes should be heard of.
type webhooks interface {
	Covers(ctx context.Context, tenant, repositoryURL string) (bool, error)
}

// catchUp brings a deployment up to date before a plan or a validation, and drafts what an upgrade would make of its
// Resources, if that differs.
func (s *Service) catchUp(
	ctx context.Context, caller access.Caller, d deployment.Record, request Request,
) (deployment.Record, *deployment.Draft, error) {
	content, err := s.Records.Content(ctx, d, d.Pin())
	if err != nil {
		return d, nil, err
	}
	if content.Source == nil && request.Upgrade {
		draft, differs, err := s.Deployments.DraftLatestResolutions(ctx, caller, d)
		if !differs {
			return d, nil, err
		}
		return d, &draft, err
	}
	if content.Source != nil && !request.Destroy {
		d, err = s.takeHead(ctx, caller, d, content.Source.Repository, request.Kind != protocol.Validate)
		if err != nil {
			return d, nil, err
		}
	}
	if len(content.VariableSets) > 0 {
		d, err = s.Deployments.FollowSets(ctx, d)
	}
	return d, nil, err
}

// takeHead takes in a commit that no webhook has reported. Whoever asks answers for it, and so does its unknown pusher
// if a webhook should have named one: otherwise losing a delivery would let that pusher approve.
func (s *Service) takeHead(
	ctx context.Context, caller access.Caller, d deployment.Record, repository source.Repository, toPlan bool,
) (deployment.Record, error) {
	watched, err := s.Webhooks.Covers(ctx, d.Tenant, repository.URL)
	if err != nil {
		return d, err
	}
	return s.Deployments.Sync(ctx, d, deployment.Push{By: caller.Actor(), Asker: caller, Watched: watched, ToPlan: toPlan})
}

// draft makes the record of a request.
func (s *Service) draft(
	ctx context.Context, tx *deployment.Tx, caller access.Caller, request Request,
) (*record, error) {
	op := newRecord(tx, request.Kind, caller.Actor())
	op.Destroy, op.Replace, op.Requester = request.Destroy, request.Replace, &caller.Identity
	op.Upgrade, op.Fresh = request.Upgrade, request.Fresh
	if request.BreakGlass != "" {
		op.BreakGlass = &BreakGlass{Reason: request.BreakGlass}
		if err := caller.Require(access.BreakGlass, tx.Deployment.Scopes()...); err != nil {
			return nil, err
		}
	}
	switch {
	case op.Kind == Drift:
		return op, op.checkDrift(tx.Deployment)
	case op.Kind == protocol.Unlock:
		return op, s.draftUnlock(ctx, tx.Deployment, caller, op, request.StateLock)
	case !op.repeatsPlan():
		if op.asksForMore() || !tx.Deployment.HasEditsToApply() {
			op.Initiators = op.askedBy(caller.Actor())
		}
		if op.proposes() && len(op.Initiators) > 0 {
			return op, s.WarnOfAsking(ctx, caller, tx.Deployment)
		}
		return op, nil
	}
	planned, err := readOperation(ctx, tx, request.Plan)
	if err != nil {
		return nil, catalog.Referred("plan", err)
	}
	if err := planned.requirePlan(); err != nil {
		return nil, err
	}
	if planned.Draft != nil && planned.Preview {
		return nil, problem.New(problem.Conflict, "preview",
			"%s previews a pull request or an upgrade, and cannot be applied. Merge it, or roll the upgrade out.",
			planned.Title())
	}
	if planned.Destroy != request.Destroy {
		return nil, problem.InField("destroy", "the plan of #%d has destroy set to %t; say the same here", planned.Number,
			planned.Destroy)
	}
	op.follow(planned)
	return op, nil
}

// asksForMore reports whether the operation does something that needs no edit, so that asking for it makes an author.
func (o *record) asksForMore() bool { return o.Destroy || o.Upgrade || len(o.Replace) > 0 }

func newRecord(tx *deployment.Tx, kind protocol.Kind, by evidence.Actor) *record {
	d := tx.Deployment
	return &record{Content: d.Pin(), Environment: d.Environment, Operation: Operation{
		Deployment: d.Name, Number: d.Operations + 1, Kind: kind, Status: Waiting, RequestedBy: by,
		Revision: d.Revision.Number, CreatedAt: tx.Now,
	}}
}

// follow makes the operation the apply of another's plan.
func (o *record) follow(planned *record) {
	o.Applies, o.Wanted = planned.Number, planned.Plan.Fingerprint
	o.Destroy, o.Replace, o.Upgrade, o.Initiators = planned.Destroy, planned.Replace, planned.Upgrade, planned.Initiators
	o.Content, o.Kept = planned.Content, []string{planned.Resolution.Digest}
	if !planned.Preview {
		o.Draft = planned.Draft
	}
}

func (o Operation) requirePlan() error {
	if o.Plan != nil {
		return nil
	}
	advice := "Make a new plan."
	if !o.Status.Ended() {
		advice = "Wait until it has planned, and read the plan first."
	}
	return problem.New(problem.Conflict, "no_plan", "%s is %s and has no plan. %s", o.Title(), o.Status, advice)
}
