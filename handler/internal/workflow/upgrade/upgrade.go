// Package upgrade moves many deployments to new versions of modules, or of an engine, in one review.
//
// An upgrade adds no new way to apply. Each member is planned, approved and applied by ordinary operations, under its
// own gates. The upgrade only decides when each operation starts. That logic is in progress.go, which does no I/O.
package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/shape"
)

// Noun names upgrades in keys, evidence and messages.
const Noun = "upgrade"

// Status is the stage that an upgrade has reached.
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
	Remaining   []string       `json:"remaining_environments,omitempty" doc:"The environments that the rollout has not finished, in order."`
	Incomplete  bool           `json:"incomplete,omitempty" doc:"True if a member was refused, was blocked or failed."`
	RequestedBy evidence.Actor `json:"requested_by"`
	CreatedAt   time.Time      `json:"created_at"`
	UpdatedAt   time.Time      `json:"updated_at" doc:"When this summary last changed."`

	// Withdrawn is never stored.
	Withdrawn []module.Withdrawal `json:"withdrawn_modules,omitempty" doc:"Those of its versions that are deprecated or revoked now."`
}

// IsRevoked reports whether the upgrade has not ended, and one of its versions has been revoked.
func (s Summary) IsRevoked() bool {
	return s.Status != Done && s.Status != Canceled &&
		slices.ContainsFunc(s.Withdrawn, func(w module.Withdrawal) bool { return w.Status == module.Revoked })
}

func (s Summary) pins() (pins []module.Pin) {
	for _, name := range slices.Sorted(maps.Keys(s.Modules)) {
		pins = append(pins, module.Pin{Module: name, Version: s.Modules[name]})
	}
	return pins
}

// Upgrade is an upgrade as one caller sees it: its counts and groups hold only the members that they may see.
type Upgrade struct {
	Summary
	Counts   map[MemberStatus]int `json:"counts" doc:"How many members have each status."`
	Groups   []Group              `json:"groups" nullable:"false" doc:"Blocked and dangerous groups come first, and then the largest."`
	HaltedBy *Member              `json:"halted_by,omitempty"`

	Refusals Refusals `json:"refusals,omitzero" doc:"Why the caller cannot act on it."`
}

// OnlyRevokedLeft reports whether the upgrade has plans on a revoked version, and no others that it could apply.
func (u Upgrade) OnlyRevokedLeft() bool {
	return slices.ContainsFunc(u.Groups, func(g Group) bool { return g.Review.Revoked > 0 }) &&
		!slices.ContainsFunc(u.Groups, func(g Group) bool { return g.Review.Open > 0 })
}

// Refusals says what the service would answer if the caller acted on an upgrade now. An empty one means that they can.
type Refusals struct {
	RollOut string `json:"roll_out,omitempty"`
	Resume  string `json:"resume,omitempty"`
	Cancel  string `json:"cancel,omitempty"`
}

// Group is the members whose plans have the same shape.
type Group struct {
	Likeness
	Size         int                  `json:"size"`
	Counts       map[MemberStatus]int `json:"counts" doc:"How many members have each status."`
	Environments []string             `json:"environments" nullable:"false"`
	Fingerprint  string               `json:"fingerprint" doc:"A digest of these members and their plans. A vote must include it."`
	Review       Review               `json:"review"`
}

// Likeness is a summary of a [shape.Shape].
type Likeness struct {
	ID         string         `json:"id"`
	Sentence   string         `json:"sentence" example:"replaces 1 azurerm_postgresql_flexible_server" doc:"What each member's plan does, dangers first."`
	Dangerous  bool           `json:"dangerous,omitempty" doc:"True if the plans delete, replace, forget or run something."`
	FirstApply bool           `json:"first_apply,omitempty" doc:"True if the members have no infrastructure yet, so that a rollout builds them."`
	Verdict    report.Verdict `json:"verdict" enum:"accepted,review,blocked"`
}

// IsRoutine reports whether a rollout should take the group unless someone says otherwise: it has plans that can be
// applied, nobody has objected to them, and they neither endanger objects nor build a deployment from nothing.
func (g Group) IsRoutine() bool {
	return g.Review.Open > 0 && g.Review.Rejected == 0 && g.Review.Revoked == 0 && !g.Dangerous && !g.FirstApply &&
		g.Verdict == report.Accepted
}

// GroupDetail is a group with its shape.
type GroupDetail struct {
	Group
	shape.Shape
}

// MemberStatus is the stage that one deployment has reached in an upgrade.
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
	WaitingFor  string       `json:"waiting_for,omitempty" doc:"What the member waits for. Only the list of members includes this."`
	Group       string       `json:"group,omitempty"`
	FirstApply  bool         `json:"first_apply,omitempty" doc:"True if the deployment has no infrastructure yet, so that a rollout builds it."`
	Plan        int          `json:"plan,omitempty" doc:"The number of the member's plan operation."`
	Fingerprint string       `json:"fingerprint,omitempty" doc:"The fingerprint of the member's plan."`
	Apply       int          `json:"apply,omitempty" doc:"The number of the member's apply operation."`
}

// member is a member as it is stored, in a row of its own.
type member struct {
	Member
	// Index is the member's position among the upgrade's members, which are sorted by name.
	Index    int      `json:"index"`
	ID       string   `json:"id"`
	Likeness Likeness `json:"likeness,omitzero"`
	// FailingSince is when the member's plan first failed to start.
	FailingSince time.Time `json:"troubled_since,omitzero"`

	// scopesNow are the deployment's scopes today, which differ from the member's if it has moved to another environment.
	// They are nil unless they have been read, and for a deployment that has been deleted.
	scopesNow []access.Scope
}

func (m member) scopes() []access.Scope {
	return []access.Scope{access.Deployment(m.Deployment, m.ID), access.Environment(m.Environment)}
}

// maxMessage keeps a member's row small. The operation has the whole message.
const maxMessage = 2000

// withStatus returns the member with a status and the reason for it. The reason is made one line, for lists.
func (m member) withStatus(status MemberStatus, why string) member {
	lines := slices.Compact(strings.FieldsFunc(why, func(r rune) bool { return r == '\n' || r == '\r' }))
	m.Status, m.Message = status, fmt.Sprintf("%.*s", maxMessage, strings.Join(lines, " "))
	return m
}

// isSetback reports whether the status leaves a member behind although it should have been upgraded.
func (s MemberStatus) isSetback() bool {
	return s == MemberRefused || s == MemberBlocked || s == MemberFailed
}

// rank orders the statuses. A member's rank never falls, so a late or repeated step does no harm.
func (s MemberStatus) rank() int {
	order := []MemberStatus{MemberPending, MemberPlanning, MemberPlanned, MemberApplying}
	if i := slices.Index(order, s); i >= 0 {
		return i
	}
	return len(order)
}
