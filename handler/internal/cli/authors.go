package cli

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func liftCommand() commandSpec {
	return commandSpec{
		use: "lift DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/lifts", show: showStatus,
		short: "Lift another person's indirect authorship, or an absent person's rejection",
		long: "You must be an admin of the environment. The lift applies only to this plan, and the evidence\n" +
			"records it as a loosening of the gate. A person is absent after three days without signing in.",
		example: `--what authorship --user user:4711 --reason "There are two of us"`,
		flags: []flagSpec{
			flag(textFlag, "what", "`what` to lift").choosing(enumOf[operation.LiftRequest]("What")...),
			flag(textFlag, "user", "whose it is, as `user:ID`"), flag(textFlag, "reason", "`text` to record in the evidence"),
		},
	}
}

// printAuthors prints who has influenced a plan that awaits approval or release, and who has rejected an earlier plan.
func (inv *invocation) printAuthors(op operation.Detail) {
	section(inv, yellow, "Connections that have changed", op.ConnectionChanges, func(c connection.Change) string {
		return fmt.Sprintf("%s, by %s: %s", c.Connection, c.By.Name, strings.Join(c.Sentences, "; "))
	})
	section(inv, bold, "Authors", op.Authorship, func(a gate.Author) string {
		id := string(a.User)
		if id == "" {
			id = a.ID + ", not linked"
		}
		return fmt.Sprintf("%s (%s) %s.%s", a.Name, id, a.Why(), liftedNote(a.Lifted))
	})
	if op.Review != nil {
		section(inv, yellow, "Earlier rejections", op.Review.Earlier, func(e gate.EarlierRejection) string {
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
