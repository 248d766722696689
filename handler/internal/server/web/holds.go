package web

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// holdLines shows what holds an operation, one hold on a line, each with a link to where it can be dealt with.
func (req *pageRequest) holdLines(op operation.Detail) any {
	// A state container that has not been inspected yet is inspected when nothing else holds the operation.
	holds := slices.DeleteFunc(slices.Clone(op.Holds), func(hold gate.Hold) bool {
		return hold.Code == gate.CodeStateUnchecked && hold.Until.IsZero() && len(op.Holds) > 1
	})
	if len(holds) == 0 || holds.Only(gate.CodeBusy) {
		return op.WaitingSentence()
	}
	return ui.Each(holds, func(hold gate.Hold) any { return ui.Line(hold.Sentence(), req.cureFor(hold, op)) })
}

// cureFor links to the page that can end a hold, unless that is the operation's own page or is closed to the caller.
func (req *pageRequest) cureFor(hold gate.Hold, op operation.Detail) any {
	link := func(label, address string) any { return []any{" ", ui.A(label, address)} }
	switch hold.Code {
	case gate.CodeUnlinkedPusher:
		i := slices.IndexFunc(op.Authorship, func(a gate.Author) bool { return a.User == "" && a.ID == hold.Subject })
		if i < 0 || !req.caller.Has(access.Admin) {
			return nil
		}
		return link("Link "+op.Authorship[i].Name, linkAccountPath(op.Authorship[i].Actor))
	case gate.CodeFrozen, gate.CodeWindowClosed, gate.CodeLibraryOnly:
		return link("See the environments", path("settings", "environments"))
	case gate.CodeNotPromoted:
		return link("See the promotions", path("promotions"))
	case gate.CodeVersionNotApproved, "output_not_shared", "output_missing", "output_secret":
		return link("Open "+op.Deployment, path("deployments", op.Deployment))
	case "connection_disabled", "wrong_environment", "read_only_connection_missing", "read_only_elsewhere":
		return link("See the connections", path("settings", "connections"))
	case "read_only_runner_missing", "subject_shared":
		return link("See the runners", path("settings", "runners"))
	case gate.CodeStateUnchecked, "state_unprotected":
		return link("See the state containers", path("settings", "state-containers"))
	default:
		return nil
	}
}

func linkAccountPath(account evidence.Actor) string {
	return withQuery(path("new", "git-account"), "account", account.ID)
}

func (req *pageRequest) linkAccountButton(account evidence.Actor) any {
	return req.ifRole(access.Admin, ui.Button(ui.Small, "Link to a user", linkAccountPath(account)))
}
