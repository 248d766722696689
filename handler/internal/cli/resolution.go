package cli

import (
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// printResolution lists the providers and the remote modules. Their checksums are in the JSON.
func (inv *invocation) printResolution(r resolution.Resolution) {
	providers := make([]string, len(r.Providers))
	for i, p := range r.Providers {
		providers[i] = p.Name() + " " + p.Version
	}
	// A lock file may have the same provider for each engine's registry.
	slices.Sort(providers)
	shortSection(inv, bold, "Providers", slices.Compact(providers), asIs)
	shortSection(inv, bold, "Remote modules", r.Modules, func(m resolution.Module) string {
		return fmt.Sprintf("%s: %s %s", m.Call, m.Source, m.Release())
	})
}

func (inv *invocation) printRemoteCode(r resolution.Resolution) {
	var places []string
	for _, m := range r.Modules {
		for _, code := range m.RunsCode {
			places = append(places, fmt.Sprintf("%s: %s (module %s, %s)", code.Kind, code.Name, m.Call, code.At))
		}
	}
	shortSection(inv, yellow, "Remote modules run code", places, asIs)
}

// printResolutionChanges lists the providers and modules that differ from the previous resolution. If the user asked
// for newer versions, it also says when there are none.
func (inv *invocation) printResolutionChanges(changes []string, upgradeRequested bool) {
	section(inv, yellow, "Providers and modules that move", changes, asIs)
	if upgradeRequested && len(changes) == 0 {
		inv.line("No provider or module moves.")
		inv.line("")
	}
}
