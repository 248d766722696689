package web

import (
	"cmp"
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

// settingsPage is the frame that the tabs of the settings share.
func (v *visit) settingsPage(t tab, intro string, action any, body ...any) ui.Page {
	tabs := []string{"Connections", "Runners", "State containers", "Environments", "Variable sets", "Tokens", "Roles"}
	if v.caller.Has(access.Admin) {
		tabs = append(tabs, "Users", "Service identities", "Git accounts", "Webhooks", "Channels")
	}
	return ui.Page{
		Title: string(t), Crumbs: []ui.Link{settingsLink}, Intro: intro, Actions: []any{action}, Body: body,
		Tabs: ui.Each(append(tabs, "Tenant"), func(label string) ui.Link { return tab(label).link() }),
	}
}

// tab is the label of a page of the settings.
type tab string

func slug(label string) string { return strings.ReplaceAll(strings.ToLower(label), " ", "-") }

func (t tab) route() string { return "/settings/" + slug(string(t)) }

func (t tab) link() ui.Link { return ui.Link{Label: string(t), URL: "/ui" + t.route()} }

func (t tab) crumbs() []ui.Link { return []ui.Link{settingsLink, t.link()} }

// at returns the address of something to do with one of the tab's records.
func (t tab) at(name, action string) string { return path("settings", slug(string(t)), name, action) }

// shelf is a tab that lists records, with the pages that add and delete them.
type shelf[T, N any] struct {
	tab
	noun, intro string
	// role is the one that adds and changes records. On a record's scope, it may do what is in actions.
	role  access.Role
	scope func(T) access.Scope
	list  lister[T]
	// head and row leave out the last column, which has the actions.
	head    []string
	row     func(T) []any
	name    func(T) string
	actions func(T) []any

	create func(context.Context, access.Caller, N) (T, error)
	// start is what the form for a new record starts with.
	start func(*visit) N
	shape func(*visit, *form.Schema)
	// created shows what is shown only once. By default the list comes back.
	created func(*visit, T) error
	// add replaces the usual button.
	add any

	remove      remover
	consequence string
	// revokes is set where a record is a right, which can be taken back on its scope too.
	revokes bool
}

func (s shelf[T, N]) mount(c *Console) {
	c.private("GET "+s.route(), s.show)
	if s.create != nil {
		c.form("/new/"+slug(s.noun), s.askForNew)
	}
	if s.remove != nil {
		c.form(s.route()+"/{name}/delete", s.askToRemove)
	}
}

func (s shelf[T, N]) removal() string {
	if s.revokes {
		return "Revoke"
	}
	return "Delete"
}

// askToRemove shows the record as its list does, since an id would not tell which one it is.
func (s shelf[T, N]) askToRemove(v *visit) error {
	all, err := store.LoadEvery(func(p store.Paging) (store.Page[T], error) { return s.list(v.ctx, v.caller, p) })
	i := slices.IndexFunc(all, func(item T) bool { return s.name(item) == v.name() })
	if err != nil || i < 0 {
		return cmp.Or(err, catalog.NotFound(s.noun, v.name()))
	}
	return ask(v, confirmation{
		Title: s.removal() + " this " + s.noun, Submit: s.removal(), Intro: s.consequence, Danger: true, Crumbs: s.crumbs(),
		Above: ui.Card("", nil, ui.Table(s.head, [][]any{s.row(all[i])}, "")),
		Do: func(struct{}) error {
			return v.then(s.link().URL, s.remove(v.ctx, v.caller, v.name(), catalog.AnyEdition))
		},
	})
}

func (s shelf[T, N]) show(v *visit) error {
	found, err := s.list(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	allowed := s.role == "" || v.caller.Has(s.role)
	rows := ui.Each(found.Items, func(item T) []any {
		var actions []any
		inScope := allowed || s.scope != nil && v.caller.Has(s.role, s.scope(item))
		if s.actions != nil && inScope {
			actions = s.actions(item)
		}
		if s.remove != nil && (allowed || s.revokes && inScope) {
			actions = append(actions, ui.Button(ui.Small, s.removal(), s.at(s.name(item), "delete")))
		}
		return append(s.row(item), ui.If(actions != nil, ui.Row(actions...)))
	})
	add := s.add
	if add == nil && s.create != nil {
		add = ui.Button(ui.Primary, "New "+s.noun, path("new", slug(s.noun)))
	}
	// Whoever may revoke on a scope of their own may also grant on it.
	adds := allowed ||
		s.revokes && slices.ContainsFunc(v.caller.Grants, func(g access.Grant) bool { return g.Role == s.role })
	return v.show(v.settingsPage(s.tab, s.intro, ui.If(adds, add), ui.Card("", nil,
		ui.Table(append(slices.Clone(s.head), ""), rows, "No "+strings.ToLower(string(s.tab))+" yet."),
		v.more(found.NextCursor))))
}

func (s shelf[T, N]) askForNew(v *visit) error {
	d := dialog[N]{
		Title: "New " + s.noun, Submit: "Create", Intro: s.intro, Crumbs: s.crumbs(),
		Do: func(request N) error {
			made, err := s.create(v.ctx, v.caller, request)
			if err == nil && s.created != nil {
				return s.created(v, made)
			}
			return v.then(s.link().URL, err)
		},
	}
	if s.start != nil {
		d.Value = s.start(v)
	}
	if s.shape != nil {
		d.Shape = func(schema *form.Schema) { s.shape(v, schema) }
	}
	return ask(v, d)
}

// getter is a service's method that takes a record's name.
type getter[T any] func(context.Context, access.Caller, string) (T, error)

// editing asks for the part U of the record that the path names.
func editing[T interface{ ETag() catalog.Edition }, U any](
	t tab, verb string, get getter[T], part func(T) U,
	update func(context.Context, access.Caller, string, catalog.Edition, U) (T, error),
	shape func(*visit, T, *form.Schema),
) handler {
	return func(v *visit) error {
		record, err := get(v.ctx, v.caller, v.name())
		if err != nil {
			return err
		}
		return ask(v, dialog[U]{
			Title: verb + " " + v.name(), Submit: "Save", Crumbs: t.crumbs(), Value: part(record), Edition: record.ETag(),
			Shape: func(s *form.Schema) {
				if shape != nil {
					shape(v, record, s)
				}
			},
			Do: func(request U) error {
				return v.then(t.link().URL, errorOf(update(v.ctx, v.caller, v.name(), v.edition(), request)))
			},
		})
	}
}

// doing calls a method on the record that the path names, and goes to a page, in whose parts {name} is that name.
func doing[T any](do getter[T], page ...string) handler {
	return func(v *visit) error {
		parts := ui.Each(page, func(part string) any { return strings.Replace(part, "{name}", v.name(), 1) })
		return v.then(path(parts...), errorOf(do(v.ctx, v.caller, v.name())))
	}
}

// showOnce shows a secret that Plangate has just made, for its owner to copy.
func (v *visit) showOnce(t tab, title string, pairs ...string) error {
	body := []any{ui.Notice(ui.Warn, "Copy it now", "It is not shown again.", ui.Button(ui.Normal, "Done", t.link().URL))}
	for pair := range slices.Chunk(pairs, 2) {
		body = append(body, ui.Card(pair[0], nil, ui.Pre(pair[1])))
	}
	return v.show(ui.Page{Title: title, Crumbs: t.crumbs(), Body: body})
}
