// Package pin fixes the versions that an operation uses from start to end: its engine, modules and connections, its
// runner and its state. What it pins is also what the fingerprint of the operation's plan covers.
package pin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/dependency"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Pinner pins operations. It reads the catalog and calls no outside system, so it can run inside a transaction.
type Pinner struct {
	Operations   *operation.Store
	Deployments  *deployment.Service
	Connections  *connection.Service
	Modules      *module.Service
	Runners      *dispatch.Service
	States       *state.Service
	Environments *environment.Service
	Steps        *step.Service
	Dependencies *dependency.Service
	Promotions   *promotion.Service
}

// Pin sets an operation's pins, the context of its fingerprint, and the list of what it uses. It refuses an operation
// that could not run whatever the gate says.
func (p *Pinner) Pin(ctx context.Context, d deployment.Record, op *operation.Record) error {
	content, err := p.Operations.Deployments.Content(ctx, d, op.Content)
	if err != nil {
		return err
	}
	if op.Destroy && content.Forgets() {
		return problem.New(problem.Conflict, "forget_pending",
			"A removed Resource has yet to be forgotten, and a destroy would delete what it built. Apply a normal plan first.")
	}
	reset(op, content)
	if err := p.pinTarget(ctx, d.Tenant, content, op); err != nil {
		return err
	}
	if err := p.keepResolutions(ctx, op, d); err != nil {
		return err
	}
	op.Context.Facts = map[string]string{
		"revision": op.Content.Digest,
		"engine":   content.Engine.Name + " " + content.Engine.Version,
		"state":    describeBackend(op.Backend),
		"destroy":  strconv.FormatBool(op.Destroy),
		"replace":  strings.Join(slices.Sorted(slices.Values(op.Replace)), ", "),
	}
	for _, provider := range content.Providers {
		op.Context.Facts["lock of "+provider.Source] = provider.Version + " " + gate.DigestOfIDs(provider.Hashes)
	}
	if err := p.pinCatalog(ctx, d, content, op); err != nil {
		return err
	}
	if err := pinCheckout(op, content); err != nil {
		return err
	}
	if err := p.checkModuleParts(ctx, d.Tenant, content, op); err != nil {
		return err
	}
	if err := p.noteUses(ctx, d, content, op); err != nil {
		return err
	}
	return p.pinReadOnly(ctx, d.Tenant, content, op)
}

// reset leaves an operation with nothing pinned but the engine of its content.
func reset(op *operation.Record, content deployment.Content) {
	op.Pins = operation.Pins{Engine: content.Engine, Connections: map[string]connection.Pin{}}
	op.Context = plan.Context{VolatileData: content.VolatileData, Facts: map[string]string{}}
	op.Warnings = nil
}

// pinTarget pins the runner and the state.
func (p *Pinner) pinTarget(ctx context.Context, tenant string, content deployment.Content, op *operation.Record) error {
	err := p.pinRunner(ctx, tenant, content.Runner, op)
	if err != nil {
		return err
	}
	op.Backend, err = p.States.Backend(ctx, tenant, content.State.Container, content.State.Key, content.Workspace())
	return err
}

func (p *Pinner) pinRunner(ctx context.Context, tenant, name string, op *operation.Record) error {
	runner, err := p.Runners.Lookup(ctx, tenant, name)
	if err != nil {
		return err
	}
	op.Target = dispatch.Target{Tenant: tenant, Runner: runner}
	if runner.Connection == "" {
		return nil
	}
	starter, err := p.Connections.Lookup(ctx, tenant, runner.Connection)
	op.Warn(starter.Warning)
	return err
}

// keepResolutions decides which resolutions the runner starts from. An apply has that of its plan already, and an
// upgrade starts from none.
func (p *Pinner) keepResolutions(ctx context.Context, op *operation.Record, d deployment.Record) error {
	switch {
	case op.AppliesEarlierPlan(), op.Upgrade:
	case op.Kind == operation.Drift:
		op.KeptResolutions = []string{d.AppliedResolution}
	case d.PromoteFrom.ID == "" || d.PreferredResolution != "":
		op.KeptResolutions = []string{d.PreferredResolution, d.AppliedResolution, d.PlannedResolution}
	default:
		// What the deployment has yet to resolve, it resolves as the earlier one has, so that the gate can accept it.
		earlier, err := p.Promotions.Latest(ctx, d)
		op.KeptResolutions = []string{d.AppliedResolution, earlier.Resolution, d.PlannedResolution}
		if !problem.IsRefusal(err) {
			return err
		}
	}
	return nil
}

func pinCheckout(op *operation.Record, content deployment.Content) error {
	code := content.Checkout
	if code == nil && op.Kind == protocol.Validate {
		return problem.InField("kind", "only a repository deployment is validated; Resources are checked as they are saved")
	}
	if code == nil {
		return checkReplace(op, rootmodule.CheckResourceAddress)
	}
	op.Commit = code.Commit
	op.Context.Facts["commit"] = strings.TrimSpace(code.Commit + " " + code.Digest + " " + code.Archive)
	for _, warning := range code.Warnings {
		op.Warn(warning)
	}
	for _, name := range content.UndeclaredVariables() {
		op.Warn(fmt.Sprintf("The root module no longer declares the variable %q, so its value is not used.", name))
	}
	faults := op.Pins.FaultsOf(code)
	if len(faults) == 0 || op.Kind == protocol.Validate {
		return checkReplace(op, rootmodule.CheckAnyResourceAddress)
	}
	refused := problem.New(problem.Conflict, "source_refused", "The commit %.12s cannot be planned:", code.Commit)
	for _, fault := range faults {
		refused.Detail += "\n- " + fault.String()
	}
	return refused
}

func checkReplace(op *operation.Record, checkAddress func(string) error) error {
	var faults problem.Fields
	for i, address := range op.Replace {
		if err := checkAddress(address); err != nil {
			faults.Add(fmt.Sprintf("replace[%d]", i), "%s", err)
		}
	}
	return faults.Err()
}

// checkModuleParts checks the subdirectories of library modules that the code calls. The gate need not repeat that,
// since a version's files never change.
func (p *Pinner) checkModuleParts(
	ctx context.Context, tenant string, content deployment.Content, op *operation.Record,
) error {
	if content.Checkout == nil || !op.GetsCredentials() {
		return nil
	}
	for _, part := range content.Checkout.Parts {
		if err := p.Modules.CheckPart(ctx, tenant, part); err != nil {
			return err
		}
	}
	return nil
}

func describeBackend(backend protocol.Backend) string {
	// A map of strings always marshals, and does so in key order.
	settings, _ := json.Marshal(backend.Settings) //nolint:errchkjson // See above.
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", backend.Type, settings, backend.Workspace))
}
