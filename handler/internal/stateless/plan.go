package stateless

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
	"github.com/plangate/plangate/handler/internal/stateless/sandbox"
	"github.com/plangate/plangate/handler/internal/stateless/screen"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

const (
	maxSpaceIDLength = 200
	// minCredentialLength is shorter than any real credential. A shorter string could appear in a plan by chance.
	minCredentialLength = 16
)

// PlanRequest is a configuration to plan, and the space that it populates.
type PlanRequest struct {
	Configuration string `json:"configuration"`
	SpaceID       string `json:"space_id"`
}

func (r PlanRequest) check() error {
	var faults problem.Fields
	if strings.TrimSpace(r.Configuration) == "" {
		faults.Add("configuration", "Give the Terraform configuration as text.")
	}
	id := strings.TrimSpace(r.SpaceID)
	if id == "" || len(id) > maxSpaceIDLength || strings.ContainsFunc(id, unicode.IsControl) {
		faults.Add("space_id", "Give the id of an Octopus space, such as Spaces-1.")
	}
	return faults.Err()
}

// Planned is a plan that the guardrails accepted.
type Planned struct {
	// ID lets the same caller apply the plan. The stored plan's encryption key derives from it, so it is never logged.
	ID      string
	Text    string
	Created time.Time
}

// Plan plans a configuration, and stores the plan if the guardrails accept it.
func (s *Service) Plan(ctx context.Context, caller octopus.Caller, request PlanRequest) (Planned, error) {
	ctx, cancel := withTimeLimit(ctx, s.settings.timeout)
	defer cancel()
	id := planID(uuid.New())
	planned := Planned{ID: id.String()}
	run := s.begin(caller, "plan", &s.plans)
	err := s.queue.do(ctx, func(ctx context.Context) error {
		made, err := s.plan(ctx, run, request)
		if err == nil {
			planned.Created, err = s.planStore.put(ctx, id, caller, made)
		}
		return err
	})
	run.end(ctx, err)
	if err != nil {
		return Planned{}, err
	}
	planned.Text = run.responseText()
	return planned, nil
}

func (s *Service) plan(ctx context.Context, run *run, request PlanRequest) (acceptedPlan, error) {
	if err := request.check(); err != nil {
		return acceptedPlan{}, err
	}
	caller := run.caller
	config, err := s.screen(ctx, caller, request.Configuration)
	if err != nil {
		return acceptedPlan{}, err
	}
	run.secrets.Add(config.Secrets...)
	if err := refuseCredentials(caller, config.Text); err != nil {
		return acceptedPlan{}, err
	}
	spaceID := strings.TrimSpace(request.SpaceID)
	workspace, err := s.openWorkspace(ctx, caller, spaceID)
	if err != nil {
		return acceptedPlan{}, err
	}
	defer workspace.Close()
	made, err := workspace.Plan(ctx, config.Text)
	if err != nil {
		return acceptedPlan{}, run.explainPlan(err)
	}
	if err := s.evaluate(ctx, run, made, config); err != nil {
		return acceptedPlan{}, err
	}
	run.text = made.Text
	return acceptedPlan{Saved: made.Saved, SpaceID: spaceID, Secrets: run.planSecrets}, nil
}

func (s *Service) screen(ctx context.Context, caller octopus.Caller, text string) (screen.Config, error) {
	// The memory is reserved only for the check, not while the engine runs. A configuration that is too large is
	// refused before it is parsed, so only its first MaxSize bytes are counted.
	ctx, end := memory.Scope(ctx)
	defer end()
	tokens := memory.Tokens(text[:min(len(text), screen.MaxSize)])
	if err := memory.Reserve(ctx, memory.ForCode(tokens, tokens)); err != nil {
		return screen.Config{}, err
	}
	return screen.Check(text, s.settings.sandbox.Profile, func(value string) bool {
		return caller.Server.Is(value) || value == caller.Credential().Reveal()
	})
}

func (s *Service) evaluate(ctx context.Context, run *run, made sandbox.Plan, config screen.Config) error {
	if err := refuseCredentials(run.caller, made.JSON); err != nil {
		return err
	}
	ctx, end := memory.Scope(ctx)
	defer end()
	// The saved plan counts three times, because it is copied while it is encoded and encrypted.
	if err := memory.Reserve(ctx, int64(len(made.JSON)+len(made.Text)+3*len(made.Saved))); err != nil {
		return err
	}
	parsed, err := plan.ReadOptions{}.ParseWithin(ctx, made.JSON)
	if err != nil {
		return fmt.Errorf("reading the engine's plan: %w", err)
	}
	secrets, err := s.guard.Evaluate(ctx, parsed, config)
	run.addPlanSecrets(secrets.Values())
	return err
}

// refuseCredentials returns a problem if text contains one of the request's credentials. The saved plan holds the
// configuration and everything that data sources returned, and a credential must never be stored.
func refuseCredentials(caller octopus.Caller, text []byte) error {
	for _, credential := range caller.Secrets() {
		if len(credential) >= minCredentialLength && bytes.Contains(text, []byte(credential)) {
			return problem.New(problem.Invalid, "credential_in_plan",
				"The configuration or its plan holds a credential of this request, which is never stored. Remove it.")
		}
	}
	return nil
}

func (s *Service) openWorkspace(
	ctx context.Context, caller octopus.Caller, spaceID string,
) (*sandbox.Workspace, error) {
	env := append(caller.Environment(), s.settings.egressEnv...)
	for name, value := range s.settings.sandbox.Profile.Variables(spaceID) {
		env = append(env, "TF_VAR_"+name+"="+value)
	}
	return s.sandbox.Open(ctx, env)
}

func withTimeLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeLimit(limit))
}

func timeLimit(limit time.Duration) error {
	return problem.New(problem.Invalid, "time_limit",
		"The request was stopped at its limit of %s. Check that Octopus answers, or split the configuration.", limit)
}
