package pin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// A deployment changes without an edit when a connection, a module, a step or an output that it uses changes. This file
// pins those, and finds who is behind a change by comparing the pins with those of the last reviewed apply.

// Foresee returns an operation with the modules, connections and indirect authors that one of some content would have
// if it were pinned now. If it is refused, the operation has what was found until then.
func (p *Pinner) Foresee(
	ctx context.Context, d deployment.Record, content deployment.Content,
) (*operation.Record, error) {
	op := &operation.Record{Environment: d.Environment, Operation: operation.Operation{Kind: protocol.Plan}}
	reset(op, content)
	return op, p.pinCatalog(ctx, d, content, op)
}

func (p *Pinner) pinCatalog(
	ctx context.Context, d deployment.Record, content deployment.Content, op *operation.Record,
) error {
	var lastApplied operation.Pins
	if number := d.LastReviewedApply(); number != 0 {
		apply, err := p.Operations.Load(ctx, d, number)
		if err != nil {
			return err
		}
		lastApplied = apply.Op.Pins
	}
	op.Established, op.Indirect, op.ConnectionChanges = lastApplied.Modules, nil, nil
	versions, err := p.Deployments.Versions(ctx, d.Tenant, content)
	if err != nil {
		return err
	}
	for _, v := range versions {
		AddModule(op, v)
		code := strings.TrimSpace(v.Commit + " " + v.Digest + " " + v.WholeCommitDigest)
		op.Context.Facts["code of "+v.Module+" "+v.Version] = code
	}
	if err := p.pinSteps(ctx, d.Tenant, content, op, lastApplied.Steps); err != nil {
		return err
	}
	if !op.GetsCredentials() {
		return nil
	}
	if err := p.pinOutputs(ctx, d, content, op, lastApplied.Outputs); err != nil {
		return err
	}
	// What was applied comes first, so that linking a connection anew hides none of its changes.
	known := append(slices.Collect(maps.Values(lastApplied.Connections)), d.Linked...)
	return p.pinConnections(ctx, d.Tenant, content, op, known)
}

// pinOutputs pins the outputs of other deployments, and makes authors of those who have changed them.
func (p *Pinner) pinOutputs(
	ctx context.Context, d deployment.Record, content deployment.Content, op *operation.Record,
	lastApplied []operation.OutputPin,
) error {
	if err := p.Dependencies.Pin(ctx, d, content, op); err != nil {
		return err
	}
	authors, err := p.Dependencies.Authors(ctx, d.Tenant, op.Pins.Outputs, lastApplied)
	op.Indirect = append(op.Indirect, authors...)
	return err
}

// AddModule pins a module version, and notes who becomes an author through it.
func AddModule(op *operation.Record, v module.Version) {
	pinned := operation.ModulePin{
		Module: v.Module, Version: v.Version, Commit: v.Commit, Digest: v.Digest, Resolution: v.Resolution.Number,
	}
	if !slices.Contains(op.Pins.Modules, pinned) {
		op.Pins.Modules = append(op.Pins.Modules, pinned)
		op.Indirect = gate.MergeAuthorships(op.Indirect, selfApproversOf(v, op.Established))
	}
	op.Warn(v.Warning())
}

func (p *Pinner) pinConnections(
	ctx context.Context, tenant string, content deployment.Content, op *operation.Record, known []connection.Pin,
) error {
	for _, use := range UsesOf(content).Connections {
		c, err := p.Connections.Lookup(ctx, tenant, use.Connection)
		if err != nil {
			return err
		}
		if err := content.CheckEngineFor(use.Alias, c); err != nil {
			return err
		}
		op.Pins.Connections[use.Alias] = c.Pin()
		op.Context.Facts["identity behind "+use.Alias] = c.Name + " " + c.Identity()
		op.Warn(c.Warning)
		if err := p.noteChanges(ctx, tenant, op, c, known); err != nil {
			return err
		}
	}
	return nil
}

// noteChanges notes who has changed a connection's settings since the first of the known pins that is of it.
func (p *Pinner) noteChanges(
	ctx context.Context, tenant string, op *operation.Record, c connection.Connection, known []connection.Pin,
) error {
	if slices.ContainsFunc(op.ConnectionChanges, func(old connection.Change) bool { return old.Connection == c.Name }) {
		return nil
	}
	since := 0
	if i := slices.IndexFunc(known, func(pin connection.Pin) bool { return pin.ID == c.ID }); i >= 0 {
		since = known[i].Version
	}
	changes, err := p.Connections.ChangesSince(ctx, tenant, c, since)
	op.ConnectionChanges = append(op.ConnectionChanges, changes...)
	for _, change := range changes {
		op.Indirect = append(op.Indirect, gate.Authorship{
			Actor: change.By, Did: fmt.Sprintf("changed the settings of the connection %q", c.Name), Indirect: true,
		})
	}
	return err
}

// selfApproversOf returns the authorship of whoever both added and approved a module version or its resolution, since
// nobody else has looked at that code. A version or resolution that an earlier apply has used makes no author.
func selfApproversOf(v module.Version, established []operation.ModulePin) (reasons []gate.Authorship) {
	sameVersion := func(p operation.ModulePin) bool { return p.Module == v.Module && p.Version == v.Version }
	sameResolution := func(p operation.ModulePin) bool { return sameVersion(p) && p.Resolution == v.Resolution.Number }
	isNew := !slices.ContainsFunc(established, sameVersion)
	if isNew {
		reasons = selfApprovers(v.Submission, v.Approval, fmt.Sprintf("added and approved module %s", v.Release))
	}
	resolved := v.Resolution
	if resolved.Number == 0 || resolved.Approval == nil || v.Approval == nil ||
		slices.ContainsFunc(established, sameResolution) {
		return reasons
	}
	// A version's first resolution is approved together with it, and so is as established as the version.
	approvedTogether := resolved.Approval.By == v.Approval.By && resolved.Approval.At.Equal(v.Approval.At)
	if approvedTogether && (!isNew || reasons != nil) {
		return reasons
	}
	did := fmt.Sprintf("resolved and approved module %s", v.Release)
	return append(reasons, selfApprovers(resolved.Request, resolved.Approval, did)...)
}

// selfApprovers returns the authorship of whoever may have approved their own request.
func selfApprovers(request module.Decision, approval *module.Decision, did string) []gate.Authorship {
	if approval == nil {
		return nil
	}
	by := approval.By
	if access.IsAccount(request.By) {
		return []gate.Authorship{{Actor: by, Did: did, Indirect: true, IfAlso: request.By}}
	}
	var reasons []gate.Authorship
	for _, person := range []evidence.Actor{{ID: by.ID, Name: by.Name}, {ID: by.TokenMaker.ID, Name: by.TokenMaker.Name}} {
		if person.MayBe(request.By) {
			reasons = append(reasons, gate.Authorship{Actor: person, Did: did, Indirect: true})
		}
	}
	return reasons
}
