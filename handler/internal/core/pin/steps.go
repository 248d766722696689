package pin

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// pinSteps pins the steps that an operation's environment and its content require.
func (p *Pinner) pinSteps(
	ctx context.Context, tenant string, content deployment.Content, op *operation.Record, lastApplied []step.Pin,
) error {
	if op.Kind == protocol.Unlock || op.Kind == protocol.Resolve {
		return nil
	}
	env, err := p.Environments.Lookup(ctx, tenant, op.Environment)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err // Without its environment, the gate holds the operation.
	}
	steps, err := p.Steps.LookupEach(ctx, tenant, step.Required(env.Steps, content.Steps))
	if err != nil {
		return err
	}
	for _, required := range steps {
		pinned := required.Pin()
		if required.Connection != "" && op.GetsCredentials() {
			c, err := p.Connections.Lookup(ctx, tenant, required.Connection)
			if err != nil {
				return err
			}
			pinned.Credential = c.Pin()
		}
		op.Pins.Steps = append(op.Pins.Steps, pinned)
		op.Context.Facts["step "+required.Name] = required.Digest()
		op.Indirect = append(op.Indirect, editorsSince(required, lastApplied)...)
	}
	return nil
}

// editorsSince returns the authorship of those who have changed a step since the last apply. Only a step that can
// change the code or the cloud has authors.
func editorsSince(current step.Step, lastApplied []step.Pin) (reasons []gate.Authorship) {
	if current.When == protocol.AfterPlan && !current.CloudCredentials {
		return nil
	}
	var applied step.Pin
	if i := slices.IndexFunc(lastApplied, func(p step.Pin) bool { return p.Name == current.Name }); i >= 0 {
		applied = lastApplied[i]
	}
	for _, editor := range current.Editors {
		// A step that was deleted and created again counts its editions from 1.
		isNew := editor.Edition > applied.Edition || !current.CreatedAt.Equal(applied.CreatedAt)
		if isNew && applied.Digest() != current.Digest() {
			reasons = append(reasons, gate.Authorship{
				Actor: editor.Actor, Did: fmt.Sprintf("changed the step %q", current.Name), Indirect: true,
			})
		}
	}
	return reasons
}

// pinReadOnlySteps gives the steps of an operation that may only read the read-only connections of theirs.
func (p *Pinner) pinReadOnlySteps(ctx context.Context, tenant string, op *operation.Record) error {
	for i, pinned := range op.Pins.Steps {
		if pinned.Credential.Name == "" {
			continue
		}
		c, err := p.Connections.Lookup(ctx, tenant, pinned.Connection)
		if err != nil {
			return err
		}
		if !op.Pins.ReadOnly && op.Pins.ReadOnlyRunner == "" && c.ReadOnlyConnection == "" {
			continue
		}
		name, err := p.readOnlyOf(ctx, tenant, c)
		if err != nil {
			return err
		}
		c, err = p.Connections.Lookup(ctx, tenant, name)
		if err != nil {
			return err
		}
		op.Pins.Steps[i].Credential = c.Pin()
	}
	return nil
}
