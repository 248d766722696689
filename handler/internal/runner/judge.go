package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// startLoadingGuardrails has the guardrails compiled while the engine plans. It returns a function that ends that.
func (r *run) startLoadingGuardrails(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.guardrails = sync.OnceValues(func() ([]evaluator.Guardrail, error) { return r.loadGuardrails(ctx) })
	go func() { _, _ = r.guardrails() }()
	return func() {
		cancel()
		_, _ = r.guardrails()
	}
}

// loadGuardrails fetches and compiles the job's guardrails. They judge at the heaviest level, which the service lowers.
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
			return evaluator.Guardrail{}, errors.New("this runner does not have it: use the service's runner")
		}
		return b.Guardrail(listed.Parameters)
	}
	data, err := r.client.Archive(ctx, listed.Bundle)
	if err != nil {
		return evaluator.Guardrail{}, err
	}
	var files evaluator.Bundle
	if json.Unmarshal(data, &files) != nil || files.Digest() != listed.Bundle {
		return evaluator.Guardrail{}, errors.New("its files are not those that the job names")
	}
	program, err := evaluator.Compile(ctx, files)
	return evaluator.Guardrail{
		Name: listed.Name, Version: strconv.Itoa(listed.Version), Parameters: listed.Parameters, Program: program,
	}, err
}

// judgePlan judges by the guardrails that the service cannot run, since it gets only the redacted plan.
func (r *run) judgePlan(ctx context.Context, redacted *plan.Plan) (json.RawMessage, error) {
	guardrails, err := r.guardrails()
	if err != nil {
		return nil, err
	}
	guardrails = slices.DeleteFunc(slices.Clone(guardrails), func(g evaluator.Guardrail) bool {
		return !g.Program.NeedsRealValues(redacted)
	})
	outcome := evaluator.Judge(ctx, r.planned, func() *plan.Plan { return redacted }, r.subject(), guardrails)
	return json.Marshal(evaluator.NewJudgement(guardrails, outcome))
}

// judgeLanded judges the plan once more, with the values that the apply has left in the state, which may be nil.
func (r *run) judgeLanded(
	interrupt context.Context, state *engine.State, outcomes []protocol.ChangeResult,
) json.RawMessage {
	if len(outcomes) == 0 {
		return nil
	}
	// There would have been no plan if they had not been loaded.
	guardrails, _ := r.guardrails()
	var outcome evaluator.Outcome
	if state == nil {
		for _, g := range guardrails {
			outcome.Findings = append(outcome.Findings,
				rules.Failure(g.Name, errors.New("the state could not be read after the apply")))
		}
	} else {
		ctx, cancel := linger(interrupt)
		defer cancel()
		landed := r.planned.Applied(landedObjects(state, outcomes))
		for _, name := range landed.UnknownOutputs() {
			if value, found := state.Outputs[name]; found {
				landed = landed.WithOutput(name, value, state.Sensitive[name])
			}
		}
		outcome = evaluator.Judge(ctx, landed, func() *plan.Plan {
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
	// Nothing in a judgement can fail to encode.
	encoded, _ := json.Marshal(report.Judgement{Findings: outcome.Findings})
	return encoded
}

// landedObjects returns the data sources, and the resources whose change has finished. One whose change failed counts
// too if it did not exist before, since a provider may leave a half-made object behind.
func landedObjects(state *engine.State, outcomes []protocol.ChangeResult) map[string]plan.Landed {
	changed := map[string]bool{}
	for _, outcome := range outcomes {
		changed[outcome.Address] = outcome.Progress == protocol.Finished ||
			outcome.Progress == protocol.Errored && outcome.Action == "create"
	}
	landed := map[string]plan.Landed{}
	for address, object := range state.Objects {
		if object.IsData || changed[address] {
			landed[address] = plan.Landed{Values: object.Values, Marks: object.Marks}
		}
	}
	return landed
}

func (r *run) subject() evaluator.Subject {
	g := r.job.Guardrails
	return evaluator.Subject{Deployment: g.Deployment, Environment: g.Environment, Author: g.Author}
}
