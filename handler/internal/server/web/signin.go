package web

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// Dev is what dev mode offers in place of an identity provider.
type Dev struct {
	Identities []access.Identity
	// Sample returns an identity in the sample tenant. The first call fills that tenant with example data.
	Sample func(context.Context) (access.Identity, error)
	// SampleTenant is the name of the tenant whose runs are simulated.
	SampleTenant string
}

func (c *Console) mountSignIn() {
	c.public("GET /signin", showSignIn)
	c.public("POST /signin", signInForDev)
	c.public("GET /signin/start", startSignIn)
	c.public("GET /signin/callback", finishSignIn)
	c.public("POST /signout", signOut)
}

func (req *pageRequest) askToSignIn() error {
	if req.byHTMX() {
		return req.alert(http.StatusUnauthorized, signInAgain())
	}
	next := req.r.URL.RequestURI()
	if req.r.Method != http.MethodGet {
		next = req.cameFrom()
	}
	return req.redirect(withQuery(path("signin"), "next", next))
}

func showSignIn(req *pageRequest) error {
	page := ui.Page{Title: "Sign in", Intro: "What is applied is what was reviewed, and what the guardrails accepted."}
	switch next := req.query("next"); {
	case req.Dev != nil:
		page.Body = devSignIn(req.Dev, next)
	case req.Settings.ClientID == "":
		page.Title, page.Intro = "The console has no sign-in yet", "The API and the command line work without it."
		page.Body = []any{ui.Card("To set it up", nil, ui.Checklist(
			ui.Step{Title: "Register a public client with your identity provider", Text: []any{
				"Its redirect URI is ", ui.Code(req.redirectURL()), ". In Entra, add it under Mobile and desktop applications.",
			}},
			ui.Step{Title: "Give Plangate its id", Text: []any{
				"Set ", ui.Code("PLANGATE_CONSOLE_CLIENT_ID"), " and restart the service.",
			}},
		))}
	default:
		var buttons []any
		for i, p := range req.providers() {
			start := withQuery(path("signin", "start"), "provider", strconv.Itoa(i), "next", next)
			buttons = append(buttons, ui.Row(ui.Button(ui.Primary, "Continue with "+p.label, start)))
		}
		page.Body = []any{ui.Card("", nil, buttons...)}
	}
	return req.show(page)
}

func devSignIn(dev *Dev, next string) []any {
	rows := ui.Each(dev.Identities, func(i access.Identity) []any {
		roles := ui.Each(i.Roles, ui.Words)
		return []any{
			ui.Titled(i.Name, nil), cmp.Or(append(roles, "No role")...), i.Tenant,
			ui.Post(ui.Small, "Sign in as "+i.Name, path("signin"), "identity", i.Subject, "next", next),
		}
	})
	return []any{
		ui.Notice(ui.Info, "New to Plangate?", "The sample tenant has modules, deployments and a simulated plan to review.",
			ui.Post(ui.Primary, "Explore the sample", path("signin"), "sample", "true")),
		ui.Card("Dev mode's identities", nil, ui.Table([]string{"Identity", "Role", "Tenant", ""}, rows, "")),
	}
}

func signInForDev(req *pageRequest) error {
	if req.Dev == nil {
		return errNoPage()
	}
	if req.posted("sample") != "" {
		identity, err := req.Dev.Sample(req.ctx)
		if err != nil {
			return err
		}
		return req.startSession(identity, "")
	}
	for _, identity := range req.Dev.Identities {
		if identity.Subject == req.posted("identity") {
			return req.startSession(identity, req.posted("next"))
		}
	}
	return problem.New(problem.NotFound, "not_found", "Dev mode has no such identity.")
}

func (req *pageRequest) showNoRole() error {
	admins, err := req.Access.Admins(req.ctx, req.caller.Tenant)
	if err != nil {
		return err
	}
	return req.showAs(http.StatusForbidden, ui.Page{
		Title: "You have no role here yet",
		Intro: "You are signed in. An admin can grant you a role under Settings, Roles; then reload this page.",
		Body: []any{ui.Card("Whom to ask", nil, ui.Facts(
			"Admins", cmp.Or(ui.If(len(admins) > 0, ui.Show(admins)), "Whoever runs this service"),
			"Your principal", ui.Code(string(access.User(req.caller.Subject))),
		))},
	})
}
