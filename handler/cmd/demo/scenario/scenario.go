// Package scenario is the demo. It takes one deployment through Plangate's main steps, using only the HTTP API of
// a service in dev mode, and prints what happens. It fails if the service does not behave as expected, so the
// end-to-end tests run it too.
package scenario

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

const deploymentName = "hello"

var (
	//go:embed module/main.tf
	moduleText string
	//go:embed private_files.rego
	guardrailText string
)

// Scenario is one run of the scenario.
type Scenario struct {
	// As returns a client for one of dev mode's identities.
	As func(identity string) client.Client
	// Dir is an empty directory, for the module's repository and for what is built.
	Dir string
	Out io.Writer

	// planned is the latest plan.
	planned operation.Detail
}

// Run carries out the steps in order, and stops at the first that fails.
func (s *Scenario) Run(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"A module with no lock file is registered from git, resolved and approved", s.publish},
		{"A guardrail blocks a plan, and says why", s.showBlockedPlan},
		{"The fix is accepted", s.fixPlan},
		{"The author cannot approve it; a second person can", s.review},
		{"The reviewed plan is applied", s.applyPlan},
		{"A data source changes after the approval, so the apply stops", s.showStoppedApply},
		{"A destroy goes through the same gates", s.destroy},
	} {
		fmt.Fprintf(s.Out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *Scenario) publish(ctx context.Context) error {
	repository := filepath.Join(s.Dir, "modules")
	if err := createRepository(ctx, repository, "v1.0.0", map[string]string{"main.tf": moduleText}); err != nil {
		return err
	}
	origin := module.Origin{Repository: source.Repository{URL: repository}}
	var version module.Version
	err := s.post(ctx,
		call{"module-owner", "/modules", module.New{Name: "greeting", Origin: origin}, nil},
		call{"module-owner", "/modules/greeting/versions", module.NewVersion{Ref: "v1.0.0"}, &version},
	)
	if err != nil {
		return err
	}
	if err := s.resolve(ctx, version); err != nil {
		return err
	}
	err = s.post(ctx, call{"module-owner", "/modules/greeting/versions/1.0.0/approve", nil, &version})
	if err == nil {
		s.printf("greeting %s is %s: commit %.12s, archive %.12s", version.Version, version.Status, version.Commit,
			version.Digest)
	}
	return err
}

func (s *Scenario) showBlockedPlan(ctx context.Context) error {
	if err := s.writeBanner("Open as usual."); err != nil {
		return err
	}
	privateFiles := guardrail.New{Name: "private-files", Files: evaluator.Bundle{"main.rego": guardrailText}}
	err := s.post(ctx,
		call{"policy-admin", "/guardrails", privateFiles, nil},
		call{"deployer", "/deployments", deployment.New{
			Name:       deploymentName,
			Definition: deployment.Definition{Environment: "test", Runner: "local", Owner: "platform", Project: "demo"},
			Resources:  []deployment.ResourceRequest{s.resource("Hello", "0666")},
		}, nil},
	)
	if err != nil {
		return err
	}
	s.printf(`deployer asks for a file with mode 0666 in "test", which needs one approval`)
	return s.plan(ctx, false, operation.Blocked)
}

func (s *Scenario) fixPlan(ctx context.Context) error {
	s.printf("deployer changes the mode to 0644")
	return s.editAndPlan(ctx, "Hello")
}

func (s *Scenario) review(ctx context.Context) error {
	grant := access.Grant{Principal: access.User("deployer"), Role: access.Approver, Scope: access.Environment("test")}
	if err := s.post(ctx, call{"admin", "/grants", grant, nil}); err != nil {
		return err
	}
	s.printf("deployer has the approver role too, and tries to approve")
	if err := s.expectRefusal(s.approve(ctx, "deployer"), "own_change"); err != nil {
		return err
	}
	return s.approve(ctx, "approver")
}

func (s *Scenario) applyPlan(ctx context.Context) error {
	if _, err := s.apply(ctx, operation.Applied); err != nil {
		return err
	}
	return s.showFile()
}

func (s *Scenario) showStoppedApply(ctx context.Context) error {
	before, err := os.ReadFile(s.file())
	if err != nil {
		return err
	}
	s.printf(`deployer changes the greeting to "Welcome"`)
	if err := s.editAndPlan(ctx, "Welcome"); err != nil {
		return err
	}
	if err := s.approve(ctx, "approver"); err != nil {
		return err
	}
	s.printf("someone edits banner.txt, which goes into content that the plan shows only as unknown")
	if err := s.writeBanner("Closed for good."); err != nil {
		return err
	}
	stopped, err := s.apply(ctx, operation.Stopped)
	if err != nil {
		return err
	}
	for _, difference := range stopped.Plan.Differences {
		s.printf("  differs: %s", difference.Message)
	}
	after, err := os.ReadFile(s.file())
	if err != nil {
		return err
	}
	if string(after) != string(before) || len(stopped.Plan.Differences) == 0 {
		return errors.New("the stopped apply changed the file, or showed no difference")
	}
	return s.showFile()
}

func (s *Scenario) destroy(ctx context.Context) error {
	remove := func() error {
		return s.As("deployer").Do(ctx, http.MethodDelete, "/deployments/"+deploymentName, nil, nil)
	}
	s.printf("deployer tries to delete the deployment")
	if err := s.expectRefusal(remove(), "has_infrastructure"); err != nil {
		return err
	}
	if err := s.plan(ctx, true, operation.Planned); err != nil {
		return err
	}
	if err := s.approve(ctx, "approver"); err != nil {
		return err
	}
	if _, err := s.apply(ctx, operation.Applied); err != nil {
		return err
	}
	if _, err := os.Stat(s.file()); !errors.Is(err, fs.ErrNotExist) {
		return errors.New("greeting.txt still exists after the destroy")
	}
	if err := remove(); err != nil {
		return err
	}
	s.printf("greeting.txt is gone, and the deployment is deleted")
	return nil
}

func (s *Scenario) resource(greeting, mode string) deployment.ResourceRequest {
	inputs := map[string]json.RawMessage{}
	for input, value := range map[string]string{"directory": s.Dir, "greeting": greeting, "mode": mode} {
		inputs[input], _ = json.Marshal(value) // A string always marshals.
	}
	return deployment.ResourceRequest{Name: "card", Module: "greeting", Version: "1.0.0", Inputs: inputs}
}

func (s *Scenario) file() string { return filepath.Join(s.Dir, "greeting.txt") }

func (s *Scenario) writeBanner(text string) error {
	return os.WriteFile(filepath.Join(s.Dir, "banner.txt"), []byte(text), 0o600)
}

func (s *Scenario) showFile() error {
	text, err := os.ReadFile(s.file())
	if err == nil {
		s.printf("%s holds %q", s.file(), text)
	}
	return err
}
