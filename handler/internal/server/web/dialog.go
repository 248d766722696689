package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

// dialog is a page that asks for a request of type T, and carries it out.
type dialog[T any] struct {
	Title string
	Intro any
	// Above is shown before the form.
	Above any
	// Crumbs lead here. Cancel leads to the last of them.
	Crumbs []ui.Link
	// Submit labels the button; it is the title by default. Also labels a second one.
	Submit, Also string
	Danger       bool
	// Value is what the form starts with, and Edition that of the record that it came from.
	Value   T
	Edition catalog.Edition
	// Hidden are fields that come back as they are.
	Hidden map[string]string
	// Shape adjusts the schema of T.
	Shape func(*form.Schema)
	// Outputs and Pasteable are for a module's inputs.
	Outputs   []string
	Pasteable bool
	// Do carries out the request, and answers.
	Do func(T) error
	// Try is done in place of Do for the second button, or if there is no Do. Its result is shown above the form.
	Try func(T) (any, error)
}

// confirmation is a dialog with no fields.
type confirmation = dialog[struct{}]

// edition returns the edition that the posted form was filled from.
func (v *visit) edition() catalog.Edition { return catalog.Edition(whole(v.posted("edition"))) }

// ask shows a dialog, or takes its answer. Whatever goes wrong, the form comes back as it was typed.
func ask[T any](v *visit, d dialog[T]) error {
	schema := form.Of[T]()
	if d.Shape != nil {
		d.Shape(schema)
	}
	if v.r.Method != http.MethodPost {
		f, err := form.New(schema, d.Value)
		if err != nil {
			return err
		}
		return d.show(v, http.StatusOK, f, d.Edition, nil)
	}
	f := form.Read(schema, v.r.PostForm)
	f.Pasteable = d.Pasteable
	if f.Edit(v.r.PostForm) {
		return d.show(v, http.StatusOK, f, v.edition(), nil)
	}
	var request T
	err := f.Decode(&request)
	if err == nil && d.Try != nil && (d.Do == nil || v.posted("also")+v.posted("cursor") != "") {
		var result any
		result, err = d.Try(request)
		if err == nil {
			return d.show(v, http.StatusOK, f, v.edition(), ui.Result(result))
		}
	} else if err == nil {
		err = d.Do(request)
		if err == nil {
			return nil
		}
	}
	p, edition := problem.Shown(v.ctx, err), v.edition()
	if p.Kind == problem.Stale {
		p, edition = problem.New(problem.Stale, p.Code, "Someone changed this while you were editing. Look at it in "+
			"another tab; submitting again puts what is below in place of their change."), d.Edition
	}
	if p.Code == access.TooFewApprovers {
		p = problem.New(p.Kind, p.Code, "%s To go ahead all the same, submit again.", p.Detail)
		d.Hidden = maps.Collect(maps.All(d.Hidden))
		d.Hidden[anyway] = "true"
	}
	f.Refuse(p)
	return d.show(v, int(p.Kind), f, edition, nil)
}

func (d dialog[T]) show(v *visit, status int, f *form.Form, edition catalog.Edition, result any) error {
	f.Outputs, f.Pasteable = d.Outputs, d.Pasteable
	hidden := map[string]string{"edition": strconv.Itoa(int(edition))}
	maps.Copy(hidden, d.Hidden)
	view := f.View(form.Frame{
		URL: v.r.URL.RequestURI(), Cancel: d.Crumbs[len(d.Crumbs)-1].URL,
		Submit: cmp.Or(d.Submit, d.Title), Also: d.Also, Danger: d.Danger, Hidden: hidden, Saves: d.Do != nil,
	})
	return v.showAs(status, ui.Page{Title: d.Title, Intro: d.Intro, Crumbs: d.Crumbs, Body: []any{d.Above, result, view}})
}

// remover is a service's method that deletes a record.
type remover func(context.Context, access.Caller, string, catalog.Edition) error

// deleting asks before it deletes the record that the path names.
func deleting(noun, consequence string, remove remover, crumbs ...ui.Link) handler {
	return func(v *visit) error {
		return ask(v, confirmation{
			Title: "Delete " + noun + " " + v.name(), Intro: consequence, Crumbs: crumbs, Submit: "Delete", Danger: true,
			Do: func(struct{}) error {
				return v.then(crumbs[len(crumbs)-1].URL, remove(v.ctx, v.caller, v.name(), catalog.AnyEdition))
			},
		})
	}
}

// errorOf drops the result of a call.
func errorOf[T any](_ T, err error) error { return err }
