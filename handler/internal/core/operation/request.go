package operation

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Request asks for an operation.
type Request struct {
	Kind       protocol.Kind `json:"kind" enum:"plan,apply,validate,drift,unlock"`
	Destroy    bool          `json:"destroy,omitempty" doc:"Plans, or confirms the apply of, the removal of everything."`
	Replace    []string      `json:"replace,omitempty" maxItems:"100" doc:"For a plan: addresses to replace although they have not changed."`
	Upgrade    bool          `json:"upgrade,omitempty" doc:"For a plan: take the newest providers and modules that the code allows. They become current when it is applied."`
	Promote    bool          `json:"promote,omitempty" doc:"For a plan: first take the version that was last applied in the deployment that promote_from names."`
	Commit     string        `json:"commit,omitempty" maxLength:"250" doc:"For a plan: first move to this commit of the deployment's branch, given by its id or a tag."`
	Fresh      bool          `json:"fresh,omitempty" doc:"For an apply, in place of plan: make a plan, hold it for review for a limited time, and apply that very file."`
	Plan       int           `json:"plan,omitempty" doc:"For an apply: the number of the operation whose plan was reviewed."`
	Wait       bool          `json:"wait,omitempty" doc:"For an apply: start once it is approved and the window is open, rather than be refused now."`
	BreakGlass string        `json:"break_glass,omitempty" maxLength:"1000" doc:"For an apply: the reason to skip approvals and windows. It takes the break-glass role."`
	StateLock  string        `json:"state_lock,omitempty" maxLength:"200" doc:"For an unlock: the id of the stranded lock, as a failed operation shows it. It takes an admin."`
}

var kinds = []protocol.Kind{protocol.Plan, protocol.Apply, protocol.Validate, Drift, protocol.Unlock}

// Validate refuses a request whose fields do not fit together.
func (r Request) Validate() error {
	var faults problem.Fields
	only := func(field string, given bool, fit ...protocol.Kind) {
		if given && !slices.Contains(fit, r.Kind) {
			faults.Add(field, "this belongs to an operation of kind %s; leave it out", fit[0])
		}
	}
	only("destroy", r.Destroy, protocol.Plan, protocol.Apply)
	only("replace", len(r.Replace) > 0 && !r.Fresh, protocol.Plan)
	only("upgrade", r.Upgrade && !r.Fresh, protocol.Plan)
	only("promote", r.Promote && !r.Fresh, protocol.Plan)
	only("commit", r.Commit != "" && !r.Fresh, protocol.Plan)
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
	case r.Promote && (r.Commit != "" || r.Upgrade || r.Destroy):
		faults.Add("promote", "a promotion decides the code and its resolution; leave out commit, upgrade and destroy")
	case r.Destroy && len(r.Replace) > 0:
		faults.Add("replace", "a destroy replaces nothing; leave this out")
	case r.BreakGlass != "" && strings.TrimSpace(r.BreakGlass) == "":
		faults.Add("break_glass", "say why the gates must be skipped")
	}
	return faults.Err()
}

// Ballot is an approver's answer to a plan.
type Ballot struct {
	Decision    gate.Decision `json:"decision,omitempty" enum:"approve,reject" doc:"approve if absent."`
	Comment     string        `json:"comment,omitempty" maxLength:"2000" doc:"Needed to reject."`
	Fingerprint string        `json:"fingerprint,omitempty" doc:"If given, the vote is refused unless the plan has this fingerprint."`
	Acknowledge []string      `json:"acknowledge,omitempty" doc:"The id of every finding at the review level."`
}

// AfterReview is what someone says of an apply afterwards.
type AfterReview struct {
	Comment string `json:"comment" maxLength:"2000"`
}

// What an admin can lift.
const (
	LiftAuthorship = "authorship"
	LiftRejection  = "rejection"
)

// LiftRequest asks to set aside what keeps a small team from a plan's approval.
type LiftRequest struct {
	What   string           `json:"what" enum:"authorship,rejection" doc:"Another person's indirect authorship, or an absent person's rejection."`
	User   access.Principal `json:"user" example:"user:4711"`
	Reason string           `json:"reason" maxLength:"1000"`
}

// Subject returns the id of the user.
func (r LiftRequest) Subject() string {
	return strings.TrimPrefix(string(r.User), string(access.User("")))
}

// Validate refuses a request that lacks something.
func (r LiftRequest) Validate() error {
	var faults problem.Fields
	if r.What != LiftAuthorship && r.What != LiftRejection {
		faults.Add("what", "choose authorship or rejection")
	}
	if r.Subject() == "" || r.User != access.User(r.Subject()) {
		faults.Add("user", `write "user:ID", as the plan's review shows it`)
	}
	if strings.TrimSpace(r.Reason) == "" {
		faults.Add("reason", "say why, since this is recorded as a loosening of the gates")
	}
	return faults.Err()
}
