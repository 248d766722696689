package deployment

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Target lists the versions that an upgrade moves deployments to.
type Target struct {
	Modules   map[string]string `json:"modules,omitempty" maxProperties:"20" doc:"The new version of each module. A deployment that already has that version moves to its latest resolution."`
	Engine    protocol.Engine   `json:"engine,omitzero" doc:"The new engine version, for the deployments that use this engine."`
	Downgrade bool              `json:"downgrade,omitempty" doc:"If true, a module or engine that is at a higher version is moved down. Otherwise it is left alone."`
}

func (t Target) moves(from, to string) bool {
	return to != "" && to != from && (t.Downgrade || module.CompareNumbers(from, to) < 0)
}

// DraftUpgrade returns a deployment as it would be at a target's versions, and reports whether that changes anything.
// It runs all the checks of an edit.
func (s *Service) DraftUpgrade(
	ctx context.Context, caller access.Caller, record Record, target Target,
) (Draft, bool, error) {
	if err := caller.Require(access.Deployer, record.Scopes()...); err != nil {
		return Draft{}, false, err
	}
	return s.draft(ctx, caller, record, func(e *edit) (string, error) {
		if err := e.upgradeEngine(ctx, target); err != nil {
			return "", err
		}
		e.upgrades = func(pin module.Pin) bool { return target.Modules[pin.Module] == pin.Version }
		err := e.upgradeResources(ctx, target)
		return e.describeUpgrade(target), err
	})
}

// DraftLatestResolutions returns a deployment as it would be with the latest approved resolution of each Resource's
// version, and reports whether that changes anything. The calling service has authorized the caller.
func (s *Service) DraftLatestResolutions(
	ctx context.Context, caller access.Caller, record Record,
) (Draft, bool, error) {
	return s.draft(ctx, caller, record, func(e *edit) (string, error) {
		e.upgrades = func(module.Pin) bool { return true }
		return latestResolutions, nil
	})
}

const latestResolutions = "moved to the latest approved providers and nested modules"

func (e *edit) upgradeEngine(ctx context.Context, target Target) error {
	if now := e.content.Engine; now.Name != target.Engine.Name || !target.moves(now.Version, target.Engine.Version) {
		return nil
	}
	e.content.Engine = target.Engine
	if err := e.setEngine(ctx); err != nil || e.content.Source == nil {
		return err
	}
	return e.checkOut(ctx, e.before.Checkout.Commit)
}

func (e *edit) upgradeResources(ctx context.Context, target Target) error {
	if c := e.content.Checkout; c != nil {
		for _, m := range c.Library {
			if target.moves(m.Version, target.Modules[m.Module]) {
				return problem.New(problem.Conflict, "repository_deployment",
					"%s calls %s %s from its repository. Change the version there.", e.record.Name, m.Module, m.Version)
			}
		}
		for _, m := range c.Ranges {
			if target.Modules[m.Module] != "" {
				return problem.New(problem.Conflict, "repository_deployment",
					"%s calls %s by a range in its repository. Plan it with upgrade.", e.record.Name, m.Module)
			}
		}
	}
	resources, err := e.content.showResources()
	if err != nil {
		return err
	}
	var faults problem.Fields
	for i, r := range resources {
		if !target.moves(r.Version, target.Modules[r.Module]) {
			continue
		}
		// With no aliases in the request, the Resource keeps its aliases for the providers that the new version still has.
		r.Version, r.Aliases = target.Modules[r.Module], nil
		var inner problem.Fields
		if err := collectFaults(e.setResource(ctx, i, r.ResourceRequest), &inner); err != nil {
			return err
		}
		faults.Nest(r.Name, inner)
	}
	return faults.Err()
}

func (e *edit) describeUpgrade(target Target) string {
	var moved []string
	for name, version := range sorted(target.Modules) {
		if !slices.Equal(e.before.usesOf(name), e.content.usesOf(name)) {
			moved = append(moved, name+" "+version)
		}
	}
	if engine := e.content.Engine; engine != e.before.Engine {
		moved = append(moved, engine.Name+" "+engine.Version)
	}
	if len(moved) == 0 {
		return latestResolutions
	}
	return "moved to " + strings.Join(moved, ", ")
}
