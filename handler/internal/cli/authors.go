package cli

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func liftCall() call {
	return call{
		use: "lift DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/lifts", show: showStanding,
		short: "Lift another person's indirect authorship, or an absent person's rejection",
		long: "It takes an admin of the environment, holds for this plan, and is recorded as a loosening.\n" +
			"Someone is absent after three days without signing in.",
		example: `--what authorship --user user:4711 --reason "There are two of us"`,
		flags: []field{
			flag(aText, "what", "`what` to lift: authorship or rejection"),
			flag(aText, "user", "whose, as `user:ID`"), flag(aText, "reason", "`text` for the evidence"),
		},
	}
}

// printHands says who has had a hand in a plan that is up for approval or release, and who has objected before.
func (s *session) printHands(op operation.Detail) {
	section(s, yellow, "Connections that have changed", op.ConnectionChanges, func(c connection.Change) string {
		return fmt.Sprintf("%s, by %s: %s", c.Connection, c.By.Name, strings.Join(c.Sentences, "; "))
	})
	section(s, bold, "Authors", op.Authorship, func(a gate.Author) string {
		id := string(a.User)
		if id == "" {
			id = a.ID + ", not linked"
		}
		return fmt.Sprintf("%s (%s) %s.%s", a.Name, id, a.Why(), liftedNote(a.Lifted))
	})
	if op.Review != nil {
		section(s, yellow, "Earlier rejections", op.Review.Earlier, func(e gate.EarlierRejection) string {
			return fmt.Sprintf("#%d, by %s: %s%s", e.Operation, e.By.Name, e.Comment, liftedNote(e.Lifted))
		})
	}
}

func liftedNote(l *gate.Lifted) string {
	if l == nil {
		return ""
	}
	return " Lifted by " + l.By.Name + ": " + l.Reason
}

// listen has the service's warnings printed. Someone at a terminal is asked before the act.
func (s *session) listen() {
	s.api.Warn = func(warning string) { s.note("Warning: %s", warning) }
	if _, ok := terminal(s.cmd.InOrStdin()); ok && !s.on("yes") {
		s.api.Confirm = func(warning string) error { return s.confirm(warning+" Go ahead?", "") }
	}
}
