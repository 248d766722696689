package web

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

var settingsLink = ui.Link{Label: "Settings", URL: "/ui/settings"}

func (c *Console) mountSettings() {
	c.private("GET /settings", func(req *pageRequest) error { return req.redirect(path("settings", "connections")) })
	c.mountConnections()
	c.mountRunners()
	c.mountContainers()
	c.mountEnvironments()
	c.mountVariableSets()
	c.mountSteps()
	c.mountTenant()
	c.mountTokens()
	c.mountPeople()
	c.mountWebhooks()
	c.mountChannels()
}

// settingsPage is the frame that the tabs of the settings share.
func (req *pageRequest) settingsPage(t tabLabel, intro string, action any, body ...any) ui.Page {
	tabs := []string{
		"Connections", "Runners", "State containers", "Environments", "Variable sets", "Steps", "Tokens", "Roles",
	}
	if req.caller.Has(access.Admin) {
		tabs = append(tabs, "Users", "Service identities", "Git accounts", "Webhooks", "Channels")
	}
	return ui.Page{
		Title: string(t), Crumbs: []ui.Link{settingsLink}, Intro: intro, Actions: []any{action}, Body: body,
		Tabs: ui.Each(append(tabs, "Tenant"), func(label string) ui.Link { return tabLabel(label).link() }),
	}
}

// tabLabel is the label of a tab on the settings page. The tab's URL is derived from it.
type tabLabel string

func slug(label string) string { return strings.ReplaceAll(strings.ToLower(label), " ", "-") }

func (t tabLabel) route() string { return "/settings/" + slug(string(t)) }

func (t tabLabel) link() ui.Link { return ui.Link{Label: string(t), URL: "/ui" + t.route()} }

func (t tabLabel) crumbs() []ui.Link { return []ui.Link{settingsLink, t.link()} }

// at returns the URL of an action on one of the tab's records.
func (t tabLabel) at(name, action string) string {
	return path("settings", slug(string(t)), name, action)
}

// settingsTab is a tab that lists records of type T, with the pages that create and delete them. N is the request that
// creates a record.
type settingsTab[T, N any] struct {
	label       tabLabel
	noun, intro string
	// role is the role that may create and change records. A caller who has the role only on a record's scope is offered
	// just that record's actions.
	role  access.Role
	scope func(T) access.Scope
	list  lister[T]
	// head and row leave out the last column, which has the actions.
	head    []string
	row     func(*pageRequest, T) []any
	name    func(T) string
	actions func(*pageRequest, T) []any

	create func(context.Context, access.Caller, N) (T, error)
	// start returns the initial content of the form for a new record.
	start func(*pageRequest) N
	shape func(*pageRequest, *form.Schema)
	// created shows a new record's secret, which is available only once. If created is nil, the user returns to the list.
	created func(*pageRequest, T) error
	// add replaces the usual button.
	add any

	remove      remover
	consequence string
	// revocable is set if the records give access, as tokens and role grants do. They are revoked instead of deleted, and
	// it reports whether the caller may do that.
	revocable func(T) bool
}

func (s settingsTab[T, N]) mount(c *Console) {
	c.private("GET "+s.label.route(), s.show)
	if s.create != nil {
		c.form("/new/"+slug(s.noun), s.askForNew)
	}
	if s.remove != nil {
		c.form(s.label.route()+"/{name}/delete", s.askToRemove)
	}
}

func (s settingsTab[T, N]) removal() string {
	if s.revocable != nil {
		return "Revoke"
	}
	return "Delete"
}

// askToRemove shows the record's row from the list before deleting it, because an id alone would not tell the user
// which record it is.
func (s settingsTab[T, N]) askToRemove(req *pageRequest) error {
	all, err := store.LoadEvery(func(p store.Paging) (store.Page[T], error) { return s.list(req.ctx, req.caller, p) })
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(item T) bool { return s.name(item) == req.name() })
	if i < 0 {
		return catalog.NotFound(s.noun, req.name())
	}
	return serveDialog(req, confirmation{
		Title: s.removal() + " this " + s.noun, Submit: s.removal(), Intro: s.consequence, Danger: true,
		Crumbs: s.label.crumbs(),
		Above:  ui.Card("", nil, ui.Table(s.head, [][]any{s.row(req, all[i])}, "")),
		Do: func(struct{}) error {
			return req.redirectOnSuccess(s.label.link().URL, s.remove(req.ctx, req.caller, req.name(), catalog.AnyEdition))
		},
	})
}

