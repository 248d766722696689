package api

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Me describes the caller.
type Me struct {
	access.Caller
	Ask []string `json:"ask,omitempty" doc:"If the caller has no role: the admins who can grant one."`
}

type userUpdate struct {
	Identified
	Body struct {
		Disabled bool `json:"disabled" doc:"Disabling a user permanently ends their sessions, tokens and unused approvals."`
	}
}

func (r *Router) mountIdentities() {
	handle(r, at("GET /me", "get-me", "Show who is calling, with their roles"),
		func(ctx context.Context, c access.Caller, _ *struct{}) (me Me, err error) {
			me.Caller = c
			if c.RequireMember() != nil {
				me.Ask, err = r.Access.Admins(ctx, c.Tenant)
			}
			return me, err
		})
	handle(r, at("GET /users", "list-users", "List the users who have signed in"), listing(r.Access.Users))
	handle(r, at("PUT /users/{id}", "update-user", "Disable or enable a user"),
		func(ctx context.Context, c access.Caller, in *userUpdate) (access.Person, error) {
			return r.Access.SetDisabled(ctx, c, in.ID, in.Body.Disabled)
		})

	handle(r, at("GET /grants", "list-grants", "List role grants"), listing(r.Access.List))
	handle(r, at("POST /grants", "create-grant", "Grant a role").creates(), creating(r.Access.Grant))
	handleEmpty(r, at("DELETE /grants/{id}", "delete-grant", "Revoke a role"),
		func(ctx context.Context, c access.Caller, in *Identified) error {
			return r.Access.Revoke(ctx, c, in.ID)
		})

	handle(r, at("GET /git-accounts", "list-git-accounts", "List the links of git accounts to users"),
		listing(r.Access.Accounts))
	handle(r, at("POST /git-accounts", "link-git-account", "Link a git account to a user").creates(),
		creating(r.Access.LinkAccount))
	handleEmpty(r, at("DELETE /git-accounts/{name}", "unlink-git-account", "Unlink a git account from its user"),
		deleting(r.Access.UnlinkAccount))

	handle(r, at("GET /tokens", "list-tokens", "List API tokens"), listing(r.Tokens.List))
	handle(r, at("POST /tokens", "create-token", "Create an API token").creates(), creating(r.Tokens.Create))
	handleEmpty(r, at("DELETE /tokens/{name}", "delete-token", "Revoke an API token"), deleting(r.Tokens.Delete))

	const identities = "/service-identities"
	handle(r, at("GET "+identities, "list-service-identities", "List service identities"), listing(r.Tokens.Identities))
	handle(r, at("POST "+identities, "create-service-identity", "Create a service identity").creates(),
		creating(r.Tokens.CreateIdentity))
	handleEmpty(r, at("DELETE "+identities+"/{name}", "delete-service-identity", "Delete a service identity"),
		deleting(r.Tokens.DeleteIdentity))
}
