package web

import (
	"github.com/plangate/plangate/handler/internal/resolution"
	"github.com/plangate/plangate/handler/internal/web/ui"
)

// resolutionCard lists a resolution below a line that says which one it is. An empty one has no card.
func resolutionCard(r resolution.Resolution, which string) any {
	return ui.If(!r.IsZero(), ui.Card("Resolution", nil, ui.Text(which), resolutionTables(r)))
}

func resolutionTables(r resolution.Resolution) []any {
	providers := ui.Each(r.Providers, func(p resolution.Provider) []any {
		return []any{
			ui.Titled(p.Name(), p.Source), ui.Titled(p.Version, ui.If(p.Locked, "From a lock file")), ui.Code(p.Constraints),
		}
	})
	var code [][]any
	modules := ui.Each(r.Modules, func(m resolution.Module) []any {
		for _, c := range m.RunsCode {
			code = append(code, []any{c.Name, ui.Words(c.Kind), ui.Titled(ui.Code(m.Call), c.At)})
		}
		release := ui.Titled(m.Release(), nil)
		if m.Library != "" {
			release = ui.A(m.Release(), path("modules", m.Library, "versions", m.Version))
		}
		return []any{ui.Titled(ui.Code(m.Call), m.Source), release, ui.Code(m.Constraint)}
	})
	return []any{
		ui.If(len(providers) > 0, ui.Table([]string{"Provider", "Version", "Asked for"}, providers, "")),
		ui.If(len(modules) > 0, ui.Table([]string{"Remote module", "Version", "Asked for"}, modules, "")),
		ui.If(len(code) > 0, ui.Table([]string{"What remote modules run", "Kind", "Where"}, code, "")),
	}
}

// movesCard says how a plan's resolution differs from the deployment's.
func movesCard(changes []string) any {
	return ui.If(len(changes) > 0, ui.Card("Providers and modules that move", nil, movesTable(changes)))
}

func movesTable(changes []string) ui.View {
	return ui.Table([]string{"What moves"}, ui.Each(changes, func(change string) []any { return []any{change} }),
		"It moves no provider and no remote module.")
}
