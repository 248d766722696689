package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

var upgradesLink = ui.Link{Label: "Fleet upgrades", URL: "/ui/upgrades"}

func upgradeCrumbs(name string) []ui.Link {
	return []ui.Link{modulesLink, upgradesLink, {Label: name, URL: path("upgrades", name)}}
}

func (c *Console) mountUpgrades() {
	const one = "/upgrades/{name}"
	c.private("GET /upgrades", listUpgrades)
	c.form("/new/upgrade", newUpgrade)
	c.private("GET "+one, showUpgrade)
	c.form(one+"/groups/{group}", reviewGroup)
	c.form(one+"/rollout", rollOut)
	c.private("POST "+one+"/resume", actionHandler(c.Upgrades.Resume, "upgrades", "{name}"))
	c.form(one+"/cancel", func(req *pageRequest) error {
		return serveDialog(req, confirmation{
			Title: "End the upgrade", Danger: true, Crumbs: upgradeCrumbs(req.name()),
			Intro: "No further member is planned or applied. What has been applied stays.",
			Do:    func(struct{}) error { return actionHandler(c.Upgrades.Cancel, "upgrades", "{name}")(req) },
		})
	})
}

func describeTarget(t deployment.Target) (parts []string) {
	for _, name := range slices.Sorted(maps.Keys(t.Modules)) {
		parts = append(parts, name+" "+t.Modules[name])
	}
	if t.Engine.Name != "" {
		parts = append(parts, t.Engine.Name+" "+t.Engine.Version)
	}
	return parts
}

func listUpgrades(req *pageRequest) error {
	found, err := req.Upgrades.List(req.ctx, req.caller, req.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(u upgrade.Summary) []any {
		return []any{
			ui.Titled(ui.A(u.Name, path("upgrades", u.Name)), describeTarget(u.Target)), ui.Status(u.Status),
			ui.Titled(u.RequestedBy.Name, u.CreatedAt),
		}
	})
	return req.show(ui.Page{
		Title: modulesLink.Label, Tabs: moduleTabs,
		Intro:   "Move many deployments to a new version, and review similar plans together.",
		Actions: []any{ui.Button(ui.Primary, "New upgrade", path("new", "upgrade"))},
		Body: []any{ui.Card("", nil, ui.Table([]string{"Upgrade", "Status", "Started"}, rows, "No upgrades yet."),
			req.nextPageLink(found.NextCursor))},
	})
}

func newUpgrade(req *pageRequest) error {
	var value upgrade.New
	if name, version := req.query("module"), req.query("version"); name != "" {
		value.Name = name + "-" + strings.ReplaceAll(version, ".", "-")
		value.Modules = map[string]string{name: version}
	}
	return serveDialog(req, dialog[upgrade.New]{
		Title: "New upgrade", Submit: "Plan it", Crumbs: []ui.Link{modulesLink, upgradesLink}, Value: value,
		Intro: "Plans every member on the new versions. Nothing changes until you roll it out.",
		Shape: func(s *form.Schema) { s.At("environments.*").Options = req.environmentNames() },
		Do: func(request upgrade.New) error {
			u, err := req.Upgrades.Create(req.ctx, req.caller, request)
			return req.redirectOnSuccess(path("upgrades", u.Name), err)
		},
	})
}

func describeCounts(counts map[upgrade.MemberStatus]int) []string {
	return ui.Each(slices.Sorted(maps.Keys(counts)), func(s upgrade.MemberStatus) string {
		return fmt.Sprint(counts[s], " ", s)
	})
}

