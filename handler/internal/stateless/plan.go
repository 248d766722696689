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
	// minCredentialLength is below that of any real credential. A shorter one could be in a plan by chance.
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
	// ID lets the same caller apply the plan. It is also the key to the stored plan, so it is never logged.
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
			planned.Created, err = s.shelf.put(ctx, id, caller, made)
		}
		return err
	})
	run.end(ctx, err)
	if err != nil {
		return Planned{}, err
	}
	planned.Text = run.answer()
	return planned, nil
}

func (s *Service) plan(ctx context.Context, run *run, request PlanRequest) (accepted, error) {
	if err := request.check(); err != nil {
		return accepted{}, err
	}
	caller := run.caller
	config, err := s.screen(ctx, caller, request.Configuration)
	if err != nil {
		return accepted{}, err
	}
	run.secrets.Add(config.Secrets...)
	if err := refuseCredentials(caller, config.Text); err != nil {
		return accepted{}, err
	}
	spaceID := strings.TrimSpace(request.SpaceID)
	workspace, err := s.open(ctx, caller, spaceID)
	if err != nil {
		return accepted{}, err
	}
	defer workspace.Close()
	made, err := workspace.Plan(ctx, config.Text)
	if err != nil {
		return accepted{}, run.explainPlan(err)
	}
	if err := s.judge(ctx, run, made, config); err != nil {
		return accepted{}, err
	}
	run.text = made.Text
	return accepted{Saved: made.Saved, SpaceID: spaceID, Secrets: run.planSecrets}, nil
}

func (s *Service) screen(ctx context.Context, caller octopus.Caller, text string) (screen.Config, error) {
	// The memory is not held while the engine runs. What is too large is refused before it is parsed.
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

func (s *Service) judge(ctx context.Context, run *run, made sandbox.Plan, config screen.Config) error {
	if err := refuseCredentials(run.caller, made.JSON); err != nil {
		return err
	}
	ctx, end := memory.Scope(ctx)
	defer end()
	// The saved plan is copied as it is sealed.
	if err := memory.Reserve(ctx, int64(len(made.JSON)+len(made.Text)+3*len(made.Saved))); err != nil {
		return err
	}
	parsed, err := plan.Reading{}.ParseWithin(ctx, made.JSON)
	if err != nil {
		return fmt.Errorf("reading the engine's plan: %w", err)
	}
	secrets, err := s.guard.Judge(ctx, parsed, config)
	run.learn(secrets.Values())
	return err
}

// refuseCredentials keeps the request's credentials out of the saved plan, which holds the configuration and all that
// data sources returned.
func refuseCredentials(caller octopus.Caller, text []byte) error {
	for _, credential := range caller.Secrets() {
		if len(credential) >= minCredentialLength && bytes.Contains(text, []byte(credential)) {
			return problem.New(problem.Invalid, "credential_in_plan",
				"The configuration or its plan holds a credential of this request, which is never stored. Remove it.")
		}
	}
	return nil
}

func (s *Service) open(ctx context.Context, caller octopus.Caller, spaceID string) (*sandbox.Workspace, error) {
	env := append(caller.Environment(), s.settings.fence...)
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
