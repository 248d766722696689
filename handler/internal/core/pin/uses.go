package pin

import (
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// UsesOf lists what some content takes from the catalog, apart from its modules.
func UsesOf(content deployment.Content) gate.Uses {
	uses := gate.Uses{
		Engine: content.Engine, Runner: content.Runner, VariableSets: content.VariableSets, Steps: content.Steps,
		StateContainer: content.State.Container, StateAlias: content.State.Alias,
	}
	if content.Source != nil {
		uses.Repository = content.Source.Repository.Connection
	}
	if content.Checkout != nil {
		uses.RemoteModules = content.Checkout.Remote
	}
	aliases := content.AllAliases()
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if name := aliases[alias].Connection; name != "" {
			uses.Connections = append(uses.Connections,
				gate.ConnectionUse{Alias: alias, Connection: name, Removed: content.Connections[alias].Connection == ""})
		}
	}
	return uses
}

// WithModules returns uses that also list some module versions.
func WithModules(uses gate.Uses, pins []operation.ModulePin) gate.Uses {
	uses.Modules = slices.Clone(uses.Modules)
	for _, pinned := range pins {
		if version := (module.Pin{Module: pinned.Module, Version: pinned.Version}); !slices.Contains(uses.Modules, version) {
			uses.Modules = append(uses.Modules, version)
		}
	}
	return uses
}

// noteUses stores what the operation uses in its record, so that the gate can be asked without reading its content.
func (p *Pinner) noteUses(
	ctx context.Context, d deployment.Record, content deployment.Content, op *operation.Record,
) error {
	uses := WithModules(UsesOf(content), op.Pins.Modules)
	uses.StepsDigest = step.DigestOf(op.Pins.Steps)
	if op.AppliesEarlierPlan() {
		planned, err := p.Operations.Load(ctx, d, op.Applies)
		if err != nil {
			return err
		}
		// The plan's run may have been given further versions, for the ranges that the code calls.
		uses = WithModules(uses, planned.Op.Pins.Modules)
		// The gate can then refuse at once an apply whose own plan would have another fingerprint.
		uses.StepsDigest = step.DigestOf(planned.Op.Pins.Steps)
	}
	if len(content.VariableSets) > 0 && op.GetsCredentials() && op.Kind != protocol.Unlock {
		sets, current, err := p.Deployments.CurrentSets(ctx, d.Tenant, content)
		if err != nil {
			return err
		}
		if current {
			uses.SetEditions = map[string]catalog.Edition{}
			for _, set := range sets {
				uses.SetEditions[set.Name] = set.Edition
			}
		}
	}
	op.Uses = &uses
	return nil
}
