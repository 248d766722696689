package web

import (
	"cmp"
	"context"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func (c *Console) mountTokens() {
	const t tab = "Tokens"
	shelf[token.Created, token.New]{
		tab: t, noun: "token", intro: "For the command line and for scripts. A token never outranks its owner.",
		head: []string{"Token", "Acts as", "Made", "Expires"},
		list: func(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[token.Created], error) {
			page, err := c.Tokens.List(ctx, caller, paging)
			return store.MapPage(page, func(t token.Token) token.Created { return token.Created{Token: t} }), err
		},
		name: func(t token.Created) string { return t.Name },
		row: func(t token.Created) []any {
			return []any{ui.Titled(t.Description, t.Name), t.Owner.Name, t.CreatedAt, t.ExpiresAt}
		},
		create: c.Tokens.Create,
		shape: func(v *visit, s *form.Schema) {
			identities := names(v, v.Tokens.Identities, func(i token.ServiceIdentity) string { return i.Name })
			s.At("service_identity").Options = identities
			if identities == nil {
				s.Omit("service_identity")
			}
		},
		created: func(v *visit, made token.Created) error {
			return v.showOnce(t, "Your new token", "Token", made.Secret,
				"To use it on the command line, run this and paste it", "plangate login "+v.URL)
		},
		remove: c.Tokens.Delete, consequence: "Whatever uses it is refused from now on.", revokes: true,
	}.mount(c)
	shelf[token.ServiceIdentity, token.NewIdentity]{
		tab: "Service identities", noun: "service identity", role: access.Admin, list: c.Tokens.Identities,
		intro: "For automation. Grant one a role, then make a token for it. It can never approve.",
		head:  []string{"Identity", "Principal"}, name: func(i token.ServiceIdentity) string { return i.Name },
		row: func(i token.ServiceIdentity) []any {
			return []any{ui.Titled(i.Name, i.Description), ui.Code(string(i.Principal))}
		},
		actions: func(i token.ServiceIdentity) []any { return []any{grantButton(i.Principal)} },
		create:  c.Tokens.CreateIdentity, remove: c.Tokens.DeleteIdentity, consequence: "Its tokens stop working.",
	}.mount(c)
}

func grantButton(to access.Principal) ui.View {
	return ui.Button(ui.Small, "Grant a role", with(path("new", "grant"), "principal", string(to)))
}

func (c *Console) mountPeople() {
	shelf[access.Grant, access.Grant]{
		tab: "Roles", noun: "grant", role: access.Admin, list: c.Access.List,
		intro: "Who may do what, beside the roles that come from the identity provider.",
		head:  []string{"Principal", "Role", "On"}, name: func(g access.Grant) string { return g.ID },
		row: func(g access.Grant) []any {
			return []any{ui.Code(string(g.Principal)), ui.Badge(ui.Plain, string(g.Role)), ui.Capital(g.Scope.String())}
		},
		create: c.Access.Grant, revokes: true, scope: func(g access.Grant) access.Scope { return g.Scope },
		shape: func(_ *visit, s *form.Schema) {
			s.At("principal").Help = "user:ID or group:ID. The list of users has each one's, and a button that fills it in."
			s.At("scope.name").Help = "Of the environment, deployment or module. Leave it empty for the tenant."
		},
		start: func(v *visit) access.Grant {
			return access.Grant{Principal: access.Principal(v.query("principal")), Scope: access.Scope{Kind: access.OnTenant}}
		},
		remove: func(ctx context.Context, caller access.Caller, id string, _ catalog.Edition) error {
			return c.Access.Revoke(ctx, caller, id)
		},
		consequence: "The role ends at once, and approvals that rest on it stop counting.",
	}.mount(c)
	shelf[access.Account, access.Link]{
		tab: "Git accounts", noun: "git account", role: access.Admin, list: c.Access.Accounts,
		intro: "Says whose pushes these are, so that nobody approves their own commit.",
		head:  []string{"Account", "User"}, name: func(a access.Account) string { return a.Name },
		row:    func(a access.Account) []any { return []any{ui.Code(a.Account), ui.Code(string(a.User))} },
		create: c.Access.LinkAccount, remove: c.Access.UnlinkAccount, consequence: "Its pushes then belong to nobody known.",
	}.mount(c)
	c.mountUsers()
}

func (c *Console) mountUsers() {
	const t tab = "Users"
	shelf[access.Person, struct{}]{
		tab: t, role: access.Admin, list: c.Access.Users, intro: "Everyone who has signed in.",
		head: []string{"User", "Roles from sign-in", "Signed in", "Status"},
		row: func(p access.Person) []any {
			user := ui.Titled(p.Name, access.User(p.Subject))
			return []any{user, ui.Each(p.Roles, ui.Words), p.SignedInAt, activity(p.Disabled)}
		},
		actions: func(p access.Person) []any {
			if p.Disabled {
				return []any{ui.Post(ui.Small, "Enable", t.at(p.Subject, "enable"))}
			}
			return []any{grantButton(access.User(p.Subject)), ui.Button(ui.Small, "Disable", t.at(p.Subject, "disable"))}
		},
	}.mount(c)
	set := func(v *visit, disabled bool) error {
		return v.then(t.link().URL, errorOf(v.Access.SetDisabled(v.ctx, v.caller, v.name(), disabled)))
	}
	c.private("POST "+t.route()+"/{name}/enable", func(v *visit) error { return set(v, false) })
	c.form(t.route()+"/{name}/disable", func(v *visit) error {
		person, err := v.Access.Person(v.ctx, v.caller.Tenant, v.name())
		if err := cmp.Or(v.caller.Require(access.Admin), err); err != nil {
			return err
		}
		return ask(v, confirmation{
			Title: "Disable " + cmp.Or(person.Name, v.name()), Submit: "Disable", Danger: true, Crumbs: t.crumbs(),
			Intro: "Their sign-ins, tokens and unused approvals end for good.", Do: func(struct{}) error { return set(v, true) },
		})
	})
}
