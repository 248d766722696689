package cli

import (
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// printResolution lists the providers and the remote modules. Their checksums are in the JSON.
func (s *session) printResolution(r resolution.Resolution) {
	providers := make([]string, len(r.Providers))
	for i, p := range r.Providers {
		providers[i] = p.Name() + " " + p.Version
	}
	// A lock file may have the same provider for each engine's registry.
	slices.Sort(providers)
	shortSection(s, bold, "Providers", slices.Compact(providers), itself)
	shortSection(s, bold, "Remote modules", r.Modules, func(m resolution.Module) string {
		return fmt.Sprintf("%s: %s %s", m.Call, m.Source, m.Release())
	})
}

func (s *session) printRemoteCode(r resolution.Resolution) {
	var places []string
	for _, m := range r.Modules {
		for _, code := range m.RunsCode {
			places = append(places, fmt.Sprintf("%s: %s (module %s, %s)", code.Kind, code.Name, m.Call, code.At))
		}
	}
	shortSection(s, yellow, "Remote modules run code", places, itself)
}

// printMoves lists what differs from the resolution before. To someone who asked for newer ones, nothing is news too.
func (s *session) printMoves(changes []string, asked bool) {
	section(s, yellow, "Providers and modules that move", changes, itself)
	if asked && len(changes) == 0 {
		s.line("No provider or module moves.")
		s.line("")
	}
}
