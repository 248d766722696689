package deployment

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

const maxAdoptions = 1000

// Adoption brings what already exists under a deployment's Resources. It is part of a revision, and lasts until an
// apply has succeeded. A target starts with a Resource's address, or with "module." and the Resource's name.
type Adoption struct {
	Imports []rootmodule.Import `json:"imports,omitempty" maxItems:"1000" doc:"Objects that are in no state yet. A target may start with module.NAME for the Resource of that name."`
	Moves   []rootmodule.Move   `json:"moves,omitempty" maxItems:"1000" doc:"Objects that the state has at another address."`
}

// SetAdoption replaces the imports and moves that the next apply carries out.
func (s *Service) SetAdoption(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, adoption Adoption,
) (Deployment, error) {
	return s.revise(ctx, caller, name, ifMatch, func(e *edit) (string, error) {
		return "changed the imports and moves", e.adopt(adoption)
	})
}

func (e *edit) adopt(given Adoption) error {
	switch {
	case len(given.Imports) > maxAdoptions || len(given.Moves) > maxAdoptions:
		return problem.New(problem.TooLarge, "too_many_adoptions",
			"A revision holds at most %d imports and as many moves. Apply these in parts.", maxAdoptions)
	case e.content.Source != nil && len(given.Imports)+len(given.Moves) > 0:
		return problem.New(problem.Conflict, "repository_deployment",
			"%s is built from a repository. Write import and moved blocks in its code.", e.record.Name)
	}
	var (
		a      Adoption
		faults problem.Fields
	)
	keys := e.content.keysByLabel()
	target := func(field, text string) string {
		label, rest := splitTarget(text)
		if keys[label] == "" {
			faults.Add(field, "start this with module. and the name of one of the deployment's Resources, "+
				"as in module.network.azurerm_subnet.main")
		}
		return address(keys[label]) + rest
	}
	for i, object := range given.Imports {
		object.To = target(fmt.Sprintf("imports[%d].to", i), object.To)
		a.Imports = append(a.Imports, object)
	}
	for i, move := range given.Moves {
		move.To = target(fmt.Sprintf("moves[%d].to", i), move.To)
		a.Moves = append(a.Moves, move)
	}
	if len(faults) == 0 {
		faults = rootmodule.CheckAdoption(a.Imports, a.Moves)
	}
	e.content.Adoption = a
	return faults.Err()
}

// keysByLabel returns each Resource's key under its name and under the key itself.
func (c Content) keysByLabel() map[string]string {
	keys := make(map[string]string, 2*len(c.Resources))
	for _, r := range c.Resources {
		keys[r.Name] = r.Key
	}
	for _, r := range c.Resources {
		keys[r.Key] = r.Key
	}
	return keys
}

var targetShape = regexp.MustCompile(`(?s)^module\.([\w-]+)(\..*)?$`)

// splitTarget parts an address into the Resource that it names and the rest.
func splitTarget(text string) (label, rest string) {
	if match := targetShape.FindStringSubmatch(text); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// relabel returns address patterns with another label for the Resource that each starts with, where labels has one.
func relabel(patterns []string, labels map[string]string) []string {
	patterns = slices.Clone(patterns)
	for i, pattern := range patterns {
		if label, rest := splitTarget(pattern); labels[label] != "" {
			patterns[i] = address(labels[label]) + rest
		}
	}
	return patterns
}

// checkAdopters refuses to remove a Resource that an import or a move leads into. Dropping the move with it would
// have the next plan delete the object, even if the Resource was to be forgotten.
func (e *edit) checkAdopters() error {
	var targets []string
	for _, object := range e.content.Adoption.Imports {
		targets = append(targets, object.To)
	}
	for _, move := range e.content.Adoption.Moves {
		targets = append(targets, move.To)
	}
	names := e.content.ResourceNames()
	for _, target := range targets {
		if key, _ := splitTarget(target); names[key] == "" {
			return problem.New(problem.Conflict, "in_use",
				"An import or a move into %q has yet to be applied. Apply it or take it out first.",
				e.before.ResourceNames()[key])
		}
	}
	return nil
}
