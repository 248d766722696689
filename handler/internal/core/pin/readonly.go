package pin

import (
	"cmp"
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// Pull requests and drift checks run with the read-only connections and on the read-only runner that an admin has
// named. Once one of a deployment's connections, or its runner, has such a stand-in, the operation gets nothing that
// can write, or it is refused.

// WithReadOnly returns uses that also name the read-only runner and connections which an operation gets.
func (p *Pinner) WithReadOnly(
	ctx context.Context, tenant string, op *operation.Record, uses gate.Uses,
) (gate.Uses, error) {
	if !op.OnlyReads() {
		return uses, nil
	}
	runner, err := p.Runners.Lookup(ctx, tenant, uses.Runner)
	if err != nil {
		return uses, err
	}
	linked := make([]connection.Connection, len(uses.Connections))
	for i, use := range uses.Connections {
		linked[i], err = p.Connections.Lookup(ctx, tenant, use.Connection)
		if err != nil {
			return uses, err
		}
	}
	if runner.ReadOnlyRunner == "" {
		if err := p.requireHarmless(ctx, tenant, runner, linked); err != nil {
			return uses, err
		}
	}
	uses.ReadOnlyRunner, uses.Connections = runner.ReadOnlyRunner, slices.Clone(uses.Connections)
	hasReadOnly := func(c connection.Connection) bool { return c.ReadOnlyConnection != "" }
	if !op.GetsCredentials() || runner.ReadOnlyRunner == "" && !slices.ContainsFunc(linked, hasReadOnly) {
		return uses, nil
	}
	for i, c := range linked {
		uses.Connections[i].ReadOnly, err = p.readOnlyOf(ctx, tenant, c)
		if err != nil {
			return uses, err
		}
	}
	return uses, nil
}

// readOnlyOf names the connection that a read-only operation gets for a linked one.
func (p *Pinner) readOnlyOf(ctx context.Context, tenant string, c connection.Connection) (string, error) {
	if c.ReadOnly {
		return c.Name, nil
	}
	if c.ReadOnlyConnection == "" {
		return "", problem.New(problem.Conflict, "read_only_connection_missing", "This deployment's pull requests and "+
			"drift checks may only read, and the connection %q has no read-only connection. Ask an admin to give it one, "+
			"or to mark it as read-only if it cannot change anything.", c.Name)
	}
	readOnly, err := p.Connections.Lookup(ctx, tenant, c.ReadOnlyConnection)
	if err != nil {
		return "", err
	}
	return readOnly.Name, c.RequireSamePlace(readOnly)
}

// requireHarmless refuses a runner that has no read-only runner, if code on it could sign in as a connection that has a
// read-only connection.
func (p *Pinner) requireHarmless(
	ctx context.Context, tenant string, runner dispatch.Runner, linked []connection.Connection,
) error {
	anyIsSet, err := p.Runners.RequireApart(ctx, tenant, runner)
	if err != nil {
		return err
	}
	if !anyIsSet {
		// Plangate cannot see which runners an identity trusts. While none has a read-only runner, it may be any.
		linked, err = p.Connections.LookupAll(ctx, tenant)
		if err != nil {
			return err
		}
	}
	for _, c := range linked {
		if c.ReadOnlyConnection != "" && c.SignsInAsRunner() {
			return problem.New(problem.Conflict, "read_only_runner_missing", "The connection %q can write, and takes no "+
				"secret to sign in, so a pull request or a drift check on the runner %q could act as it. Ask an admin to "+
				"give the runner a read-only runner.", c.Name, runner.Name)
		}
	}
	return nil
}

// RequireStillReadOnly refuses to hand an operation to its run if the read-only runner or connections that it would get
// now are not those that it has pinned. An admin's setting thus holds for every run that has no credentials yet.
func (p *Pinner) RequireStillReadOnly(
	ctx context.Context, tenant string, op *operation.Record, content deployment.Content,
) error {
	if !op.OnlyReads() {
		return nil
	}
	uses, err := p.WithReadOnly(ctx, tenant, op, UsesOf(content))
	if err != nil {
		return err
	}
	differs := func(use gate.ConnectionUse) bool {
		return op.GetsCredentials() && op.Pins.Connections[use.Alias].Name != cmp.Or(use.ReadOnly, use.Connection)
	}
	repinned := *op
	repinned.Pins.Steps = slices.Clone(op.Pins.Steps)
	if err := p.pinReadOnlySteps(ctx, tenant, &repinned); err != nil {
		return err
	}
	sameSteps := slices.EqualFunc(op.Pins.Steps, repinned.Pins.Steps,
		func(a, b step.Pin) bool { return a.Credential.Name == b.Credential.Name })
	runner := cmp.Or(uses.ReadOnlyRunner, uses.Runner)
	if op.Target.Runner.Name != runner || slices.ContainsFunc(uses.Connections, differs) || !sameSteps {
		return problem.New(problem.Conflict, "read_only_changed",
			"Its read-only runner or connections have changed since it was queued. Start it again.")
	}
	_, err = p.Runners.RequireApart(ctx, tenant, op.Target.Runner)
	return err
}

// pinReadOnly puts the read-only runner and connections in the place of the pinned ones. The fingerprint keeps the
// identities that can write, because they are what the apply of a drift check's plan signs in as.
func (p *Pinner) pinReadOnly(
	ctx context.Context, tenant string, content deployment.Content, op *operation.Record,
) error {
	uses, err := p.WithReadOnly(ctx, tenant, op, *op.Uses)
	if err != nil {
		return err
	}
	op.Uses = &uses
	if uses.ReadOnlyRunner != "" {
		if err := p.pinRunner(ctx, tenant, uses.ReadOnlyRunner, op); err != nil {
			return err
		}
		op.Pins.ReadOnlyRunner = uses.ReadOnlyRunner
		if workflow := op.Target.Runner.Workflow; workflow != nil {
			op.Target.Subject = workflow.Subject
		}
	}
	for _, use := range uses.Connections {
		if use.ReadOnly == "" {
			continue
		}
		c, err := p.Connections.Lookup(ctx, tenant, use.ReadOnly)
		if err != nil {
			return err
		}
		if err := content.CheckEngineFor(use.Alias, c); err != nil {
			return err
		}
		op.Pins.Connections[use.Alias], op.Pins.ReadOnly = c.Pin(), true
		op.Warn(c.Warning)
	}
	if !op.OnlyReads() {
		return nil
	}
	return p.pinReadOnlySteps(ctx, tenant, op)
}
