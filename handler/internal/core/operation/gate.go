package operation

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// gates is everything that decides whether a plan may be applied, as read at one moment.
type gates struct {
	now         time.Time
	deployment  deployment.Record
	environment environment.Environment
	tenant      tenant.Settings
	review      *review
	// approvers holds the voters who may approve the deployment now, by the roles and groups that they still have.
	approvers map[string]bool
	authors   []Author
	// outside holds what stands against the apply elsewhere: a revoked module, a disabled connection, an unprotected
	// state container, a requester who has lost a role.
	outside []Hold
}

// attempt is a wish to apply one operation's plan.
type attempt struct {
	plan        int
	fingerprint string
	breakGlass  bool
}

// pass is the gate's yes, with the grounds for it. It goes into the evidence of the grant.
type pass struct {
	At                 time.Time        `json:"at"`
	Fingerprint        string           `json:"fingerprint"`
	Approvers          []evidence.Actor `json:"approvers"`
	Authors            []Author         `json:"authors"`
	Environment        string           `json:"environment"`
	EnvironmentEdition catalog.Edition  `json:"environment_edition"`
	TenantEdition      catalog.Edition  `json:"tenant_edition"`
	BreakGlass         bool             `json:"break_glass,omitempty"`
	// NoChanges is true if the plan passed without the usual approvals because it is empty.
	NoChanges bool `json:"no_changes,omitempty"`
}

// check is the one gate to an apply. It is asked when an apply is requested, while it waits, and last with the
// apply's own fresh plan under review, in the transaction that grants. The pass is valid only if there is no hold.
func (g gates) check(a attempt) (pass, []Hold) {
	if hold, closed := g.closed(a.plan, a.fingerprint); closed {
		return pass{}, []Hold{hold}
	}
	holds := slices.Clone(g.outside)
	if g.review.Verdict != report.Accepted && g.review.Verdict != report.Review {
		holds = append(holds,
			Hold{Code: "blocked", Message: "a guardrail blocks the plan; fix what it found, and plan again"})
	}
	holds = append(holds, frozen("the tenant", g.tenant.Freeze, g.now)...)
	holds = append(holds, frozen(g.environment.Name, g.environment.Freeze, g.now)...)
	if !a.breakGlass {
		holds = slices.Concat(holds, g.votes(), g.window())
	}
	if len(holds) > 0 {
		return pass{}, holds
	}
	return pass{
		At: g.now, Fingerprint: a.fingerprint, Approvers: g.counted(), Authors: append([]Author{}, g.authors...),
		Environment: g.environment.Name, EnvironmentEdition: g.environment.Edition, TenantEdition: g.tenant.Edition,
		BreakGlass: a.breakGlass, NoChanges: g.review.Empty && len(g.counted()) < g.environment.Gates.Approvals,
	}, nil
}

// closed says why an operation's plan can be neither approved nor applied, if that is so.
func (g gates) closed(number int, fingerprint string) (Hold, bool) {
	code, message := "", ""
	switch r := g.review; {
	case g.deployment.Deleted:
		code, message = "plan_superseded", "the deployment has been deleted"
	case r == nil:
		code, message = "plan_closed", fmt.Sprintf("the plan of #%d has been used or has expired; make a new plan", number)
	case !r.covers(number, fingerprint):
		code, message = "plan_superseded", fmt.Sprintf("the plan of #%d has been superseded; review #%d instead", number,
			r.Latest)
	case r.Revision != g.deployment.Revision.Number:
		code, message = "plan_superseded", fmt.Sprintf("the deployment has been edited since #%d; make a new plan", number)
	case r.expired(g.environment.Gates.PlanLifetime(), g.now):
		code, message = "plan_expired", fmt.Sprintf("the plan of #%d has expired; make a new plan", number)
	}
	return Hold{Code: code, Message: message}, code != ""
}

