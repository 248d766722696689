package operation

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Standing says whether a plan can still be approved and applied.
type Standing string

// The standings of a plan.
const (
	Open       Standing = "open"
	Superseded Standing = "superseded"
	Expired    Standing = "expired"
	Used       Standing = "used"
)

// Decision is how someone voted.
type Decision string

// The decisions.
const (
	Approve Decision = "approve"
	Reject  Decision = "reject"
)

// review is the one plan of a deployment that may be approved and applied. Votes belong to its fingerprint and not to
// a run, so they last through any number of plans that come out the same.
type review struct {
	Fingerprint string `json:"fingerprint"`
	// Changes is the digest of the planned changes alone, to which rejections belong.
	Changes string `json:"changes,omitempty"`
	// First and Latest are the operations that made this fingerprint first and last, with no other one between them.
	First    int            `json:"first"`
	Latest   int            `json:"latest"`
	Revision int            `json:"revision"`
	Verdict  report.Verdict `json:"verdict"`
	// Findings is the digest of the findings that approvers must acknowledge, or empty if there are none.
	Findings   string             `json:"findings,omitempty"`
	MadeAt     time.Time          `json:"made_at"`
	Initiators []authorship       `json:"initiators,omitempty"`
	Indirect   []authorship       `json:"indirect,omitempty"`
	Votes      []vote             `json:"votes,omitempty"`
	Lifts      []lift             `json:"lifts,omitempty"`
	Earlier    []EarlierRejection `json:"earlier,omitempty"`
	// Empty is true if the plan counts as applied.
	Empty bool `json:"empty,omitempty"`
	// Drift is true if no person made the plan or waits for its apply, so that a later drift check may take its place.
	Drift bool `json:"drift,omitempty"`
	// Scheduled is the apply that waits for this plan's gates, or 0.
	Scheduled int `json:"scheduled,omitempty"`
}

type vote struct {
	// By is the whole identity, so that the voter's rights can be checked again at the grant.
	By       access.Identity `json:"by"`
	Decision Decision        `json:"decision"`
	Comment  string          `json:"comment,omitempty"`
	// Findings is the digest of the findings that the voter acknowledged.
	Findings string    `json:"findings,omitempty"`
	At       time.Time `json:"at"`
	// Operation is the one whose plan the voter read.
	Operation int `json:"operation,omitempty"`
}

func (v vote) actor() evidence.Actor { return evidence.Actor{ID: v.By.Subject, Name: v.By.Name} }

// next returns the review after an operation has made a plan. The receiver is nil if there was none.
func (r *review) next(o *record, findings string, lifetime time.Duration) *review {
	next := &review{
		Fingerprint: o.Plan.Fingerprint, First: o.Number, Latest: o.Number, Revision: o.Revision,
		Verdict: o.Plan.Verdict, Findings: findings, MadeAt: o.Plan.MadeAt, Initiators: o.Initiators, Drift: o.Origin.Drift,
		Empty: o.Plan.CountsAsApplied, Changes: o.Plan.ChangesDigest, Indirect: o.Indirect,
	}
	if r == nil {
		return next
	}
	same := r.Fingerprint == next.Fingerprint && !r.expired(lifetime, next.MadeAt)
	if same {
		next.First, next.Votes, next.Lifts, next.Scheduled = r.First, r.Votes, r.Lifts, r.Scheduled
	}
	// Planning the same again makes nobody an author, unless that is asking for more than the code does.
	if same && !o.asksForMore() {
		next.Initiators = r.Initiators
	} else if same || o.repeatsPlan() {
		next.Initiators = merged(r.Initiators, o.Initiators)
	}
	return next
}

// covers reports whether an operation's plan is the one under review.
func (r *review) covers(number int, fingerprint string) bool {
	return r != nil && r.Fingerprint == fingerprint && r.First <= number && number <= r.Latest
}

func (r *review) expired(lifetime time.Duration, now time.Time) bool {
	return !now.Before(r.MadeAt.Add(lifetime))
}

// cast records a vote in place of any earlier one by the same person.
func (r *review) cast(v vote) {
	r.withdraw(v.By.Subject)
	r.Votes = append(r.Votes, v)
}

// withdraw removes a person's vote, and reports whether there was one.
func (r *review) withdraw(subject string) bool {
	before := len(r.Votes)
	r.Votes = slices.DeleteFunc(slices.Clone(r.Votes), func(v vote) bool { return v.By.Subject == subject })
	return len(r.Votes) < before
}

// toAcknowledge returns the ids of the findings that an approver must acknowledge, sorted.
func toAcknowledge(findings []rules.Finding) []string {
	var ids []string
	for _, finding := range findings {
		if finding.Level == rules.Review && finding.Waiver == nil {
			ids = append(ids, finding.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func digestOfIDs(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return digest([]byte(strings.Join(ids, "\n")))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
