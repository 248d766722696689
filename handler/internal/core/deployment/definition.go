package deployment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// define replaces the content's definition.
func (e *edit) define(ctx context.Context, d Definition) error {
	var faults problem.Fields
	for _, tag := range []struct{ field, value string }{{"owner", d.Owner}, {"project", d.Project}} {
		if strings.TrimSpace(tag.value) == "" || strings.ContainsFunc(tag.value, unicode.IsControl) {
			faults.Add(tag.field, "give one line of text; it becomes the %s tag of what the deployment builds", tag.field)
		}
	}
	for i, pattern := range d.VolatileData {
		if !strings.Contains(pattern, "data.") {
			faults.Add(fmt.Sprintf("volatile_data[%d]", i), "give a data source's address, such as module.*.data.http.status")
		}
	}
	e.content.Definition = d
	e.content.ShareOutputsWith, e.content.ExpiresAt = nil, time.Time{}
	for _, set := range []func(context.Context) error{
		e.setEnvironment, e.setRunner, e.setEngine, e.setAliases, e.setSource, e.checkDrift, e.setSteps, e.setPromoteFrom,
		func(ctx context.Context) error { return e.setReaders(ctx, d.ShareOutputsWith) },
		func(ctx context.Context) error { return e.setExpiry(ctx, d.ExpiresAt) },
	} {
		if err := collectFaults(set(ctx), &faults); err != nil {
			return err
		}
	}
	if err := faults.Err(); err != nil {
		return err
	}
	if err := e.setVariables(ctx); err != nil {
		return err
	}
	return e.setState(ctx)
}

// collectFaults adds the field errors of an invalid request to faults. It returns any other kind of error.
func collectFaults(err error, faults *problem.Fields) error {
	if p, ok := problem.As(err); ok && p.Code == "invalid_input" {
		*faults = append(*faults, p.Fields...)
		return nil
	}
	return err
}

func (e *edit) setEnvironment(ctx context.Context) error {
	from, to := e.before.Environment, e.content.Environment
	target, err := e.Environments.Lookup(ctx, e.record.Tenant, to)
	if e.dryRun && problem.Is(err, problem.NotFound) {
		return nil // A file can describe an environment together with its deployments.
	}
	if err != nil || from == "" || from == to {
		return catalog.AsFieldError("environment", err)
	}
	if err := e.caller.Require(access.Deployer, access.Environment(to)); err != nil {
		return err
	}
	source, err := e.Environments.Lookup(ctx, e.record.Tenant, from)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err
	}
	losesGuardrail, err := e.Guardrails.LosesGuardrail(ctx, e.record.Tenant, from, to)
	if err != nil {
		return err
	}
	laxer := losesGuardrail || target.LessStrictThan(source) || source.Freeze.IsActive(e.Records.ledger.Now())
	if laxer && !e.caller.Has(access.Admin, access.Environment(from)) {
		return problem.New(problem.Forbidden, "laxer_environment",
			"%q lacks a gate, guardrail or step that %q has, so only an admin of %[2]q can move the deployment there.", to, from)
	}
	e.note("deployment.moved", map[string]any{"from": from, "to": to, "laxer": laxer})
	return nil
}

func (e *edit) setRunner(ctx context.Context) error {
	runner, err := e.Runners.Lookup(ctx, e.record.Tenant, e.content.Runner)
	kept := e.content.Runner == e.before.Runner
	if err != nil || kept && e.content.Environment == e.before.Environment {
		return catalog.AsFieldError("runner", err)
	}
	if !kept {
		if err := runner.UsableBy.Require(e.caller, dispatch.Noun, runner.Name); err != nil {
			return err
		}
	}
	_, err = e.Connections.Use(ctx, e.record.Tenant, runner.Connection,
		connection.Use{Environment: e.content.Environment, Purpose: connection.ToLink})
	return err
}

func (e *edit) setSteps(ctx context.Context) error {
	if dropped := step.Dropped(e.before.Steps, e.content.Steps); len(dropped) > 0 {
		if err := e.loosen(fmt.Sprintf("remove the step %q", dropped[0]), "removed_steps", dropped); err != nil {
			return err
		}
	}
	known := e.before.Steps
	if e.dryRun {
		// A file can describe a step together with its deployments.
		known = slices.Concat(known, slices.DeleteFunc(slices.Clone(e.content.Steps), func(name string) bool {
			_, err := e.Steps.Lookup(ctx, e.record.Tenant, name)
			return !problem.Is(err, problem.NotFound)
		}))
	}
	return e.Steps.CheckRequired(ctx, e.caller, e.content.Environment, known, e.content.Steps)
}

// loosen lets only an admin of the deployment's environment take a safeguard away, and records that they have. The
// argument what completes the sentence "only an admin can".
func (e *edit) loosen(what, field string, detail any) error {
	if !e.caller.Has(access.Admin, access.Environment(e.record.Environment)) {
		return problem.New(problem.Forbidden, "admin_required", "Only an admin of %q can %s. Leave it as it is, or ask one.",
			e.record.Environment, what)
	}
	e.note("deployment.loosened", map[string]any{field: detail})
	return nil
}

// note adds an entry to the evidence of the edit.
func (e *edit) note(action string, detail any) {
	e.events = append(e.events,
		evidence.Event{Actor: e.caller.Actor(), Action: action, Subject: e.record.Name, Detail: detail})
}
