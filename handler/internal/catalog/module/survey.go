package module

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// survey is a [tfconfig.Survey] of a library module: what one engine finds in the module and in the local modules that
// it calls.
type survey struct{ tfconfig.Survey }

func takeSurvey(tree *archive.Tree, dir, engine string) (*survey, error) {
	s, err := tfconfig.SurveyModule(tree, dir, protocol.Engine{Name: engine})
	if err != nil {
		return nil, err
	}
	return &survey{s}, s.Faults.Err()
}

// blockers returns what prevents an approval, whichever engine version the tenant uses.
func (s *survey) blockers(unfetched map[string]string) []Blocker {
	var found []Blocker
	for _, m := range s.Modules {
		for _, b := range m.RootBlocks {
			found = append(found, rootBlocker(b))
		}
	}
	for _, o := range slices.Concat(s.Obstacles, s.Unreachable(unfetched)) {
		// A computed source is a blocker too, because an input could then select code that nobody has reviewed.
		message := strings.TrimPrefix(o.At+": "+o.Message, ": ")
		found = append(found, Blocker{Code: "module_source", Message: message, Fix: o.Fix})
	}
	return found
}

func rootBlocker(block tfconfig.Block) Blocker {
	fault := "has a " + block.Type + " block"
	fix := "Remove the block: each deployment sets up its own state."
	switch block.Type {
	case "provider":
		fault = fmt.Sprintf("configures the provider %q", block.Label)
		fix = "Remove the block: a deployment configures providers. For a second one, declare configuration_aliases."
	case "backend":
		fault = fmt.Sprintf("sets the backend %q", block.Label)
	case "import":
		fault = "has an import block"
		fix = "Remove the block: imports belong to a deployment."
	case "encryption":
		fault = "has an encryption block"
	}
	return Blocker{Code: "root_block", Message: fmt.Sprintf("%s: the module %s.", block.At, fault), Fix: fix}
}

// requirements returns what the surveyed modules need of the engine.
func (s *survey) requirements() Requirements {
	needs := Requirements{EngineNeeds: s.EngineNeeds()}
	constraints := s.Constraints()
	declared := s.Modules[0].Providers
	for _, address := range slices.Sorted(maps.Keys(constraints)) {
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			if p := declared[name]; p.Address(s.Engine.Registry()) == address {
				needs.Providers = append(needs.Providers,
					Provider{Name: name, Source: address, Constraints: constraints[address], Aliases: p.Aliases})
			}
		}
	}
	for _, address := range slices.Sorted(maps.Keys(constraints)) {
		if !needs.needs(address) {
			needs.Providers = append(needs.Providers,
				Provider{Name: needs.impliedName(s.Engine, address), Source: address, Constraints: constraints[address]})
		}
	}
	slices.SortStableFunc(needs.Providers, func(a, b Provider) int { return strings.Compare(a.Source, b.Source) })
	return needs
}

func engineNames() []string { return []string{protocol.OpenTofu, protocol.Terraform} }
