package operation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Hold is one reason why an operation may not go on.
type Hold struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Temporary is true if waiting can end the hold. Otherwise it takes a new plan.
	Temporary bool      `json:"passing,omitempty" doc:"True if it can end without a new plan."`
	Until     time.Time `json:"until,omitzero" doc:"When it ends by itself."`
}

// The codes of the holds that other code looks for.
const (
	codeApproval = "approval_required"
	codePlanGate = "plan_gate"
	codeBusy     = "deployment_busy"
	codeRejected = "rejected"
)

func plural(n int, more bool, noun string) string {
	if more {
		noun = "more " + noun
	}
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func describe(holds []Hold) string {
	messages := make([]string, len(holds))
	for i, hold := range holds {
		messages[i] = strings.TrimSuffix(hold.Message, ".")
	}
	return strings.Join(messages, "; ")
}

func allPassing(holds []Hold) bool {
	return !slices.ContainsFunc(holds, func(h Hold) bool { return !h.Temporary })
}

// refusal returns the problem of a request that holds stand against. Its code is that of the first hold.
func refusal(what string, holds ...Hold) error {
	return problem.New(problem.Conflict, holds[0].Code, "%s: %s.", what, describe(holds))
}

func has(holds []Hold, code string) bool {
	return slices.ContainsFunc(holds, func(h Hold) bool { return h.Code == code })
}
