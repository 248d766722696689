package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Decision is how someone voted.
type Decision string

// The decisions.
const (
	Approve Decision = "approve"
	Reject  Decision = "reject"
)

// ReviewRecord is the one plan of a deployment that may be approved and applied. Votes belong to the plan's
// fingerprint and not to an operation, so they last through any number of plans that come out the same.
type ReviewRecord struct {
	Fingerprint string `json:"fingerprint"`
	// Changes is the digest of the planned changes alone, to which rejections belong.
	Changes string `json:"changes,omitempty"`
	// First and Latest are the first and the last operation of an unbroken series that made this fingerprint.
	First    int            `json:"first"`
	Latest   int            `json:"latest"`
	Revision int            `json:"revision"`
	Verdict  report.Verdict `json:"verdict"`
	// Findings is the digest of the findings that approvers must acknowledge, or empty if there are none.
	Findings string    `json:"findings,omitempty"`
	MadeAt   time.Time `json:"made_at"`
	// Initiators are authors because they asked for the plan. Indirect authors changed a connection or module of it.
	Initiators []Authorship       `json:"initiators,omitempty"`
	Indirect   []Authorship       `json:"indirect,omitempty"`
	Votes      []VoteRecord       `json:"votes,omitempty"`
	Lifts      []Lift             `json:"lifts,omitempty"`
	Earlier    []EarlierRejection `json:"earlier,omitempty"`
	// Empty is true if the plan changes nothing, and so counts as applied.
	Empty bool `json:"empty,omitempty"`
	// Drift is true if no person made the plan or waits for its apply, so that a later drift check may take its place.
	Drift bool `json:"drift,omitempty"`
	// Expiry is true if the plan is the destroy that the deployment's end date calls for. OnlyDestructive is true if all
	// that needs acknowledging is that it destroys things.
	Expiry          bool `json:"expiry,omitempty"`
	OnlyDestructive bool `json:"only_destructive,omitempty"`
	// Scheduled is the apply that waits for this plan's gates, or 0.
	Scheduled int `json:"scheduled,omitempty"`
}

// VoteRecord is one person's vote, as it is stored.
type VoteRecord struct {
	// By is the whole identity, so that the voter's roles can be checked again at the grant.
	By       access.Identity `json:"by"`
	Decision Decision        `json:"decision"`
	Comment  string          `json:"comment,omitempty"`
	// Findings is the digest of the findings that the voter acknowledged.
	Findings string    `json:"findings,omitempty"`
	At       time.Time `json:"at"`
	// Operation is the operation whose plan the voter read.
	Operation int `json:"operation,omitempty"`
}

// Actor returns the voter.
func (v VoteRecord) Actor() evidence.Actor { return evidence.Actor{ID: v.By.Subject, Name: v.By.Name} }

// Covers reports whether an operation's plan is the one under review. The receiver may be nil.
func (r *ReviewRecord) Covers(number int, fingerprint string) bool {
	return r != nil && r.Fingerprint == fingerprint && r.First <= number && number <= r.Latest
}

// Expired reports whether the plan is too old to approve or apply at a time.
func (r *ReviewRecord) Expired(lifetime time.Duration, at time.Time) bool {
	return !at.Before(r.MadeAt.Add(lifetime))
}

// Cast records a vote in place of any earlier one by the same person.
func (r *ReviewRecord) Cast(vote VoteRecord) {
	r.Withdraw(vote.By.Subject)
	r.Votes = append(r.Votes, vote)
}

// Withdraw removes a person's vote, and reports whether there was one.
func (r *ReviewRecord) Withdraw(subject string) bool {
	before := len(r.Votes)
	r.Votes = slices.DeleteFunc(slices.Clone(r.Votes), func(v VoteRecord) bool { return v.By.Subject == subject })
	return len(r.Votes) < before
}

// FindingsToAcknowledge returns the ids of the findings that an approver must acknowledge, sorted.
func FindingsToAcknowledge(findings []rules.Finding) []string {
	var ids []string
	for _, finding := range findings {
		if finding.Level == rules.Review && finding.Waiver == nil {
			ids = append(ids, finding.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// DigestOfIDs returns one digest for a list of ids, or "" if the list is empty.
func DigestOfIDs(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(ids, "\n")))
	return hex.EncodeToString(sum[:])
}

// CodeAlreadyScheduled is the code of the refusal that [ReviewRecord.RequireNoWaitingApply] returns.
const CodeAlreadyScheduled = "already_scheduled"

// RequireNoWaitingApply refuses a second apply that would wait for the same plan of a deployment.
func (r *ReviewRecord) RequireNoWaitingApply(deployment string) error {
	if r.Scheduled == 0 {
		return nil
	}
	return problem.New(problem.Conflict, CodeAlreadyScheduled,
		"%s #%d already waits to apply this plan. Cancel it if you want another.", deployment, r.Scheduled)
}
