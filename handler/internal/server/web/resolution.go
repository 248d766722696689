package web

import (
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// resolutionCard lists a resolution's providers and modules below a caption. An empty resolution has no card.
func resolutionCard(r resolution.Resolution, which string) any {
	return ui.If(!r.IsZero(), ui.Card("Resolution", nil, ui.Text(which), resolutionTables(r), remoteCodeTable(r)))
}

func resolutionTables(r resolution.Resolution) []any {
	askedFor := func(constraint string) any { return ui.If(constraint != "", "Asked for "+constraint) }
	providers := ui.Each(r.Providers, func(p resolution.Provider) []any {
		why := askedFor(p.Constraints)
		if p.Locked {
			why = "From a lock file"
		}
		return []any{ui.Titled(p.Name(), p.Source), ui.Titled(p.Version, why)}
	})
	modules := ui.Each(r.Modules, func(m resolution.Module) []any {
		var release any = m.Release()
		if m.Library != "" {
			release = ui.A(release, path("modules", m.Library, "versions", m.Version))
		}
		return []any{ui.Titled(ui.Code(m.Call), m.Source), ui.Titled(release, askedFor(m.Constraint))}
	})
	return []any{
		ui.If(len(providers) > 0, ui.Table([]string{"Provider", "Version"}, providers, "")),
		ui.If(len(modules) > 0, ui.Table([]string{"Remote module", "Version"}, modules, "")),
	}
}

func remoteCodeTable(r resolution.Resolution) any {
	var rows [][]any
	for _, m := range r.Modules {
		for _, code := range m.RunsCode {
			rows = append(rows, []any{code.Name, ui.Words(code.Kind), ui.Titled(ui.Code(m.Call), code.At)})
		}
	}
	return ui.If(len(rows) > 0, ui.Table([]string{"What remote modules run", "Kind", "Where"}, rows, ""))
}

// movesCard says how a plan's resolution differs from the deployment's.
func movesCard(changes []string) any {
	return ui.If(len(changes) > 0, ui.Card("Providers and modules that move", nil, movesTable(changes)))
}

func movesTable(changes []string) ui.View {
	return ui.Table([]string{"What moves"}, ui.Each(changes, func(change string) []any { return []any{change} }),
		"It moves no provider and no remote module.")
}
