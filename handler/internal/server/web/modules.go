package web

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

var (
	modulesLink = ui.Link{Label: "Module registry", URL: "/ui/modules"}
	moduleTabs  = []ui.Link{{Label: "Modules", URL: modulesLink.URL}, upgradesLink}
)

func moduleCrumbs(name string) []ui.Link {
	return []ui.Link{modulesLink, {Label: name, URL: path("modules", name)}}
}

func (c *Console) mountModules() {
	const one, version = "/modules/{name}", "/modules/{name}/versions/{version}"
	c.private("GET /modules", listModules)
	c.form("/new/module", newModule)
	c.private("GET "+one, withModule(showModule))
	c.private("GET "+one+"/versions", withModule(listVersions))
	c.private("GET "+one+"/users", withModule(listModuleUsers))
	c.private("GET "+one+"/tags", withModule(listTags))
	c.form(one+"/edit", withModule(editModule))
	c.form(one+"/add", addVersion)
	c.form(one+"/delete", deleting("the module", "It must have no versions and no grants.", c.Modules.Delete, modulesLink))
	c.private("GET "+version, withVersion(showVersion))
	c.form(version+"/approve", approveVersion)
	c.form(version+"/resolve", withVersion(resolveVersion))
	c.form(version+"/resolutions/{n}/approve", withVersion(approveResolution))
	c.form(version+"/deprecate", decideVersion("Deprecate", "It keeps working, with a warning.", c.Modules.Deprecate))
	c.form(version+"/revoke", decideVersion("Revoke", "It is withdrawn for good.", c.Modules.Revoke))
}

func withModule(h func(*visit, module.Module) error) handler {
	return func(v *visit) error {
		m, err := v.Modules.Get(v.ctx, v.caller, v.name())
		if err != nil {
			return err
		}
		return h(v, m)
	}
}

func listModules(v *visit) error {
	found, err := v.Modules.List(v.ctx, v.caller, v.query("search"), v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(m module.Module) []any {
		latest := ui.Badge(ui.Plain, "None approved")
		if m.Latest != "" {
			latest = ui.Badge(ui.Good, m.Latest)
		}
		return []any{ui.Titled(ui.A(m.Name, path("modules", m.Name)), m.Description), latest, m.UpdatedAt}
	})
	return v.show(ui.Page{
		Title: modulesLink.Label, Intro: "The Terraform modules that teams may build with.", Tabs: moduleTabs,
		Actions: []any{v.may(access.ModuleOwner, ui.Button(ui.Primary, "Register a module", path("new", "module")))},
		Body: []any{ui.Card("", nil, ui.Filters(modulesLink.URL, v.filter("search", "Search modules")),
			ui.Table([]string{"Module", "Latest approved", "Changed"}, rows, "No modules here yet."),
			v.more(found.NextCursor))},
	})
}

func newModule(v *visit) error {
	return ask(v, dialog[module.New]{
		Title: "Register a module", Submit: "Register", Crumbs: []ui.Link{modulesLink},
		Intro: "Point at its place in a repository. You add its first version in the next step.",
		Shape: func(s *form.Schema) {
			s.At("repository.connection").Options = v.gitConnectionNames()
			if v.Dev != nil {
				s.At("repository.url").Help += " In dev mode, the path of a local repository works too."
			}
		},
		Do: func(request module.New) error {
			m, err := v.Modules.Register(v.ctx, v.caller, request)
			return v.then(path("modules", m.Name, "add"), err)
		},
	})
}

func editModule(v *visit, m module.Module) error {
	type request struct {
		Description string `json:"description,omitempty" maxLength:"1000"`
	}
	return ask(v, dialog[request]{
		Title: "Edit " + m.Name, Submit: "Save", Crumbs: moduleCrumbs(m.Name),
		Value: request{m.Description}, Edition: m.Edition,
		Do: func(r request) error {
			return v.then(path("modules", m.Name),
				errorOf(v.Modules.Update(v.ctx, v.caller, m.Name, v.edition(), r.Description)))
		},
	})
}

func addVersion(v *visit) error {
	return ask(v, dialog[module.NewVersion]{
		Title: "Add a version", Crumbs: moduleCrumbs(v.name()), Value: module.NewVersion{Ref: v.query("ref")},
		Intro: "Plangate copies the code at that commit, and pins its providers and remote modules. " +
			"Nobody can use the version until it is approved.",
		Shape: v.shapeResolveRequest,
		Do: func(request module.NewVersion) error {
			added, err := v.Modules.AddVersion(v.ctx, v.caller, v.name(), request)
			return v.then(path("modules", v.name(), "versions", added.Version), err)
		},
	})
}

