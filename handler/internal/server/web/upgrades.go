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
	c.private("POST "+one+"/resume", doing(c.Upgrades.Resume, "upgrades", "{name}"))
	c.form(one+"/cancel", func(v *visit) error {
		return ask(v, confirmation{
			Title: "End the upgrade", Danger: true, Crumbs: upgradeCrumbs(v.name()),
			Intro: "No further member is planned or applied. What has been applied stays.",
			Do:    func(struct{}) error { return doing(c.Upgrades.Cancel, "upgrades", "{name}")(v) },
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

func listUpgrades(v *visit) error {
	found, err := v.Upgrades.List(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(u upgrade.Summary) []any {
		return []any{
			ui.Titled(ui.A(u.Name, path("upgrades", u.Name)), describeTarget(u.Target)), ui.Status(u.Status),
			ui.Titled(u.RequestedBy.Name, u.CreatedAt),
		}
	})
	return v.show(ui.Page{
		Title: modulesLink.Label, Tabs: moduleTabs,
		Intro:   "Move many deployments to a new version, and review alike plans once.",
		Actions: []any{ui.Button(ui.Primary, "New upgrade", path("new", "upgrade"))},
		Body: []any{ui.Card("", nil, ui.Table([]string{"Upgrade", "Status", "Started"}, rows, "No upgrades yet."),
			v.more(found.NextCursor))},
	})
}

func newUpgrade(v *visit) error {
	var value upgrade.New
	if name, version := v.query("module"), v.query("version"); name != "" {
		value.Name, value.Modules = name+"-"+strings.ReplaceAll(version, ".", "-"), map[string]string{name: version}
	}
	return ask(v, dialog[upgrade.New]{
		Title: "New upgrade", Submit: "Plan it", Crumbs: []ui.Link{modulesLink, upgradesLink}, Value: value,
		Intro: "Plans every member on the new versions. Nothing changes until you roll it out.",
		Shape: func(s *form.Schema) { s.At("environments.*").Options = v.environmentNames() },
		Do: func(request upgrade.New) error {
			u, err := v.Upgrades.Create(v.ctx, v.caller, request)
			return v.then(path("upgrades", u.Name), err)
		},
	})
}

func describeCounts(counts map[upgrade.MemberStatus]int) []string {
	return ui.Each(slices.Sorted(maps.Keys(counts)), func(s upgrade.MemberStatus) string {
		return fmt.Sprint(counts[s], " ", s)
	})
}

func showUpgrade(v *visit) error {
	u, err := v.Upgrades.Get(v.ctx, v.caller, v.name())
	if err != nil {
		return err
	}
	at, progress := path("upgrades", u.Name), fmt.Sprint(u.Status, describeCounts(u.Counts))
	if v.unchanged(progress) {
		return nil
	}
	members, err := v.membersCard(upgrade.Filter{})
	if err != nil {
		return err
	}
	groups := ui.Each(u.Groups, func(g upgrade.Group) []any {
		return []any{
			ui.Titled(ui.A(ui.Capital(g.Sentence), at+"/groups/"+g.ID), g.Environments),
			ui.Row(ui.Status(g.Verdict), ui.If(g.Dangerous, ui.Badge(ui.Bad, "Dangerous"))), describeCounts(g.Counts),
		}
	})
	var halt any
	if m := u.HaltedBy; m != nil {
		halt = ui.Notice(ui.Bad, "Halted by "+m.Deployment, m.Message, ui.Post(ui.Normal, "Resume", at+"/resume"))
	}
	return v.show(ui.Page{
		Title: u.Name, Intro: []any{"To ", describeTarget(u.Target)}, Badges: []any{ui.Status(u.Status)},
		Crumbs: []ui.Link{modulesLink, upgradesLink},
		Actions: []any{
			ui.If(u.Status == upgrade.Ready, ui.Button(ui.Primary, "Roll out", at+"/rollout")),
			ui.Button(ui.Normal, "Evidence", at+"/evidence"),
			ui.If(u.Status != upgrade.Done && u.Status != upgrade.Canceled, ui.Button(ui.Normal, "End…", at+"/cancel")),
		},
		Body: []any{
			ui.If(u.Status == upgrade.Planning || u.Status == upgrade.RollingOut, ui.Live(at+v.here("seen", progress))),
			halt,
			ui.Card("Groups of alike plans", nil,
				ui.Table([]string{"Each plan", "Verdict", "Members"}, groups, "No plans yet.")),
			members,
		},
	})
}

func (v *visit) membersCard(filter upgrade.Filter) (ui.View, error) {
	found, err := v.Upgrades.Members(v.ctx, v.caller, v.name(), filter, v.paging())
	rows := ui.Each(found.Items, func(m upgrade.Member) []any {
		number := cmp.Or(m.Apply, m.Plan)
		return []any{
			ui.Titled(ui.A(m.Deployment, path("deployments", m.Deployment)), m.Environment), ui.Status(m.Status),
			ui.Capital(cmp.Or(m.Message, m.WaitingFor)),
			ui.If(number != 0, ui.A(fmt.Sprint("#", number), path("deployments", m.Deployment, "operations", number))),
		}
	})
	return ui.Card("Members", nil, ui.Table([]string{"Deployment", "Status", "Note", "Operation"}, rows, "No members."),
		v.more(found.NextCursor)), err
}

// approvesAnywhere reports whether the caller has the approver role on any scope. Whether a vote counts for a member of
// an upgrade is decided for each member when the vote is cast.
func (v *visit) approvesAnywhere() bool {
	return v.caller.Has(access.Approver, ui.Each(v.caller.Grants, func(g access.Grant) access.Scope { return g.Scope })...)
}

func reviewGroup(v *visit) error {
	g, err := v.Upgrades.Group(v.ctx, v.caller, v.name(), v.r.PathValue("group"))
	if err != nil {
		return err
	}
	members, err := v.membersCard(upgrade.Filter{Group: g.ID})
	if err != nil {
		return err
	}
	changes := ui.Each(g.Changes, func(c upgrade.Change) []any {
		object := ui.Titled(ui.Code(c.Address), ui.If(c.From != "", "Moves from "+c.From))
		action := ui.Titled(fmt.Sprint(c.Count, " to ", c.Action), ui.Words(c.Order))
		return []any{object, action, c.Paths, c.RemovedPaths, c.ReplacePaths}
	})
	findings := ui.Each(g.Findings, func(f upgrade.Finding) []any {
		return []any{ui.Titled(f.Message, f.Address), f.Guardrail, ui.Row(ui.Status(f.Level), ui.If(f.Waived, "Waived"))}
	})
	cards := []any{
		ui.Card("What each plan does", ui.Status(g.Verdict), ui.Table(
			[]string{"Object", "Change", "Attributes", "Removes", "Forces replacement"}, changes, "Nothing.")),
		ui.If(len(findings) > 0,
			ui.Card("Findings", nil, ui.Table([]string{"Finding", "Guardrail", "Level"}, findings, ""))),
		members,
	}
	if v.r.Method == http.MethodGet && !v.approvesAnywhere() {
		return v.show(ui.Page{
			Title: ui.Capital(g.Sentence), Crumbs: upgradeCrumbs(v.name()), Body: cards,
			Intro: "You cannot vote on these plans, because you do not have the approver role.",
		})
	}
	return ask(v, dialog[upgrade.Ballot]{
		Title: ui.Capital(g.Sentence), Submit: "Vote on " + ui.Count(g.Size, "plan"), Crumbs: upgradeCrumbs(v.name()),
		Intro: "An approval acknowledges the findings below, for every member.",
		Above: cards,
		Shape: func(s *form.Schema) {
			s.Omit("fingerprint")
			s.At("decision").Required, s.At("decision").Help = true, ""
			if g.Verdict == report.Blocked {
				s.At("decision").Options = []string{string(gate.Reject)}
				s.At("decision").Help = "A guardrail blocks these plans, so they cannot be approved."
			}
		},
		Hidden: map[string]string{"fingerprint": g.Fingerprint},
		Do: func(ballot upgrade.Ballot) error {
			ballot.Fingerprint = v.posted("fingerprint")
			tally, err := v.Upgrades.Vote(v.ctx, v.caller, v.name(), g.ID, ballot)
			if err != nil || len(tally.Refused) == 0 {
				return v.then(path("upgrades", v.name()), err)
			}
			refused := ui.Each(tally.Refused, func(r upgrade.Refusal) []any { return []any{r.Deployment, r.Message} })
			return v.show(ui.Page{
				Title: "Your vote counts for " + ui.Count(len(tally.Recorded), "plan"), Crumbs: upgradeCrumbs(v.name()),
				Body: []any{ui.Card("Refused", nil, ui.Table([]string{"Deployment", "Why"}, refused, ""))},
			})
		},
	})
}

func rollOut(v *visit) error {
	u, err := v.Upgrades.Get(v.ctx, v.caller, v.name())
	if err != nil {
		return err
	}
	var harmless upgrade.Rollout
	ids, labels := []string{}, map[string]string{}
	for _, g := range u.Groups {
		ids, labels[g.ID] = append(ids, g.ID), ui.Capital(g.Sentence)+" ("+ui.Count(g.Size, "deployment")+")"
		if !g.Dangerous && g.Verdict == report.Accepted {
			harmless.Groups = append(harmless.Groups, g.ID)
		}
	}
	return ask(v, dialog[upgrade.Rollout]{
		Title: "Roll out", Crumbs: upgradeCrumbs(u.Name), Value: harmless,
		Intro: "Each member still passes its own gates. The first failure halts the rest.",
		Shape: func(s *form.Schema) {
			s.At("groups").Help, s.At("groups.*").Options, s.At("groups.*").Labels = "", ids, labels
			s.At("environments.*").Options = v.environmentNames()
		},
		Do: func(r upgrade.Rollout) error {
			return v.then(path("upgrades", u.Name), errorOf(v.Upgrades.RollOut(v.ctx, v.caller, u.Name, r)))
		},
	})
}
