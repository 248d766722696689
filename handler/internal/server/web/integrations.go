package web

import (
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/workflow/pipeline"
)

func (c *Console) mountWebhooks() {
	const t tab = "Webhooks"
	reveal := func(v *visit, w pipeline.Webhook) error {
		return v.showOnce(t, "Enter these at your git host", "Address", w.Address, "Secret", w.Secret)
	}
	shelf[pipeline.Webhook, pipeline.New]{
		tab: t, noun: "webhook", intro: "Let pushes, tags and pull requests start plans and add module versions.",
		role: access.Admin, list: c.Pipelines.List, head: []string{"Webhook", "Kind", "Address"},
		name: func(w pipeline.Webhook) string { return w.Name },
		row: func(w pipeline.Webhook) []any {
			return []any{ui.Titled(w.Name, w.Repository), w.Kind, ui.Code(w.Address)}
		},
		actions: func(w pipeline.Webhook) []any {
			return []any{
				ui.Button(ui.Small, "Edit", t.at(w.Name, "edit")), ui.Button(ui.Small, "Rotate", t.at(w.Name, "rotate")),
			}
		},
		create: c.Pipelines.Create, created: reveal, remove: c.Pipelines.Delete, consequence: "Its deliveries are refused.",
	}.mount(c)
	c.form(t.route()+"/{name}/edit", editing(t, "Edit", c.Pipelines.Get,
		func(w pipeline.Webhook) pipeline.Settings { return w.Settings }, c.Pipelines.Update, nil))
	c.form(t.route()+"/{name}/rotate", func(v *visit) error {
		return ask(v, confirmation{
			Title: "Rotate " + v.name(), Submit: "Rotate", Danger: true, Crumbs: t.crumbs(),
			Intro: "Deliveries are refused until the git host has the new secret.",
			Do: func(struct{}) error {
				w, err := v.Pipelines.Rotate(v.ctx, v.caller, v.name())
				if err != nil {
					return err
				}
				return reveal(v, w)
			},
		})
	})
}

func (c *Console) mountChannels() {
	const t tab = "Channels"
	shape := func(v *visit, s *form.Schema) { s.At("environments.*").Options = v.environmentNames() }
	shelf[notify.Channel, notify.New]{
		tab: t, noun: "channel", intro: "Where Plangate says that a plan needs approval, or that something went wrong.",
		role: access.Admin, list: c.Channels.List, head: []string{"Channel", "Events", "Latest delivery"},
		name: func(ch notify.Channel) string { return ch.Name },
		row: func(ch notify.Channel) []any {
			return []any{ui.Titled(ch.Name, ch.Host), ui.Each(ch.Events, ui.Words), describeDelivery(ch.LatestDelivery)}
		},
		actions: func(ch notify.Channel) []any {
			return []any{ui.Post(ui.Small, "Test", t.at(ch.Name, "test")), ui.Button(ui.Small, "Edit", t.at(ch.Name, "edit"))}
		},
		create: c.Channels.Create, remove: c.Channels.Delete, consequence: "Nothing more is sent to it.",
		shape: func(v *visit, s *form.Schema) {
			shape(v, s)
			s.At("url").Required, s.At("url").Help = true, "The receiver's incoming webhook."
		},
		start: func(*visit) notify.New {
			return notify.New{Settings: notify.Settings{Filter: notify.Filter{Events: []notify.Event{"approval_needed"}}}}
		},
	}.mount(c)
	c.form(t.route()+"/{name}/edit", editing(t, "Edit", c.Channels.Get,
		func(ch notify.Channel) notify.Settings { return notify.Settings{Filter: ch.Filter} }, c.Channels.Update,
		func(v *visit, _ notify.Channel, s *form.Schema) { shape(v, s) }))
	c.private("POST "+t.route()+"/{name}/test", doing(c.Channels.Test, "settings", "channels"))
}

func describeDelivery(d *notify.Delivery) any {
	if d == nil {
		return "None yet"
	}
	return ui.Titled(ui.Row(ui.Status(d.State), d.AttemptedAt), d.Problem)
}