func (s settingsTab[T, N]) show(req *pageRequest) error {
	found, err := s.list(req.ctx, req.caller, req.paging())
	if err != nil {
		return err
	}
	allowed := s.role == "" || req.caller.Has(s.role)
	rows := ui.Each(found.Items, func(item T) []any {
		var actions []any
		inScope := allowed || s.scope != nil && req.caller.Has(s.role, s.scope(item))
		if s.actions != nil && inScope {
			actions = s.actions(req, item)
		}
		if s.remove != nil && (s.revocable == nil && allowed || s.revocable != nil && s.revocable(item)) {
			actions = append(actions, ui.Button(ui.Small, s.removal(), s.label.at(s.name(item), "delete")))
		}
		return append(s.row(req, item), ui.If(actions != nil, ui.Row(actions...)))
	})
	add := s.add
	if add == nil && s.create != nil {
		add = ui.Button(ui.Primary, "New "+s.noun, path("new", slug(s.noun)))
	}
	// Whoever may revoke on a scope of their own may also grant on it.
	adds := allowed || s.revocable != nil && req.caller.HasAnywhere(s.role)
	return req.show(req.settingsPage(s.label, s.intro, ui.If(adds, add), ui.Card("", nil,
		ui.Table(append(slices.Clone(s.head), ""), rows, "No "+strings.ToLower(string(s.label))+" yet."),
		req.nextPageLink(found.NextCursor))))
}

func (s settingsTab[T, N]) askForNew(req *pageRequest) error {
	d := dialog[N]{
		Title: "New " + s.noun, Submit: "Create", Intro: s.intro, Crumbs: s.label.crumbs(),
		Do: func(request N) error {
			made, err := s.create(req.ctx, req.caller, request)
			if err == nil && s.created != nil {
				return s.created(req, made)
			}
			return req.redirectOnSuccess(s.label.link().URL, err)
		},
	}
	if s.start != nil {
		d.Value = s.start(req)
	}
	if s.shape != nil {
		d.Shape = func(schema *form.Schema) { s.shape(req, schema) }
	}
	return serveDialog(req, d)
}

// getter is a service's method that takes a record's name.
type getter[T any] func(context.Context, access.Caller, string) (T, error)

// editHandler serves the form that edits the record which the path names. U is the part of the record that can be
// edited. Above can show more of the record before the form.
func editHandler[T interface{ ETag() catalog.Edition }, U any](
	t tabLabel, verb string, get getter[T], part func(T) U,
	update func(context.Context, access.Caller, string, catalog.Edition, U) (T, error),
	shape func(*pageRequest, T, *form.Schema), above ...func(T) any,
) handler {
	return func(req *pageRequest) error {
		record, err := get(req.ctx, req.caller, req.name())
		if err != nil {
			return err
		}
		return serveDialog(req, dialog[U]{
			Title: verb + " " + req.name(), Submit: "Save", Crumbs: t.crumbs(), Value: part(record), Edition: record.ETag(),
			Above: ui.Each(above, func(describe func(T) any) any { return describe(record) }),
			Shape: func(s *form.Schema) {
				if shape != nil {
					shape(req, record, s)
				}
			},
			Do: func(request U) error {
				return req.redirectOnSuccess(t.link().URL,
					errorOf(update(req.ctx, req.caller, req.name(), req.edition(), request)))
			},
		})
	}
}

// actionHandler calls a service method on the record that the path names, and then redirects to a page. "{name}" in the
// page's path stands for the record's name.
func actionHandler[T any](do getter[T], page ...string) handler {
	return func(req *pageRequest) error {
		parts := ui.Each(page, func(part string) any { return strings.Replace(part, "{name}", req.name(), 1) })
		return req.redirectOnSuccess(path(parts...), errorOf(do(req.ctx, req.caller, req.name())))
	}
}

// showOnce shows a secret that Plangate has just made, for its owner to copy.
func (req *pageRequest) showOnce(t tabLabel, title string, pairs ...string) error {
	body := []any{ui.Notice(ui.Warn, "Copy it now", "It is not shown again.", ui.Button(ui.Normal, "Done", t.link().URL))}
	for pair := range slices.Chunk(pairs, 2) {
		body = append(body, ui.Card(pair[0], nil, ui.Pre(pair[1])))
	}
	return req.show(ui.Page{Title: title, Crumbs: t.crumbs(), Body: body})
}
