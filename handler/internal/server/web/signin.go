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
	// Sample returns an identity in the sample tenant, which it fills on the first call.
	Sample func(context.Context) (access.Identity, error)
	// SampleTenant is the one whose runs are simulated.
	SampleTenant string
}

func (c *Console) mountSignIn() {
	c.public("GET /signin", showSignIn)
	c.public("POST /signin", signInForDev)
	c.public("GET /signin/start", startSignIn)
	c.public("GET /signin/callback", finishSignIn)
	c.public("POST /signout", signOut)
}

func (v *visit) askToSignIn() error {
	if v.byHTMX() {
		return v.alert(http.StatusUnauthorized, signInAgain())
	}
	next := v.r.URL.RequestURI()
	if v.r.Method != http.MethodGet {
		next = v.cameFrom()
	}
	return v.redirect(with(path("signin"), "next", next))
}

func showSignIn(v *visit) error {
	page := ui.Page{Title: "Sign in", Intro: "What is applied is what was reviewed, and what the guardrails accepted."}
	switch next := v.query("next"); {
	case v.Dev != nil:
		page.Body = devSignIn(v.Dev, next)
	case v.Settings.ClientID == "":
		page.Title, page.Intro = "The console has no sign-in yet", "The API and the command line work without it."
		page.Body = []any{ui.Card("To set it up", nil, ui.Checklist(
			ui.Step{Title: "Register a public client with your identity provider", Text: []any{
				"Its redirect URI is ", ui.Code(v.redirectURL()), ". In Entra, add it under Mobile and desktop applications.",
			}},
			ui.Step{Title: "Give Plangate its id", Text: []any{
				"Set ", ui.Code("PLANGATE_CONSOLE_CLIENT_ID"), " and restart the service.",
			}},
		))}
	default:
		var buttons []any
		for i, p := range v.providers() {
			start := with(path("signin", "start"), "provider", strconv.Itoa(i), "next", next)
			buttons = append(buttons, ui.Row(ui.Button(ui.Primary, "Continue with "+p.label, start)))
		}
		page.Body = []any{ui.Card("", nil, buttons...)}
	}
	return v.show(page)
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

func signInForDev(v *visit) error {
	if v.Dev == nil {
		return errNoPage()
	}
	if v.posted("sample") != "" {
		identity, err := v.Dev.Sample(v.ctx)
		if err != nil {
			return err
		}
		return v.begin(identity, "")
	}
	for _, identity := range v.Dev.Identities {
		if identity.Subject == v.posted("identity") {
			return v.begin(identity, v.posted("next"))
		}
	}
	return problem.New(problem.NotFound, "not_found", "Dev mode has no such identity.")
}

func (v *visit) showNoRole() error {
	admins, err := v.Access.Admins(v.ctx, v.caller.Tenant)
	if err != nil {
		return err
	}
	return v.showAs(http.StatusForbidden, ui.Page{
		Title: "You have no role here yet",
		Intro: "You are signed in. An admin can grant you a role under Settings, Roles; then reload this page.",
		Body: []any{ui.Card("Whom to ask", nil, ui.Facts(
			"Admins", cmp.Or(ui.If(len(admins) > 0, ui.Show(admins)), "Whoever runs this service"),
			"Your principal", ui.Code(string(access.User(v.caller.Subject))),
		))},
	})
}