// modulePage is the frame that a module's tabs share.
func (v *visit) modulePage(m module.Module, body ...any) ui.Page {
	at := path("modules", m.Name)
	page := ui.Page{
		Title: m.Name, Intro: m.Description, Crumbs: []ui.Link{modulesLink}, Body: body,
		Badges: []any{ui.If(m.Latest != "", ui.Badge(ui.Good, m.Latest))},
		Actions: []any{v.may(access.ModuleOwner, []any{
			ui.Button(ui.Primary, "Add a version", at+"/add"),
			ui.Menu("Actions", ui.A("Edit…", at+"/edit"), ui.A("Delete…", at+"/delete")),
		}, access.Module(m.Name))},
		Tabs: []ui.Link{
			{Label: "Overview", URL: at}, {Label: "Versions", URL: at + "/versions"},
			{Label: "Used by", URL: at + "/users"},
		},
	}
	if v.caller.Has(access.ModuleOwner, access.Module(m.Name)) {
		page.Tabs = append(page.Tabs, ui.Link{Label: "New tags", URL: at + "/tags"})
	}
	return page
}

func showModule(v *visit, m module.Module) error {
	if m.Latest == "" {
		return v.redirect(path("modules", m.Name, "versions"))
	}
	latest, err := v.Modules.GetVersion(v.ctx, v.caller, m.Name, m.Latest)
	if err != nil {
		return err
	}
	return v.show(v.modulePage(m, ui.Columns(interfaceCards(latest), []any{releaseCard(latest)})))
}

func listVersions(v *visit, m module.Module) error {
	found, err := v.Modules.ListVersions(v.ctx, v.caller, m.Name, v.paging())
	if err != nil {
		return err
	}
	rows := ui.Each(found.Items, func(r module.Release) []any {
		return []any{
			ui.Titled(ui.A(r.Version, path("modules", m.Name, "versions", r.Version)), nil), ui.Status(r.Status),
			external(short(r.Commit), r.Link), ui.Titled(r.Submission.By.Name, r.Submission.At),
		}
	})
	return v.show(v.modulePage(m, ui.Card("", nil,
		ui.Table([]string{"Version", "Status", "Commit", "Added"}, rows, "No versions yet."), v.more(found.NextCursor))))
}

func listModuleUsers(v *visit, m module.Module) error {
	found, err := v.Deployments.ModuleUsers(v.ctx, v.caller, m.Name, v.paging())
	if err != nil {
		return err
	}
	behind := false
	rows := ui.Each(found.Items, func(u deployment.ModuleUser) []any {
		versions := ui.Each(u.Uses, describeUse)
		slices.Sort(versions)
		behind = behind || slices.ContainsFunc(u.Uses, func(use deployment.ModuleUse) bool {
			return use.Range == "" && use.Version != m.Latest
		})
		return []any{
			ui.Titled(ui.A(u.Deployment, path("deployments", u.Deployment)), u.Owner), ui.Badge(ui.Plain, u.Environment),
			slices.Compact(versions), ui.Status(u.Status),
		}
	})
	upgrade := ui.Button(ui.Small, "Upgrade them to "+m.Latest,
		with(path("new", "upgrade"), "module", m.Name, "version", m.Latest))
	return v.show(v.modulePage(m, ui.Card("Deployments", ui.If(behind && m.Latest != "", upgrade),
		ui.Table([]string{"Deployment", "Environment", "Version", "Status"}, rows, "No deployment uses this module."),
		v.more(found.NextCursor))))
}

func describeUse(use deployment.ModuleUse) string {
	if use.Range == "" {
		return use.Version
	}
	return cmp.Or(use.Version, "Not planned yet") + " (range " + use.Range + ")"
}

func listTags(v *visit, m module.Module) error {
	tags, err := v.Modules.UnregisteredTags(v.ctx, v.caller, m.Name)
	if err != nil {
		return v.show(v.modulePage(m, v.refusal(err)))
	}
	rows := ui.Each(tags.Unregistered, func(t module.Tag) []any {
		add := ui.Button(ui.Small, "Add "+t.Version, with(path("modules", m.Name, "add"), "ref", t.Name))
		return []any{t.Name, short(t.Commit), add}
	})
	moved := ui.Each(tags.Moved, func(t module.Tag) string { return t.Name })
	return v.show(v.modulePage(m,
		ui.If(len(moved) > 0, ui.Notice(ui.Warn, "These tags have moved; their versions are unchanged", moved)),
		ui.Card("", nil, ui.Table([]string{"Tag", "Commit", ""}, rows, "Every version tag has been added."))))
}
