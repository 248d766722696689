package web

import (
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// authorsCard says why each is an author.
func (r review) authorsCard() any {
	rows := ui.Each(r.op.Authorship, func(a gate.Author) []any {
		var standing any
		switch {
		case a.Lifted != nil:
			standing = liftedNote(a.Lifted)
		case a.User == "":
			standing = []any{"Not linked: ", ui.Code(a.ID)}
		case a.Indirect:
			standing = r.liftButton(operation.LiftAuthorship, a.User)
		}
		return []any{a.Name, ui.Capital(a.Why()), standing}
	})
	return ui.If(len(rows) > 0, ui.Card("Authors", nil, ui.Table([]string{"Who", "Why", ""}, rows, "")))
}

func liftedNote(l *gate.Lifted) string { return "Lifted by " + l.By.Name + ": " + l.Reason }

func (r review) liftButton(what string, user access.Principal) any {
	may := r.caller.Has(access.Admin, access.Environment(r.deployment.Environment)) && !r.caller.Is(user)
	return ui.If(may, ui.Button(ui.Small, "Lift…", with(r.at("lift"), "what", what, "user", string(user))))
}

// connectionsCard says in words what has changed of whom the plan acts as.
func (r review) connectionsCard() any {
	var rows [][]any
	for _, change := range r.op.ConnectionChanges {
		for _, sentence := range change.Sentences {
			rows = append(rows, []any{change.Connection, sentence, change.By.Name})
		}
	}
	return ui.If(len(rows) > 0,
		ui.Card("Connections that have changed", nil, ui.Table([]string{"Connection", "Change", "By"}, rows, "")))
}

func (r review) earlierRejectionsCard() any {
	if r.op.Review == nil || len(r.op.Review.Earlier) == 0 {
		return nil
	}
	rows := ui.Each(r.op.Review.Earlier, func(e gate.EarlierRejection) []any {
		var lifted any
		if e.Lifted != nil {
			lifted = liftedNote(e.Lifted)
		}
		plan := ui.A(fmt.Sprint("#", e.Operation), path("deployments", r.op.Deployment, "operations", e.Operation))
		return []any{ui.If(e.Operation != 0, plan), ui.Titled(e.By.Name, e.At), ui.Titled(e.Comment, lifted)}
	})
	return ui.Card("Earlier rejections", nil, ui.Table([]string{"Plan", "By", "Comment"}, rows, ""))
}

func lift(v *visit, op operation.Operation) error {
	type request struct {
		Reason string `json:"reason" maxLength:"1000"`
	}
	what, user := v.query("what"), access.Principal(v.query("user"))
	intro := "Lets %s approve or release this plan, although they had a hand in it."
	if what == operation.LiftRejection {
		intro = "Sets aside the rejection by %s, who must have been away for three days."
	}
	return ask(v, dialog[request]{
		Title: "Lift a hold", Submit: "Lift", Danger: true, Crumbs: operationCrumbs(op),
		Intro: fmt.Sprintf(intro, user) + " It is recorded as a loosening of the gates.",
		Do: func(r request) error {
			return v.then(operationPath(op), errorOf(v.Approvals.Lift(v.ctx, v.caller, op.Deployment, op.Number,
				operation.LiftRequest{What: what, User: user, Reason: r.Reason})))
		},
	})
}