func showUpgrade(req *pageRequest) error {
	fleetUpgrade, err := req.Upgrades.Get(req.ctx, req.caller, req.name())
	if err != nil {
		return err
	}
	at := path("upgrades", fleetUpgrade.Name)
	progress := fmt.Sprint(fleetUpgrade.Status, describeCounts(fleetUpgrade.Counts))
	if req.respondIfUnchanged(progress) {
		return nil
	}
	members, err := req.membersCard(upgrade.Filter{})
	if err != nil {
		return err
	}
	groups := ui.Each(fleetUpgrade.Groups, func(g upgrade.Group) []any {
		return []any{
			ui.Titled(ui.A(ui.Capital(g.Sentence), at+"/groups/"+g.ID), g.Environments),
			ui.Row(ui.Status(g.Verdict), ui.If(g.Dangerous, ui.Badge(ui.Bad, "Dangerous"))), describeCounts(g.Counts),
		}
	})
	var halt any
	if m := fleetUpgrade.HaltedBy; m != nil {
		halt = ui.Notice(ui.Bad, "Halted by "+m.Deployment, m.Message, ui.Post(ui.Normal, "Resume", at+"/resume"))
	}
	return req.show(ui.Page{
		Title: fleetUpgrade.Name, Intro: []any{"To ", describeTarget(fleetUpgrade.Target)},
		Badges: []any{ui.Status(fleetUpgrade.Status)},
		Crumbs: []ui.Link{modulesLink, upgradesLink},
		Actions: []any{
			ui.If(fleetUpgrade.Status == upgrade.Ready, ui.Button(ui.Primary, "Roll out", at+"/rollout")),
			ui.Button(ui.Normal, "Evidence", at+"/evidence"),
			ui.If(fleetUpgrade.Status != upgrade.Done && fleetUpgrade.Status != upgrade.Canceled,
				ui.Button(ui.Normal, "End…", at+"/cancel")),
		},
		Body: []any{
			ui.If(fleetUpgrade.Status == upgrade.Planning || fleetUpgrade.Status == upgrade.RollingOut,
				ui.Live(at+req.here("seen", progress))),
			halt,
			ui.Card("Groups of similar plans", nil,
				ui.Table([]string{"Each plan", "Verdict", "Members"}, groups, "No plans yet.")),
			members,
		},
	})
}

func (req *pageRequest) membersCard(filter upgrade.Filter) (ui.View, error) {
	found, err := req.Upgrades.Members(req.ctx, req.caller, req.name(), filter, req.paging())
	rows := ui.Each(found.Items, func(m upgrade.Member) []any {
		number := cmp.Or(m.Apply, m.Plan)
		return []any{
			ui.Titled(ui.A(m.Deployment, path("deployments", m.Deployment)), m.Environment), ui.Status(m.Status),
			ui.Capital(cmp.Or(m.Message, m.WaitingFor)),
			ui.If(number != 0, ui.A(fmt.Sprint("#", number), path("deployments", m.Deployment, "operations", number))),
		}
	})
	return ui.Card("Members", nil, ui.Table([]string{"Deployment", "Status", "Note", "Operation"}, rows, "No members."),
		req.nextPageLink(found.NextCursor)), err
}

// approvesAnywhere reports whether the caller has the approver role on any scope. Whether a vote counts for a member of
// an upgrade is decided for each member when the vote is cast.
func (req *pageRequest) approvesAnywhere() bool {
	scopes := ui.Each(req.caller.Grants, func(g access.Grant) access.Scope { return g.Scope })
	return req.caller.Has(access.Approver, scopes...)
}