func (g gates) votes() []Hold {
	var holds []Hold
	for _, v := range g.review.Votes {
		if v.Decision == Reject && g.approvers[v.By.Subject] {
			holds = append(holds,
				Hold{Code: codeRejected, Temporary: true, Message: fmt.Sprintf("%s rejected it: %s", v.By.Name, v.Comment)})
		}
	}
	if g.needed() > 0 {
		holds = append(holds, g.unlinked()...)
	}
	if have := len(g.counted()); have < g.needed() {
		message := "needs " + plural(g.needed()-have, have > 0, "approval")
		if g.environment.Gates.Approvals == 0 {
			message = "needs an approver to acknowledge its findings"
		}
		holds = append(holds, Hold{Code: codeApproval, Temporary: true, Message: message})
	}
	return holds
}

// needed is how many approvals the plan needs. A finding at the review level needs one even where nothing else does.
func (g gates) needed() int {
	switch {
	case g.review.Findings != "":
		return max(1, g.environment.Gates.Approvals)
	case g.review.Empty:
		return 0
	default:
		return g.environment.Gates.Approvals
	}
}

// counted returns those whose approval counts now.
func (g gates) counted() []evidence.Actor {
	counted := []evidence.Actor{}
	for _, v := range g.review.Votes {
		if v.Decision == Approve && g.discounted(v) == "" {
			counted = append(counted, v.actor())
		}
	}
	return counted
}

// discounted says why a vote does not count now, or returns "".
func (g gates) discounted(v vote) string {
	switch {
	case !g.approvers[v.By.Subject]:
		return "may no longer approve in " + g.environment.Name
	case v.Decision == Reject:
		return ""
	case !g.now.Before(v.At.Add(g.environment.Gates.PlanLifetime())):
		return "is older than a plan may be in " + g.environment.Name
	case g.barredAsAuthor(v.By.Subject):
		return "is an author of this change"
	case g.review.Findings != "" && v.Findings != g.review.Findings:
		return "has not acknowledged the findings as they are now"
	default:
		return ""
	}
}

func (g gates) barredAsAuthor(subject string) bool { return len(g.barring(subject)) > 0 }

// barring returns the authors who keep a subject from approving: that user, and their git accounts.
func (g gates) barring(subject string) []Author {
	return slices.DeleteFunc(slices.Clone(g.authors), func(a Author) bool {
		return g.environment.Gates.AuthorsMayApprove || a.User != access.User(subject) || a.Lifted != nil
	})
}

// unlinked holds a change while one of its pushers could be any of the approvers.
func (g gates) unlinked() []Hold {
	var holds []Hold
	for _, a := range g.authors {
		if a.User == "" && !g.environment.Gates.AuthorsMayApprove {
			holds = append(holds, Hold{
				Code: "unlinked_pusher", Temporary: true,
				Message: fmt.Sprintf("needs an admin to link the pusher %s (%s) to a user who has signed in "+
					"or, if it is a bot or has left, to a service identity", a.Name, a.ID),
			})
		}
	}
	return holds
}

func (g gates) window() []Hold {
	opens, err := g.environment.Gates.Opens(g.now)
	switch {
	case err != nil:
		return []Hold{{Code: "window_closed", Message: "the maintenance windows cannot be read: " + err.Error()}}
	case !opens.After(g.now):
		return nil
	}
	hold := Hold{
		Code: "window_closed", Temporary: true, Until: opens,
		Message: fmt.Sprintf("the window opens %s (%s)", opens.Format("Mon 15:04"), g.environment.Gates.TimeZone),
	}
	if g.review.expired(g.environment.Gates.PlanLifetime(), opens) {
		hold.Temporary, hold.Message = false, hold.Message+", after this plan expires; plan again nearer the time"
	}
	return []Hold{hold}
}

func frozen(what string, freeze *environment.Freeze, now time.Time) []Hold {
	if !freeze.Holds(now) {
		return nil
	}
	return []Hold{
		{Code: "frozen", Temporary: true, Until: freeze.Until, Message: fmt.Sprintf("%s is frozen: %s", what, freeze.Reason)},
	}
}
