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

// pageRequest is one request to the console. Its caller is the zero value on pages that need no session.
type pageRequest struct {
	*Console
	ctx    context.Context
	caller access.Caller
	w      http.ResponseWriter
	r      *http.Request
	// known is the tenant's directory, once [pageRequest.directory] has read it.
	known *access.Directory
}

func (req *pageRequest) name() string { return req.r.PathValue("name") }

// number returns the path's {n}. It returns 0 for anything but a number, and no record has the number 0.
func (req *pageRequest) number() int { return parseNumber(req.r.PathValue("n")) }

// parseNumber returns the number in a text, or 0 if the text is not a positive whole number.
func parseNumber(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

func (req *pageRequest) query(name string) string {
	return strings.TrimSpace(req.r.URL.Query().Get(name))
}

func (req *pageRequest) posted(name string) string { return req.r.PostForm.Get(name) }

func (req *pageRequest) paging() store.Paging { return store.Paging{Cursor: req.query("cursor")} }

func (req *pageRequest) byHTMX() bool { return req.r.Header.Get("HX-Request") != "" }

// ifRole returns content if the caller holds a role, and otherwise nil.
func (req *pageRequest) ifRole(role access.Role, content any, scopes ...access.Scope) any {
	return ui.If(req.caller.Has(role, scopes...), content)
}

// filter returns the control of a query parameter.
func (req *pageRequest) filter(name, label string, options ...string) ui.Filter {
	return ui.Filter{Name: name, Label: label, Value: req.query(name), Options: options}
}

// here returns this page's address with one parameter changed.
func (req *pageRequest) here(name, value string) string {
	query := maps.Clone(req.r.URL.Query())
	query.Del("seen")
	query.Del("voted")
	query.Set(name, value)
	return "?" + query.Encode()
}

// nextPageLink links to the next page of a list.
func (req *pageRequest) nextPageLink(cursor string) any {
	return ui.If(cursor != "", ui.Row(ui.Button(ui.Small, "Next page", req.here("cursor", cursor))))
}

// emptyPageText returns the text for a filtered page without results. Later pages can still have matches.
func emptyPageText(cursor, text string) string {
	if cursor != "" {
		return "Nothing matches so far. The search goes on with the next page."
	}
	return text
}

func (req *pageRequest) show(page ui.Page) error { return req.showAs(http.StatusOK, page) }

func (req *pageRequest) showAs(status int, page ui.Page) error {
	home := req.r.URL.Path
	if len(page.Crumbs) > 0 {
		home = page.Crumbs[0].URL
	}
	section, _, _ := strings.Cut(strings.TrimPrefix(home, "/ui/"), "/")
	section = cmp.Or(map[string]string{
		"upgrades": "modules", "waivers": "guardrails", "promotions": "deployments", "objects": "deployments",
	}[section], section)
	return req.write(status, ui.Layout(ui.Frame{
		User: cmp.Or(req.caller.Name, req.caller.Subject), Tenant: req.caller.Tenant, Dev: req.Dev != nil,
		Path: req.r.URL.Path, Section: section, Simulated: req.Dev != nil && req.caller.Tenant == req.Dev.SampleTenant,
	}, page))
}

func (req *pageRequest) write(status int, view ui.View) error {
	var html bytes.Buffer
	if err := view.Render(ui.WithNow(req.ctx, req.Now()), &html); err != nil {
		return fmt.Errorf("rendering a page: %w", err)
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(status)
	_, _ = html.WriteTo(req.w) // A write fails only if the browser has disconnected.
	return nil
}

// download answers with a JSON file.
func (req *pageRequest) download(name string, content any, err error) error {
	if err != nil {
		return err
	}
	req.w.Header().Set("Content-Type", "application/json")
	req.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	return json.NewEncoder(req.w).Encode(content)
}

func (req *pageRequest) redirect(address string) error {
	if req.byHTMX() {
		req.w.Header().Set("HX-Redirect", address)
		req.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	req.w.Header().Set("Location", address)
	req.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// respondIfUnchanged responds with 204 to a polling page that already shows this progress. It reports whether it
// responded.
func (req *pageRequest) respondIfUnchanged(progress string) bool {
	if !req.byHTMX() || req.query("seen") != progress {
		return false
	}
	req.w.WriteHeader(http.StatusNoContent)
	return true
}

// redirectOnSuccess redirects to a URL if err is nil, and otherwise returns err.
func (req *pageRequest) redirectOnSuccess(address string, err error) error {
	if err != nil {
		return err
	}
	return req.redirect(address)
}

// alert has htmx add a notice to the page that is already open, so that the user keeps what they typed.
func (req *pageRequest) alert(status int, notice ui.View) error {
	req.w.Header().Set("HX-Retarget", "#alerts")
	req.w.Header().Set("HX-Reselect", "#alerts")
	return req.write(status, ui.Alert(notice))
}

// ignoreWarningField is posted when a user has seen a warning and chooses to go ahead.
const ignoreWarningField = "anyway"

// goAheadButton returns the button that repeats a request which a warning has stopped. It returns nil for any other
// problem.
func (req *pageRequest) goAheadButton(p *problem.Error) any {
	fields := []string{ignoreWarningField, "true"}
	for name := range req.r.PostForm {
		fields = append(fields, name, req.posted(name))
	}
	return ui.If(p.Code == access.TooFewApprovers, ui.Post(ui.Danger, "Go ahead", req.r.URL.RequestURI(), fields...))
}

func (req *pageRequest) showError(err error) {
	p := problem.Shown(req.ctx, err)
	title := cmp.Or(map[problem.Kind]string{
		problem.NotFound: "Not found", problem.Forbidden: "Not allowed", problem.Unauthenticated: "Sign-in failed",
	}[p.Kind], "That did not go through")
	if req.byHTMX() {
		err = req.alert(int(p.Kind), ui.Notice(ui.Bad, title, p.Detail, req.goAheadButton(p)))
	} else {
		why := ui.Notice(ui.Bad, p.Detail, nil, ui.Button(ui.Normal, "Go back", req.cameFrom()),
			req.goAheadButton(p))
		err = req.showAs(int(p.Kind), ui.Page{Title: title, Body: []any{why}})
	}
	if err != nil {
		slog.DebugContext(req.ctx, "a problem was not shown", "error", err)
	}
}

// cameFrom returns the page that led to this request.
func (req *pageRequest) cameFrom() string {
	from, err := url.Parse(req.r.Referer())
	if err != nil {
		return "/ui/"
	}
	return consoleURL(from.RequestURI())
}

// lister is a service's method that lists what a caller may see.
type lister[T any] func(context.Context, access.Caller, store.Paging) (store.Page[T], error)

// listAll returns all the items of a list, as the choices for a field. If listing fails it returns none, and the field
// then accepts any text.
func listAll[T any](req *pageRequest, list lister[T]) []T {
	all, err := store.LoadEvery(func(p store.Paging) (store.Page[T], error) { return list(req.ctx, req.caller, p) })
	if err != nil {
		return nil
	}
	return all
}

func listNames[T any](req *pageRequest, list lister[T], name func(T) string) (all []string) {
	for _, item := range listAll(req, list) {
		all = append(all, name(item))
	}
	return all
}
