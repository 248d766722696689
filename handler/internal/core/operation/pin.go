package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// pin fixes every version that an operation will use, and the context of its fingerprint.
func (s *Service) pin(ctx context.Context, d deployment.Record, op *record, from sources) error {
	content, err := s.Records.Content(ctx, d, op.Content)
	if err != nil {
		return err
	}
	if op.Destroy && content.Forgets() {
		return problem.New(problem.Conflict, "forget_pending",
			"A removed Resource has yet to be forgotten, and a destroy would delete what it built. Apply a normal plan first.")
	}
	runner, err := s.Runners.Lookup(ctx, d.Tenant, content.Runner)
	if err != nil {
		return err
	}
	op.Backend, err = s.States.Backend(ctx, d.Tenant, content.State.Container, content.State.Key, content.Workspace())
	if err != nil {
		return err
	}
	op.keepResolutions(d)
	op.Target = dispatch.Target{Tenant: d.Tenant, Runner: runner}
	op.unpin(content)
	op.Context.Facts = map[string]string{
		"revision": op.Content.Digest,
		"engine":   content.Engine.Name + " " + content.Engine.Version,
		"state":    describeBackend(op.Backend),
		"destroy":  strconv.FormatBool(op.Destroy),
		"replace":  strings.Join(slices.Sorted(slices.Values(op.Replace)), ", "),
	}
	for _, provider := range content.Providers {
		op.Context.Facts["lock of "+provider.Source] = provider.Version + " " + digestOfIDs(provider.Hashes)
	}
	if err := cmp.Or(op.pinCheckout(content), s.pinCatalog(ctx, d, content, op)); err != nil {
		return err
	}
	if !op.getsCredentials() {
		_, err := s.verifyRun(ctx, d, content, op)
		return err
	}
	if err := s.checkParts(ctx, d, content); err != nil {
		return err
	}
	return s.verify(ctx, d, content, op, from)
}

// unpin leaves the operation with nothing pinned but its content's engine.
func (o *record) unpin(content deployment.Content) {
	o.Pins, o.Warnings = Pins{Engine: content.Engine, Connections: map[string]connection.Pin{}}, nil
	o.Context = plan.Context{VolatileData: content.VolatileData, Facts: map[string]string{}}
}

// keepResolutions decides which resolutions the runner starts from. An apply has its plan's already.
func (o *record) keepResolutions(d deployment.Record) {
	switch {
	case o.repeatsPlan(), o.Upgrade:
	case o.Kind == Drift:
		o.Kept = []string{d.AppliedResolution}
	default:
		o.Kept = []string{d.AppliedResolution, d.PlannedResolution}
	}
}

func (o *record) pinCheckout(content deployment.Content) error {
	c := content.Checkout
	if c == nil && o.Kind == protocol.Validate {
		return problem.InField("kind", "only a repository deployment is validated; Resources are checked as they are saved")
	}
	if c == nil {
		return o.checkReplace(rootmodule.CheckResourceAddress)
	}
	o.Commit, o.Context.Facts["commit"] = c.Commit, strings.TrimSpace(c.Commit+" "+c.Digest+" "+c.Archive)
	for _, warning := range c.Warnings {
		o.warn(warning)
	}
	for _, name := range content.UndeclaredVariables() {
		o.warn(fmt.Sprintf("The root module no longer declares the variable %q, so its value is not used.", name))
	}
	if len(c.Faults) == 0 || o.Kind == protocol.Validate {
		return o.checkReplace(rootmodule.CheckAnyResourceAddress)
	}
	refused := problem.New(problem.Conflict, "source_refused", "The commit %.12s cannot be planned:", c.Commit)
	for _, fault := range c.Faults {
		refused.Detail += "\n- " + fault.String()
	}
	return refused
}

func (o *record) checkReplace(check func(string) error) error {
	var faults problem.Fields
	for i, address := range o.Replace {
		if err := check(address); err != nil {
			faults.Add(fmt.Sprintf("replace[%d]", i), "%s", err)
		}
	}
	return faults.Err()
}

func (s *Service) pinModules(ctx context.Context, d deployment.Record, content deployment.Content, op *record) error {
	versions, err := s.Deployments.Versions(ctx, d.Tenant, content)
	for _, v := range versions {
		op.pinModule(v)
		op.Context.Facts["code of "+v.Module+" "+v.Version] = strings.TrimSpace(v.Commit + " " + v.Digest + " " + v.Whole)
	}
	return err
}

func (o *record) pinModule(v module.Version) {
	pin := ModulePin{Module: v.Module, Version: v.Version, Commit: v.Commit, Digest: v.Digest}
	pin.Resolution = v.Resolution.Number
	if !slices.Contains(o.Pins.Modules, pin) {
		o.Pins.Modules = append(o.Pins.Modules, pin)
		o.Indirect = merged(o.Indirect, adopterOf(v, o.Established))
	}
	o.warn(v.Warning())
}

// checkParts needs no repeating at the grant, since a version's files never change.
func (s *Service) checkParts(ctx context.Context, d deployment.Record, content deployment.Content) error {
	if content.Checkout == nil {
		return nil
	}
	for _, part := range content.Checkout.Parts {
		if err := s.Modules.CheckPart(ctx, d.Tenant, part); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) pinConnections(
	ctx context.Context, d deployment.Record, content deployment.Content, op *record, known []connection.Pin,
) error {
	aliases := content.AllAliases()
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if aliases[alias].Connection == "" {
			continue
		}
		c, err := s.Connections.Lookup(ctx, d.Tenant, aliases[alias].Connection)
		if err != nil {
			return err
		}
		if err := content.CheckEngineFor(alias, c); err != nil {
			return err
		}
		op.Pins.Connections[alias] = c.Pin()
		op.Context.Facts["identity behind "+alias] = c.Name + " " + c.Identity()
		op.warn(c.Warning)
		if err := s.noteChanges(ctx, d.Tenant, op, c, known); err != nil {
			return err
		}
	}
	return nil
}

func (o *record) warn(warning string) {
	if warning != "" && !slices.Contains(o.Warnings, warning) {
		o.Warnings = append(o.Warnings, warning)
	}
}

func describeBackend(backend protocol.Backend) string {
	// A map of strings always marshals, and does so in key order.
	settings, _ := json.Marshal(backend.Settings) //nolint:errchkjson // See above.
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", backend.Type, settings, backend.Workspace))
}
