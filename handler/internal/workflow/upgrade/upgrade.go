// Package upgrade moves many deployments to new versions of modules, or of an engine, in one review.
//
// It adds no way to apply. Each member is planned, approved and applied by ordinary operations under its own gates,
// and an upgrade only decides which of them start when. That is in progress.go, which does no I/O.
package upgrade

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Noun names upgrades in keys, evidence and messages.
const Noun = "upgrade"

// Status is where an upgrade is in its life.
//
//	planning → ready ⇄ rolling_out ⇄ halted
//	                   rolling_out → done
//
// It is done when no member is left to apply, and can be canceled until then.
type Status string

// The statuses of an upgrade.
const (
	Planning   Status = "planning"
	Ready      Status = "ready"
	RollingOut Status = "rolling_out"
	Halted     Status = "halted"
	Done       Status = "done"
	Canceled   Status = "canceled"
)

// Summary is an upgrade without its members.
type Summary struct {
	Name string `json:"name"`
	deployment.Target
	AtOnce      int            `json:"at_once"`
	Status      Status         `json:"status" enum:"planning,ready,rolling_out,halted,done,canceled"`
	Remaining   []string       `json:"remaining_environments,omitempty" doc:"What the rollout has yet to finish, in order."`
	RequestedBy evidence.Actor `json:"requested_by"`
	CreatedAt   time.Time      `json:"created_at"`
	UpdatedAt   time.Time      `json:"updated_at"`
}

// Upgrade is an upgrade as one caller sees it: its counts and groups hold only the members that they may see.
type Upgrade struct {
	Summary
	Counts   map[MemberStatus]int `json:"counts" doc:"How many members have each status."`
	Groups   []Group              `json:"groups" nullable:"false" doc:"The blocked and the dangerous first, then the largest."`
	HaltedBy *Member              `json:"halted_by,omitempty"`
}

// Group is the members whose plans have the same shape.
type Group struct {
	Likeness
	Size         int                  `json:"size"`
	Counts       map[MemberStatus]int `json:"counts" doc:"How many members have each status."`
	Environments []string             `json:"environments" nullable:"false"`
	Fingerprint  string               `json:"fingerprint" doc:"Covers these members and their plans. A vote must quote it."`
}

// Likeness sums up a shape.
type Likeness struct {
	ID        string         `json:"id"`
	Sentence  string         `json:"sentence" example:"replaces 1 azurerm_postgresql_flexible_server" doc:"What each member's plan does, dangers first."`
	Dangerous bool           `json:"dangerous,omitempty" doc:"It deletes, replaces, forgets or runs something."`
	Verdict   report.Verdict `json:"verdict" enum:"accepted,review,blocked"`
}

// GroupDetail is a group with its shape.
type GroupDetail struct {
	Group
	Shape
}

// MemberStatus is where one deployment is in an upgrade.
type MemberStatus string

// The statuses of a member.
const (
	MemberPending  MemberStatus = "pending"
	MemberPlanning MemberStatus = "planning"
	MemberPlanned  MemberStatus = "planned"
	// MemberQueued is a planned member that the rollout has yet to start. It is shown and never stored.
	MemberQueued   MemberStatus = "queued"
	MemberApplying MemberStatus = "applying"
	MemberApplied  MemberStatus = "applied"
	MemberSkipped  MemberStatus = "skipped"
	MemberRefused  MemberStatus = "refused"
	MemberBlocked  MemberStatus = "blocked"
	MemberFailed   MemberStatus = "failed"
)

// Member is one deployment in an upgrade.
type Member struct {
	Deployment  string       `json:"deployment"`
	Environment string       `json:"environment"`
	Status      MemberStatus `json:"status" enum:"pending,planning,planned,queued,applying,applied,skipped,refused,blocked,failed" doc:"refused means that it could not be moved to the new versions, and was never planned."`
	Message     string       `json:"message,omitempty" doc:"Why it was skipped, was refused, failed or is still pending."`
	WaitingFor  string       `json:"waiting_for,omitempty" doc:"Only in the list of members."`
	Group       string       `json:"group,omitempty"`
	Plan        int          `json:"plan,omitempty" doc:"The number of the deployment's operation."`
	Fingerprint string       `json:"fingerprint,omitempty" doc:"That of its plan."`
	Apply       int          `json:"apply,omitempty" doc:"The number of the deployment's operation."`
}

// member is a member as it is stored, in a row of its own.
type member struct {
	Member
	// Index is its place in the upgrade, by name.
	Index    int      `json:"index"`
	ID       string   `json:"id"`
	Likeness Likeness `json:"likeness,omitzero"`
	// TroubledSince is when its plan first could not be started.
	TroubledSince time.Time `json:"troubled_since,omitzero"`
}

func (m member) scopes() []access.Scope {
	return []access.Scope{access.Deployment(m.Deployment, m.ID), access.Environment(m.Environment)}
}

// maxMessage keeps a member's row small. The operation has the whole message.
const maxMessage = 2000

// ended returns the member in a status that needs a reason.
func (m member) ended(status MemberStatus, why string) member {
	m.Status, m.Message = status, fmt.Sprintf("%.*s", maxMessage, why)
	return m
}

// rank orders the statuses. A member only ever moves up, which is what makes a late or repeated step harmless.
func (s MemberStatus) rank() int {
	order := []MemberStatus{MemberPending, MemberPlanning, MemberPlanned, MemberApplying}
	if i := slices.Index(order, s); i >= 0 {
		return i
	}
	return len(order)
}
