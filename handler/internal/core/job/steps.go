package job

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/terraform/stepoutput"
)

// gatherSteps opens the connections of an operation's steps. A validation has passed no gate, so it runs its steps only
// if none of them has credentials.
func (s *Service) gatherSteps(ctx context.Context, loaded operation.Loaded, m *materials) error {
	op := loaded.Op
	for _, pinned := range op.Pins.Steps {
		if op.Kind == protocol.Validate && pinned.When != protocol.BeforeInit {
			continue
		}
		if op.Kind == protocol.Validate && pinned.HasCredentials() {
			m.steps, m.onlyFormat = nil, true
			return nil
		}
		env := map[string]string{}
		if pinned.Credential.Name != "" {
			credential, err := s.Connections.Open(ctx, loaded.Deployment.Tenant, pinned.Credential)
			if err != nil {
				return err
			}
			env = credential.Variables()
			m.stepConnections = append(m.stepConnections, credential.Connection)
			for _, value := range credential.Secrets {
				m.Credentials.Secrets = append(m.Credentials.Secrets, value.Reveal())
			}
		}
		maps.Copy(env, pinned.Env)
		m.steps = append(m.steps, protocol.Step{
			Name: pinned.Name, When: pinned.When, Script: pinned.Script, Env: env,
			CloudCredentials: pinned.CloudCredentials, TimeoutSeconds: pinned.TimeoutSeconds,
		})
	}
	return nil
}

// stepOutcome is what the steps of a run add to its plan.
type stepOutcome struct {
	judgement report.Judgement
	// data is for guardrails, and facts for the fingerprint.
	data  map[string]any
	facts map[string]string
	files []string
}

// readSteps takes the result of each pinned step. A step that has none blocks the plan, so that a runner which does not
// know steps cannot pass them by.
func readSteps(pins []step.Pin, reported []protocol.StepReport, scrubber *plan.Scrubber) stepOutcome {
	outcome := stepOutcome{facts: map[string]string{}}
	var results []protocol.StepReport
	for _, pinned := range pins {
		result := protocol.StepReport{Failure: "the runner did not run it. Use the runner of the service's own release"}
		if i := slices.IndexFunc(reported, func(r protocol.StepReport) bool { return r.Name == pinned.Name }); i >= 0 {
			result = stepoutput.Scrub(reported[i], scrubber.Scrub)
		}
		results = append(results, result)
		outcome.judgement.Add(judgeStep(pinned, result))
		if result.Digest != "" {
			outcome.facts["files of the step "+pinned.Name] = wording.Truncate(result.Digest, 64)
		}
		for _, file := range result.Files[:min(len(result.Files), protocol.MaxStepFiles)] {
			outcome.files = append(outcome.files, pinned.Name+" "+file)
		}
	}
	outcome.data = protocol.StepData(results)
	return outcome
}

func judgeStep(pinned step.Pin, result protocol.StepReport) (judgement report.Judgement) {
	name := step.GuardrailPrefix + pinned.Name
	if result.Failure != "" {
		judgement.Findings = append(judgement.Findings, rules.Finding{
			Guardrail: name, Level: rules.Block, Failed: true,
			Message: "The step failed, so the plan is blocked: " + result.Failure,
		}.WithID())
	}
	if pinned.When != protocol.AfterPlan {
		return judgement
	}
	judgement.Guardrails = []report.Evaluated{{Name: name, Version: fmt.Sprint(pinned.Edition), Level: pinned.Level}}
	for _, finding := range result.Findings {
		if !finding.Level.Valid() {
			finding.Level = rules.Block
		}
		finding.Guardrail, finding.Level = name, finding.Level.AtMost(pinned.Level)
		judgement.Findings = append(judgement.Findings, finding.WithID())
	}
	return judgement
}
