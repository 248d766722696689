// Package environment stores environments. An environment is a named set of gates that its deployments share.
package environment

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Noun names environments in keys, evidence and messages.
const Noun = "environment"

const (
	maxApprovals = 10
	// defaultPlanMinutes is a week, so that a plan can wait for a weekly maintenance window. An old plan is not a risk
	// in itself, because an apply plans again and goes ahead only if the new plan matches.
	defaultPlanMinutes = 7 * 24 * 60
	maxPlanMinutes     = 30 * 24 * 60
	// These limits are short because a fresh apply occupies a CI machine and holds the deployment's lock while it
	// waits.
	defaultFreshMinutes = 15
	maxFreshMinutes     = 240
)

// Gates are what a plan must pass before it is applied.
type Gates struct {
	Approvals         int                `json:"approvals" minimum:"0" maximum:"10" doc:"How many people must approve a plan."`
	AuthorsMayApprove bool               `json:"authors_may_approve,omitempty" doc:"Lets the authors of a change approve its plan."`
	Approvers         []access.Principal `json:"approvers,omitempty" maxItems:"200" doc:"If given, an approver must also be one of these users or in one of these groups."`
	PlanGate          bool               `json:"plan_gate,omitempty" doc:"A plan waits until an approver releases it."`
	TrustPullRequests bool               `json:"trust_pull_requests,omitempty" doc:"Plans pull requests without waiting for a release, unless there is a plan gate. Anyone who can push a branch can then run code with the deployment's credentials."`
	PlanMinutes       int                `json:"plan_minutes,omitempty" minimum:"0" maximum:"43200" doc:"How many minutes a plan and its approvals stay valid; a week if absent."`
	FreshMinutes      int                `json:"fresh_apply_minutes,omitempty" minimum:"0" maximum:"240" doc:"How many minutes a fresh apply keeps its runner and its saved plan while it waits for the gates; 15 if absent."`
	LibraryOnly       bool               `json:"library_modules_only,omitempty" doc:"Root modules in repositories may call only remote modules that are in this tenant's library."`
	Schedule
	Expiry
}

// Environment is a named set of gates.
type Environment struct {
	catalog.Meta
	Description string   `json:"description,omitempty"`
	Gates       Gates    `json:"gates"`
	Steps       []string `json:"steps,omitempty"`
	Freeze      *Freeze  `json:"freeze,omitempty"`
}

// LessStrictThan reports whether the environment lacks a gate or a step that the other has.
func (e Environment) LessStrictThan(other Environment) bool {
	return e.Gates.LessStrictThan(other.Gates) || len(step.Dropped(other.Steps, e.Steps)) > 0
}

// Preset returns the gates of "dev", "test" or "prod".
func Preset(name string) (Gates, bool) {
	gates, ok := map[string]Gates{
		"dev":  {Approvals: 0, AuthorsMayApprove: true},
		"test": {Approvals: 1},
		"prod": {Approvals: 2},
	}[name]
	return gates, ok
}

// PlanLifetime returns how long a plan and its approvals stay valid.
func (g Gates) PlanLifetime() time.Duration {
	return time.Duration(cmp.Or(g.PlanMinutes, defaultPlanMinutes)) * time.Minute
}

// FreshWait is how long a fresh apply waits for its gates.
func (g Gates) FreshWait() time.Duration {
	return time.Duration(cmp.Or(g.FreshMinutes, defaultFreshMinutes)) * time.Minute
}

// AllowsApprover reports whether the environment lets an identity approve. The caller must also check the approver
// role.
func (g Gates) AllowsApprover(identity access.Identity) bool {
	return !identity.Service && (len(g.Approvers) == 0 || slices.ContainsFunc(g.Approvers, identity.Is))
}

// LessStrictThan reports whether these gates allow anything that the other gates forbid.
func (g Gates) LessStrictThan(other Gates) bool {
	unlisted := func(p access.Principal) bool { return !slices.Contains(other.Approvers, p) }
	moreApprovers := len(other.Approvers) > 0 && (len(g.Approvers) == 0 || slices.ContainsFunc(g.Approvers, unlisted))
	return g.Approvals < other.Approvals ||
		(g.AuthorsMayApprove && !other.AuthorsMayApprove) ||
		moreApprovers ||
		(!g.PlanGate && other.PlanGate) ||
		(g.TrustPullRequests && !other.TrustPullRequests) ||
		g.PlanLifetime() > other.PlanLifetime() ||
		(!g.LibraryOnly && other.LibraryOnly) ||
		!g.within(other.Schedule) ||
		g.lessStrictThan(other.Expiry)
}

func (g Gates) check() problem.Fields {
	var faults problem.Fields
	if g.Approvals < 0 || g.Approvals > maxApprovals {
		faults.Add("approvals", "give a number from 0 to %d", maxApprovals)
	}
	if g.PlanMinutes < 0 || g.PlanMinutes > maxPlanMinutes {
		faults.Add("plan_minutes", "give a number from 1 to %d, which is 30 days", maxPlanMinutes)
	}
	if g.FreshMinutes < 0 || g.FreshMinutes > maxFreshMinutes {
		faults.Add("fresh_apply_minutes", "give a number from 1 to %d", maxFreshMinutes)
	}
	for _, principal := range g.Approvers {
		principal.Check("approvers", &faults)
	}
	isGroup := func(p access.Principal) bool { return strings.HasPrefix(string(p), "group:") }
	listed := len(slices.Compact(slices.Sorted(slices.Values(g.Approvers))))
	if listed > 0 && listed < g.Approvals && !slices.ContainsFunc(g.Approvers, isGroup) {
		faults.Add("approvers", "fewer people are listed than must approve, so no plan could pass; add users or a group")
	}
	g.Schedule.check(&faults)
	g.Expiry.check(&faults)
	return faults
}

// Freeze stops every apply, break-glass included.
type Freeze struct {
	Reason string         `json:"reason" minLength:"1" maxLength:"1000"`
	Until  time.Time      `json:"until,omitzero" doc:"When the freeze ends by itself. If absent, it lasts until someone lifts it."`
	By     evidence.Actor `json:"by,omitzero" readOnly:"true"`
}

// IsActive reports whether there is a freeze and it is in force.
func (f *Freeze) IsActive(now time.Time) bool {
	return f != nil && (f.Until.IsZero() || now.Before(f.Until))
}

// RequestedBy validates a requested freeze, and returns a copy that names the caller. A nil freeze, which asks to lift
// the current one, gives nil.
func (f *Freeze) RequestedBy(caller access.Caller, now time.Time) (*Freeze, error) {
	if f == nil {
		return nil, nil
	}
	var faults problem.Fields
	if strings.TrimSpace(f.Reason) == "" {
		faults.Add("reason", "say why, since everyone whose apply is held will read it")
	}
	if !f.IsActive(now) {
		faults.Add("until", "this time has passed; give a later one, or leave it out")
	}
	if len(faults) > 0 {
		return nil, faults.Err()
	}
	return &Freeze{Reason: f.Reason, Until: f.Until, By: caller.Actor()}, nil
}

// Verb returns the evidence verb for setting this freeze.
func (f *Freeze) Verb() string {
	if f == nil {
		return "unfrozen"
	}
	return "frozen"
}
