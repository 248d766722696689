package deployment

import (
	"context"
	"fmt"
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
	Downgrade bool              `json:"downgrade,omitempty" doc:"If true, a module or engine that is at a higher version is moved down. Otherwise it is left alone, unless that version is revoked."`
}

func (t Target) moves(from, to string) bool {
	return to != "" && to != from && (t.Downgrade || module.CompareNumbers(from, to) < 0)
}

// DraftUpgrade returns a deployment as it would be at a target's versions. It runs all the checks of an edit. If there
// is nothing to plan, it says why in skipped.
func (s *Service) DraftUpgrade(
	ctx context.Context, caller access.Caller, record Record, target Target,
) (_ Draft, skipped string, _ error) {
	if err := caller.Require(access.Deployer, record.Scopes()...); err != nil {
		return Draft{}, "", err
	}
	var current Content
	draft, differs, err := s.draft(ctx, caller, record, func(e *edit) (string, error) {
		current = e.before
		if err := e.upgradeEngine(ctx, target); err != nil {
			return "", err
		}
		e.upgrades = func(pin module.Pin) bool { return target.Modules[pin.Module] == pin.Version }
		err := e.upgradeResources(ctx, target)
		return e.describeUpgrade(target), err
	})
	if err != nil || differs {
		return draft, "", err
	}
	unfinished, err := s.hasUnappliedUpgrade(ctx, record, current, target)
	if unfinished {
		const change = "kept the versions that an earlier apply did not finish moving to"
		return Draft{Base: record.Revision.Number, Digest: record.Revision.Digest, Change: change}, "", nil
	}
	return Draft{}, target.whyNothingMoves(current), err
}

// hasUnappliedUpgrade reports whether the current revision has one of a target's versions, and the infrastructure may
// not. An earlier upgrade leaves that behind if its apply stops or fails.
func (s *Service) hasUnappliedUpgrade(
	ctx context.Context, record Record, current Content, target Target,
) (bool, error) {
	digest, err := s.Records.appliedDigest(ctx, record)
	if err != nil || digest == "" || record.Status == StatusApplied {
		return false, err
	}
	applied, err := s.Records.Content(ctx, record, Pin{Digest: digest})
	if err != nil {
		return false, err
	}
	if current.Engine == target.Engine && applied.Engine != target.Engine {
		return true, nil
	}
	return slices.ContainsFunc(current.Resources, func(r resource) bool {
		i := slices.IndexFunc(applied.Resources, func(before resource) bool { return before.Key == r.Key })
		key := resolutionKey(module.Pin{Module: r.Module, Version: r.Version})
		hasMoved := i >= 0 &&
			(applied.Resources[i].Version != r.Version || applied.Resolutions[key] != current.Resolutions[key])
		return target.Modules[r.Module] == r.Version && hasMoved
	}), nil
}

func (t Target) whyNothingMoves(c Content) string {
	const advice = "It has %s %s, which is higher. To move it down, start an upgrade with the option \"downgrade\"."
	for _, r := range c.Resources {
		if to := t.Modules[r.Module]; to != "" && to != r.Version {
			return fmt.Sprintf(advice, r.Module, r.Version)
		}
	}
	if c.Engine.Name == t.Engine.Name && c.Engine != t.Engine {
		return fmt.Sprintf(advice, c.Engine.Name, c.Engine.Version)
	}
	return "It has nothing to move to these versions."
}

// movesModule reports whether an upgrade moves a module's version. Nobody may stay on a revoked version, so that moves
// down too.
func (e *edit) movesModule(ctx context.Context, target Target, from module.Pin) (bool, error) {
	to := target.Modules[from.Module]
	if to == "" || to == from.Version || target.moves(from.Version, to) {
		return target.moves(from.Version, to), nil
	}
	status, err := e.Modules.Status(ctx, e.record.Tenant, from.Module, from.Version)
	return status == module.Revoked, err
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
			moves, err := e.movesModule(ctx, target, m)
			if err != nil {
				return err
			}
			if moves {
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
	return e.changeVersions(ctx, func(r Resource) (string, error) {
		moves, err := e.movesModule(ctx, target, module.Pin{Module: r.Module, Version: r.Version})
		if moves {
			return target.Modules[r.Module], err
		}
		return r.Version, err
	})
}

// changeVersions gives each Resource the version that versionFor returns, and checks its inputs against that.
func (e *edit) changeVersions(ctx context.Context, versionFor func(Resource) (string, error)) error {
	resources, err := e.content.showResources()
	if err != nil {
		return err
	}
	var faults problem.Fields
	for i, r := range resources {
		version, err := versionFor(r)
		if err != nil {
			return err
		}
		if version == r.Version {
			continue
		}
		// With no aliases in the request, the Resource keeps its aliases for the providers that the new version still has.
		r.Version, r.Aliases = version, nil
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
		if !slices.Equal(e.before.versionsOf(name), e.content.versionsOf(name)) {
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

// versionsOf returns the version of each Resource of a module.
func (c Content) versionsOf(name string) (versions []string) {
	for _, r := range c.Resources {
		if r.Module == name {
			versions = append(versions, r.Version)
		}
	}
	return versions
}