func reviewGroup(req *pageRequest) error {
	group, err := req.Upgrades.Group(req.ctx, req.caller, req.name(), req.r.PathValue("group"))
	if err != nil {
		return err
	}
	members, err := req.membersCard(upgrade.Filter{Group: group.ID})
	if err != nil {
		return err
	}
	changes := ui.Each(group.Changes, func(c upgrade.Change) []any {
		object := ui.Titled(ui.Code(c.Address), ui.If(c.From != "", "Moves from "+c.From))
		action := ui.Titled(fmt.Sprint(c.Count, " to ", c.Action), ui.Words(c.Order))
		return []any{object, action, c.Paths, c.RemovedPaths, c.ReplacePaths}
	})
	findings := ui.Each(group.Findings, func(f upgrade.Finding) []any {
		return []any{ui.Titled(f.Message, f.Address), f.Guardrail, ui.Row(ui.Status(f.Level), ui.If(f.Waived, "Waived"))}
	})
	cards := []any{
		ui.Card("What each plan does", ui.Status(group.Verdict), ui.Table(
			[]string{"Object", "Change", "Attributes", "Removes", "Forces replacement"}, changes, "Nothing.")),
		ui.If(len(findings) > 0,
			ui.Card("Findings", nil, ui.Table([]string{"Finding", "Guardrail", "Level"}, findings, ""))),
		members,
	}
	if req.r.Method == http.MethodGet && !req.approvesAnywhere() {
		return req.show(ui.Page{
			Title: ui.Capital(group.Sentence), Crumbs: upgradeCrumbs(req.name()), Body: cards,
			Intro: "You cannot vote on these plans, because you do not have the approver role.",
		})
	}
	return serveDialog(req, dialog[upgrade.Ballot]{
		Title: ui.Capital(group.Sentence), Submit: "Vote on " + ui.Count(group.Size, "plan"),
		Crumbs: upgradeCrumbs(req.name()),
		Intro:  "An approval acknowledges the findings below, for every member.",
		Above:  cards,
		Shape: func(s *form.Schema) {
			s.Omit("fingerprint")
			s.At("decision").Required = true
			s.At("decision").Help = ""
			if group.Verdict == report.Blocked {
				s.At("decision").Options = []string{string(gate.Reject)}
				s.At("decision").Help = "A guardrail blocks these plans, so they cannot be approved."
			}
		},
		Hidden: map[string]string{"fingerprint": group.Fingerprint},
		Do: func(ballot upgrade.Ballot) error {
			ballot.Fingerprint = req.posted("fingerprint")
			tally, err := req.Upgrades.Vote(req.ctx, req.caller, req.name(), group.ID, ballot)
			if err != nil || len(tally.Refused) == 0 {
				return req.redirectOnSuccess(path("upgrades", req.name()), err)
			}
			refused := ui.Each(tally.Refused, func(r upgrade.Refusal) []any { return []any{r.Deployment, r.Message} })
			return req.show(ui.Page{
				Title: "Your vote counts for " + ui.Count(len(tally.Recorded), "plan"), Crumbs: upgradeCrumbs(req.name()),
				Body: []any{ui.Card("Refused", nil, ui.Table([]string{"Deployment", "Why"}, refused, ""))},
			})
		},
	})
}

func rollOut(req *pageRequest) error {
	fleetUpgrade, err := req.Upgrades.Get(req.ctx, req.caller, req.name())
	if err != nil {
		return err
	}
	var harmless upgrade.Rollout
	ids, labels := []string{}, map[string]string{}
	for _, g := range fleetUpgrade.Groups {
		ids = append(ids, g.ID)
		labels[g.ID] = ui.Capital(g.Sentence) + " (" + ui.Count(g.Size, "deployment") + ")"
		if !g.Dangerous && g.Verdict == report.Accepted {
			harmless.Groups = append(harmless.Groups, g.ID)
		}
	}
	return serveDialog(req, dialog[upgrade.Rollout]{
		Title: "Roll out", Crumbs: upgradeCrumbs(fleetUpgrade.Name), Value: harmless,
		Intro: "Each member still passes its own gates. The first failure halts the rest.",
		Shape: func(s *form.Schema) {
			s.At("groups").Help, s.At("groups.*").Options, s.At("groups.*").Labels = "", ids, labels
			s.At("environments.*").Options = req.environmentNames()
		},
		Do: func(r upgrade.Rollout) error {
			return req.redirectOnSuccess(path("upgrades", fleetUpgrade.Name),
				errorOf(req.Upgrades.RollOut(req.ctx, req.caller, fleetUpgrade.Name, r)))
		},
	})
}
