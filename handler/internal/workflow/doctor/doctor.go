// Package doctor tests a runner, a connection or a state container before the first plan, and says which step is wrong
// and how to fix it. A test changes nothing and starts no run.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
)

// Report is how a test went.
type Report struct {
	OK    bool            `json:"ok" doc:"No step failed. Some may have been skipped."`
	Steps []dispatch.Step `json:"steps" doc:"In order. They stop at a failure that the later ones depend on."`
}

func report(steps []dispatch.Step) Report {
	return Report{Steps: steps, OK: !slices.ContainsFunc(steps, func(s dispatch.Step) bool { return !s.OK && !s.Skipped })}
}

// Host is a git host that connections sign in to.
type Host interface {
	SignIn(ctx context.Context, tenant, connection string) error
}

// Azure is Azure as one connection with a secret or a certificate sees it.
type Azure interface {
	SignIn(ctx context.Context) error
	ReadSubscription(ctx context.Context, id string) error
	ReadGroup(ctx context.Context, subscription, name string) error
	CheckBlobAccess(ctx context.Context, at state.Location) error
}

// Service tests set-ups for whoever may use them.
type Service struct {
	Runners     *dispatch.Service
	Connections *connection.Service
	States      *state.Service
	Tenants     *tenant.Service
	Hosts       map[connection.Kind]Host
	Azure       func(as connection.Credential) (Azure, error)
	Now         func() time.Time
}

// TestRunner checks that a runner's workflow or pipeline can be started, could call back, and could get an engine.
func (s *Service) TestRunner(ctx context.Context, caller access.Caller, name string) (Report, error) {
	runner, err := usable(ctx, caller, dispatch.Noun, name, s.Runners.Get)
	if err != nil {
		return Report{}, err
	}
	var exam dispatch.Diagnosis
	platform, err := s.Runners.Platform(runner.Kind)
	if examiner, ok := platform.(dispatch.Diagnoser); ok {
		exam = examiner.Diagnose(ctx, dispatch.Target{Tenant: caller.Tenant, Runner: runner})
		// A connection that cannot be read has failed the first step.
		c, _ := s.Connections.Lookup(ctx, caller.Tenant, runner.Connection)
		s.examineExpiry(&exam, c)
		s.examineEngines(ctx, &exam, caller.Tenant)
	} else {
		exam.Step(ctx, "platform", err)
	}
	return report(exam), nil
}

func (s *Service) examineExpiry(exam *dispatch.Diagnosis, c connection.Connection) {
	if !c.ExpiresAt.IsZero() {
		*exam = append(*exam, dispatch.Step{Name: "expiry", OK: s.Now().Before(c.ExpiresAt), Message: c.Warning})
	}
}

// ContainerTest is a request to test a state container.
type ContainerTest struct {
	Connection string `json:"connection" doc:"The azure connection that would sign in to the state."`
}

// TestContainer checks that a container protects state, and that a connection could keep state in it.
func (s *Service) TestContainer(
	ctx context.Context, caller access.Caller, name string, request ContainerTest,
) (Report, error) {
	container, err := usable(ctx, caller, state.Noun, name, s.States.Get)
	if err != nil {
		return Report{}, err
	}
	if request.Connection == "" {
		return Report{}, problem.InField("connection", "name the azure connection that would sign in to the state")
	}
	c, err := s.testable(ctx, caller, request.Connection)
	if err != nil {
		return Report{}, err
	}
	if c.Kind != connection.Azure {
		return Report{}, problem.InField("connection", "%q is of kind %s; name one of kind azure", c.Name, c.Kind)
	}
	var exam dispatch.Diagnosis
	if as, err := s.Connections.OpenCurrent(ctx, caller.Tenant, c.Name); exam.Step(ctx, "connection", err) {
		s.examineContainer(ctx, &exam, container, as)
	}
	return report(exam), nil
}

func (s *Service) examineContainer(
	ctx context.Context, exam *dispatch.Diagnosis, container state.Container, as connection.Credential,
) {
	gaps, err := s.States.Gaps(ctx, container, as)
	if !exam.Step(ctx, "account and container", err) {
		return
	}
	for _, gap := range gaps {
		*exam = append(*exam, dispatch.Step{Name: gap.Protection, Message: gap.Message + " Run: " + gap.Fix})
	}
	if len(gaps) == 0 {
		exam.Step(ctx, "protections", nil)
	}
	const step = "access to blobs"
	if as.UsesOIDC() {
		exam.Skip(step,
			onlyInRuns+" Make sure that its identity has the role Storage Blob Data Contributor on the container.")
		return
	}
	azure, err := s.Azure(as)
	if err == nil {
		err = azure.CheckBlobAccess(ctx, container.Location)
	}
	exam.Step(ctx, step, err)
}

const onlyInRuns = "The connection has no secret, so it can sign in only from inside a run."

// TestConnection signs in as a connection, where the service can.
func (s *Service) TestConnection(ctx context.Context, caller access.Caller, name string) (Report, error) {
	c, err := s.testable(ctx, caller, name)
	if err != nil {
		return Report{}, err
	}
	var exam dispatch.Diagnosis
	as, err := s.Connections.OpenCurrent(ctx, caller.Tenant, name)
	if !exam.Step(ctx, "connection", err) {
		return report(exam), nil
	}
	s.examineExpiry(&exam, c)
	switch host := s.Hosts[c.Kind]; {
	case host != nil:
		exam.Step(ctx, "sign-in", host.SignIn(ctx, caller.Tenant, name))
	case c.UsesOIDC():
		exam.Skip("sign-in", onlyInRuns+" The first plan shows whether its federated credential is right.")
	case c.Kind == connection.Azure:
		s.examineAzure(ctx, &exam, as)
	case c.Kind == connection.Git:
		exam.Skip("sign-in", "Git signs in to a repository, not to a host. Adding a module's version is its test.")
	default:
		exam.Skip("sign-in", fmt.Sprintf(
			"Only providers use a connection of kind %s, so the first plan shows whether it works.", c.Kind))
	}
	return report(exam), nil
}

func (s *Service) examineAzure(ctx context.Context, exam *dispatch.Diagnosis, as connection.Credential) {
	azure, err := s.Azure(as)
	if err == nil {
		err = azure.SignIn(ctx)
	}
	subscription := as.Settings["subscription_id"]
	if exam.Step(ctx, "sign-in", err) && exam.Step(ctx, "subscription", azure.ReadSubscription(ctx, subscription)) {
		for _, group := range as.ResourceGroups {
			exam.Step(ctx, "resource group "+group, azure.ReadGroup(ctx, subscription, group))
		}
	}
}

// testable returns a connection that the caller may have sign in.
func (s *Service) testable(ctx context.Context, caller access.Caller, name string) (connection.Connection, error) {
	c, err := s.Connections.Get(ctx, caller, name)
	if err != nil {
		return connection.Connection{}, err
	}
	return c, c.Allow(connection.Use{By: &caller, Purpose: connection.ToTest})
}

// usable returns a record that the caller may use. Seeing it, as a viewer does, is not enough to have it sign in.
func usable[T access.Guarded](
	ctx context.Context, caller access.Caller, noun, name string,
	get func(context.Context, access.Caller, string) (T, error),
) (T, error) {
	record, err := get(ctx, caller, name)
	if err == nil {
		err = record.Audience().Require(caller, noun, name)
	}
	return record, err
}
