package gate

import (
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
)

// Hold is one reason why an operation may not go on.
type Hold struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Temporary is true if an operation may wait for the hold to end. Any other hold refuses the operation.
	Temporary bool      `json:"passing,omitempty" doc:"True if an operation can wait for it to end."`
	Until     time.Time `json:"until,omitzero" doc:"When it ends by itself."`

	Subject string `json:"subject,omitempty" doc:"For an unlinked pusher: the id of the git account."`

	// cause is the refusal of something that the operation uses, such as a disabled connection.
	cause error
	// startsWithName is true if the message starts with the name of a person or an environment.
	startsWithName bool
}

// Sentence returns the message as it is shown by itself.
func (h Hold) Sentence() string {
	if h.cause != nil || h.startsWithName {
		return h.Message
	}
	return wording.Capital(h.Message)
}

// The codes of the gate's own holds. If a record of the catalog refuses its use, the hold has the code of that refusal.
const (
	CodeApprovalRequired   = "approval_required"
	CodeBlocked            = "blocked"
	CodeBusy               = "deployment_busy"
	CodeClosed             = "plan_closed"
	CodeExpired            = "plan_expired"
	CodeFactMissing        = "fact_missing"
	CodeFrozen             = "frozen"
	CodeLibraryOnly        = "library_only"
	CodeNotPromoted        = "not_promoted"
	CodePlanGate           = "plan_gate"
	CodeRejected           = "rejected"
	CodeStateUnchecked     = "state_unchecked"
	CodeSuperseded         = "plan_superseded"
	CodeUnlinkedPusher     = "unlinked_pusher"
	CodeVersionNotApproved = "version_not_approved"
	CodeWindowClosed       = "window_closed"
)

// Holds is everything that stands against an attempt.
type Holds []Hold

// refusedBy returns a hold for each error that is not nil. Two errors with the same text make one.
func refusedBy(refusals ...error) (holds Holds) {
	for _, err := range refusals {
		if err != nil && !slices.ContainsFunc(holds, func(h Hold) bool { return h.Message == err.Error() }) {
			holds = append(holds, Hold{Code: problem.Code(err), Message: err.Error(), cause: err})
		}
	}
	return holds
}

// Has reports whether one of the holds has the given code.
func (holds Holds) Has(code string) bool {
	return slices.ContainsFunc(holds, func(h Hold) bool { return h.Code == code })
}

// Only reports whether there is exactly one hold, and it has the given code.
func (holds Holds) Only(code string) bool { return len(holds) == 1 && holds[0].Code == code }

// Without returns the holds that do not have the given code.
func (holds Holds) Without(code string) Holds {
	return slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool { return h.Code == code })
}

// AllTemporary reports whether waiting can end every hold.
func (holds Holds) AllTemporary() bool {
	return !slices.ContainsFunc(holds, func(h Hold) bool { return !h.Temporary })
}

// NeedNewPlan reports whether one of the holds lasts as long as the plan does.
func (holds Holds) NeedNewPlan() bool {
	return slices.ContainsFunc(holds, func(h Hold) bool {
		return !h.Temporary && h.cause == nil || h.Code == CodeSuperseded
	})
}

// Cause returns the refusal of the first thing that the operation may not use. It returns nil if there is none, or if
// the plan itself is the trouble.
func (holds Holds) Cause() error {
	for _, hold := range holds {
		if !hold.Temporary {
			return hold.cause
		}
	}
	return nil
}

// NextChange returns the first time after now at which one of the holds ends by itself, or limit if that is sooner.
func (holds Holds) NextChange(now, limit time.Time) time.Time {
	next := limit
	for _, hold := range holds {
		if hold.Until.After(now) && hold.Until.Before(next) {
			next = hold.Until
		}
	}
	return next
}

// String joins the messages of the holds, without a full stop at the end.
func (holds Holds) String() string {
	messages := make([]string, len(holds))
	for i, hold := range holds {
		messages[i] = strings.TrimSuffix(hold.Message, ".")
	}
	return strings.Join(messages, "; ")
}

// Refusal returns the error for a request that the holds stand against. The argument what begins the message, as in
// "This apply cannot start". The code is that of the cause, if there is one, and otherwise that of the first hold.
func (holds Holds) Refusal(what string) error {
	if cause := holds.Cause(); cause != nil {
		return cause
	}
	return problem.New(problem.Conflict, holds[0].Code, "%s: %s.", what, holds)
}
