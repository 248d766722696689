package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// visit is one request.
type visit struct {
	*Console
	ctx    context.Context
	caller access.Caller
	w      http.ResponseWriter
	r      *http.Request
}

// path returns the address of a page from its parts.
func path(parts ...any) string {
	return "/ui/" + strings.Join(ui.Each(parts, func(part any) string { return url.PathEscape(fmt.Sprint(part)) }), "/")
}

// with adds pairs of a name and a value to an address, leaving out empty values.
func with(address string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(address+"?"+query.Encode(), "?")
}

func (v *visit) name() string { return v.r.PathValue("name") }

// number returns {n} of the path. What is not a number is 0, which nothing has.
func (v *visit) number() int { return whole(v.r.PathValue("n")) }

func whole(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

func (v *visit) query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

func (v *visit) posted(name string) string { return v.r.PostForm.Get(name) }

func (v *visit) paging() store.Paging { return store.Paging{Cursor: v.query("cursor")} }

func (v *visit) byHTMX() bool { return v.r.Header.Get("HX-Request") != "" }

// may returns content if the caller holds a role.
func (v *visit) may(role access.Role, content any, scopes ...access.Scope) any {
	return ui.If(v.caller.Has(role, scopes...), content)
}

// filter returns the control of a query parameter.
func (v *visit) filter(name, label string, options ...string) ui.Filter {
	return ui.Filter{Name: name, Label: label, Value: v.query(name), Options: options}
}

// here returns this page's address with one parameter changed.
func (v *visit) here(name, value string) string {
	query := maps.Clone(v.r.URL.Query())
	query.Del("seen")
	query.Set(name, value)
	return "?" + query.Encode()
}

// more links to the next page of a list.
func (v *visit) more(cursor string) any {
	return ui.If(cursor != "", ui.Row(ui.Button(ui.Small, "Next page", v.here("cursor", cursor))))
}

// none returns what to say of a filtered page with nothing on it, which is not always the last.
func none(cursor, text string) string {
	if cursor != "" {
		return "Nothing matches so far. The search goes on with the next page."
	}
	return text
}

func (v *visit) show(page ui.Page) error { return v.showAs(http.StatusOK, page) }

func (v *visit) showAs(status int, page ui.Page) error {
	home := v.r.URL.Path
	if len(page.Crumbs) > 0 {
		home = page.Crumbs[0].URL
	}
	section, _, _ := strings.Cut(strings.TrimPrefix(home, "/ui/"), "/")
	section = cmp.Or(map[string]string{"upgrades": "modules", "waivers": "guardrails"}[section], section)
	return v.write(status, ui.Layout(ui.Frame{
		User: cmp.Or(v.caller.Name, v.caller.Subject), Tenant: v.caller.Tenant, Dev: v.Dev != nil,
		Path: v.r.URL.Path, Section: section, Simulated: v.Dev != nil && v.caller.Tenant == v.Dev.SampleTenant,
	}, page))
}

func (v *visit) write(status int, view ui.View) error {
	var html bytes.Buffer
	if err := view.Render(ui.WithNow(v.ctx, v.Now()), &html); err != nil {
		return fmt.Errorf("rendering a page: %w", err)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // A visitor who has hung up cannot be told.
	return nil
}

// download answers with a JSON file.
func (v *visit) download(name string, content any, err error) error {
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return json.NewEncoder(v.w).Encode(content)
}

func (v *visit) redirect(address string) error {
	if v.byHTMX() {
		v.w.Header().Set("HX-Redirect", address)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	v.w.Header().Set("Location", address)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// unchanged answers a live page that already shows this progress, and reports whether it did.
func (v *visit) unchanged(progress string) bool {
	if !v.byHTMX() || v.query("seen") != progress {
		return false
	}
	v.w.WriteHeader(http.StatusNoContent)
	return true
}

// then redirects unless there is an error.
func (v *visit) then(address string, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(address)
}

// alert adds a notice to the page that the browser has, so that what was typed there stays.
func (v *visit) alert(status int, notice ui.View) error {
	v.w.Header().Set("HX-Retarget", "#alerts")
	v.w.Header().Set("HX-Reselect", "#alerts")
	return v.write(status, ui.Alert(notice))
}

// anyway is the field by which a visitor who has been warned goes ahead.
const anyway = "anyway"

// goAhead returns, for an act that a warning has stopped, the button that posts it again.
func (v *visit) goAhead(p *problem.Error) any {
	fields := []string{anyway, "true"}
	for name := range v.r.PostForm {
		fields = append(fields, name, v.posted(name))
	}
	return ui.If(p.Code == access.TooFewApprovers, ui.Post(ui.Danger, "Go ahead", v.r.URL.RequestURI(), fields...))
}

func (v *visit) fail(err error) {
	p := problem.Shown(v.ctx, err)
	title := cmp.Or(map[problem.Kind]string{
		problem.NotFound: "Not found", problem.Forbidden: "Not allowed", problem.Unauthenticated: "Sign-in failed",
	}[p.Kind], "That did not go through")
	if v.byHTMX() {
		err = v.alert(int(p.Kind), ui.Notice(ui.Bad, title, p.Detail, v.goAhead(p)))
	} else {
		why := ui.Notice(ui.Bad, ui.Capital(p.Detail), nil, ui.Button(ui.Normal, "Go back", v.cameFrom()), v.goAhead(p))
		err = v.showAs(int(p.Kind), ui.Page{Title: title, Body: []any{why}})
	}
	if err != nil {
		slog.DebugContext(v.ctx, "a problem was not shown", "error", err)
	}
}

// cameFrom returns the page that led to this request.
func (v *visit) cameFrom() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return "/ui/"
	}
	return local(from.RequestURI())
}

// local returns an address if it is a page of the console, and otherwise the first page.
func local(address string) string {
	if strings.HasPrefix(address, "/ui/") && len(address) < 1000 && !strings.Contains(address, "..") &&
		!strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r == '\\' }) {
		return address
	}
	return "/ui/"
}

// lister is a service's method that lists what a caller may see.
type lister[T any] func(context.Context, access.Caller, store.Paging) (store.Page[T], error)

// every returns the choices for a field. If they cannot be listed there are none, and the field takes any text.
func every[T any](v *visit, list lister[T]) []T {
	all, err := store.LoadEvery(func(p store.Paging) (store.Page[T], error) { return list(v.ctx, v.caller, p) })
	if err != nil {
		return nil
	}
	return all
}

func names[T any](v *visit, list lister[T], name func(T) string) (all []string) {
	for _, item := range every(v, list) {
		all = append(all, name(item))
	}
	return all
}

func short(digest string) ui.View { return ui.Code(digest[:min(len(digest), 12)]) }

// external links to an address outside the console, if a browser could open it.
func external(label any, address string) ui.View {
	if !strings.HasPrefix(address, "https://") {
		address = ""
	}
	return ui.A(label, address)
}
