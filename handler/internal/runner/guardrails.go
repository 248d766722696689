package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// startLoadingGuardrails fetches and compiles the guardrails in the background while the engine plans. The returned
// function cancels that work and waits for it to stop.
func (r *run) startLoadingGuardrails(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.guardrails = sync.OnceValues(func() ([]evaluator.Guardrail, error) { return r.loadGuardrails(ctx) })
	go func() { _, _ = r.guardrails() }()
	return func() {
		cancel()
		_, _ = r.guardrails()
	}
}

// loadGuardrails fetches and compiles the job's guardrails. All of them are evaluated at the strictest level. The
// service later lowers each finding to the level that is configured.
func (r *run) loadGuardrails(ctx context.Context) ([]evaluator.Guardrail, error) {
	var guardrails []evaluator.Guardrail
	for _, listed := range r.job.Guardrails.InForce {
		g, err := r.loadGuardrail(ctx, listed)
		if err != nil {
			return nil, fmt.Errorf("loading the guardrail %s: %w", listed.Name, err)
		}
		g.Level = rules.Block
		guardrails = append(guardrails, g)
	}
	return guardrails, nil
}

func (r *run) loadGuardrail(ctx context.Context, listed protocol.Guardrail) (evaluator.Guardrail, error) {
	if listed.Bundle == "" {
		b, found := builtin.Find(listed.Name)
		if !found {
			return evaluator.Guardrail{}, errors.New("this runner does not have it: use the same version as the service")
		}
		return b.Guardrail(listed.Parameters)
	}
	data, err := r.client.Archive(ctx, listed.Bundle)
	if err != nil {
		return evaluator.Guardrail{}, err
	}
	var files evaluator.Bundle
	if json.Unmarshal(data, &files) != nil || files.Digest() != listed.Bundle {
		return evaluator.Guardrail{}, errors.New("its files do not match the digest in the job")
	}
	program, err := evaluator.Compile(ctx, files)
	return evaluator.Guardrail{
		Name: listed.Name, Version: strconv.Itoa(listed.Version), Parameters: listed.Parameters, Program: program,
	}, err
}

// evaluatePlan evaluates the guardrails that need the plan's real values. The service cannot evaluate those, because it
// receives only the redacted plan.
func (r *run) evaluatePlan(ctx context.Context, redacted *plan.Plan) (json.RawMessage, error) {
	guardrails, err := r.guardrails()
	if err != nil {
		return nil, err
	}
	guardrails = slices.DeleteFunc(slices.Clone(guardrails), func(g evaluator.Guardrail) bool {
		return !g.Program.NeedsRealValues(redacted)
	})
	outcome := evaluator.Evaluate(ctx, r.planned, func() *plan.Plan { return redacted }, r.subject(), guardrails)
	return json.Marshal(evaluator.NewJudgement(guardrails, outcome))
}

// evaluateApplied evaluates the guardrails again after an apply, with the values that are now in the state. state is
// nil if it could not be read.
func (r *run) evaluateApplied(
	interrupt context.Context, state *engine.State, outcomes []protocol.ChangeResult,
) json.RawMessage {
	if len(outcomes) == 0 {
		return nil
	}
	// The error can be ignored: no plan is submitted unless the guardrails have loaded.
	guardrails, _ := r.guardrails()
	var outcome evaluator.Outcome
	if state == nil {
		for _, g := range guardrails {
			outcome.Findings = append(outcome.Findings,
				rules.Failure(g.Name, errors.New("the state could not be read after the apply")))
		}
	} else {
		ctx, cancel := withShutdownGrace(interrupt)
		defer cancel()
		landed := r.planned.Applied(appliedObjects(state, outcomes))
		for _, name := range landed.UnknownOutputs() {
			if value, found := state.Outputs[name]; found {
				landed = landed.WithOutput(name, value, state.Sensitive[name])
			}
		}
		outcome = evaluator.Evaluate(ctx, landed, func() *plan.Plan {
			how := r.redaction()
			how.Secrets = append(how.Secrets, longEnough(state.Secrets)...)
			redacted, _ := landed.Redacted(how)
			return redacted
		}, r.subject(), guardrails)
	}
	outcome.Findings = slices.DeleteFunc(outcome.Findings, func(f rules.Finding) bool {
		return f.Undecided || f.Level == rules.Advise
	})
	if len(outcome.Findings) == 0 {
		return nil
	}
	// A judgement contains nothing that could fail to encode.
	encoded, _ := json.Marshal(report.Judgement{Findings: outcome.Findings})
	return encoded
}

// appliedObjects returns the data sources, and the resources whose change has finished. It also includes a resource
// whose creation failed, because a provider may leave a partly created object behind.
func appliedObjects(state *engine.State, outcomes []protocol.ChangeResult) map[string]plan.AppliedObject {
	changed := map[string]bool{}
	for _, outcome := range outcomes {
		changed[outcome.Address] = outcome.Progress == protocol.Finished ||
			outcome.Progress == protocol.Errored && outcome.Action == "create"
	}
	landed := map[string]plan.AppliedObject{}
	for address, object := range state.Objects {
		if object.IsData || changed[address] {
			landed[address] = plan.AppliedObject{Values: object.Values, Marks: object.Marks}
		}
	}
	return landed
}

func (r *run) subject() evaluator.Subject {
	g := r.job.Guardrails
	return evaluator.Subject{
		Deployment: g.Deployment, Environment: g.Environment, Author: g.Author, Steps: protocol.StepData(r.stepResults),
	}
}
