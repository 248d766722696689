// Package tour is the demo scenario. It takes one deployment through Plangate's main steps, using only the HTTP API of
// a service in dev mode, and prints what happens. It fails if the service does not behave as expected, so the
// end-to-end tests run it too.
package tour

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

// Tour is one run of the scenario.
type Tour struct {
	// As returns a client for one of dev mode's identities.
	As func(identity string) client.Client
	// Dir is an empty directory, for the module's repository and for what is built.
	Dir string
	Out io.Writer

	// planned is the latest plan.
	planned operation.Detail
}

// Run carries out the steps in order, and stops at the first that fails.
func (t *Tour) Run(ctx context.Context) error {
	for i, step := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"A module with no lock file is registered from git, resolved and approved", t.publish},
		{"A guardrail blocks a plan, and says why", t.showBlockedPlan},
		{"The fix is accepted", t.fixPlan},
		{"The author cannot approve it; a second person can", t.review},
		{"The reviewed plan is applied", t.applyPlan},
		{"A data source changes after the approval, so the apply stops", t.showStoppedApply},
		{"A destroy goes through the same gates", t.destroy},
	} {
		fmt.Fprintf(t.Out, "\n%d. %s\n", i+1, step.title)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (t *Tour) publish(ctx context.Context) error {
	repository := filepath.Join(t.Dir, "modules")
	if err := createRepository(ctx, repository, "v1.0.0", map[string]string{"main.tf": moduleText}); err != nil {
		return err
	}
	origin := module.Origin{Repository: source.Repository{URL: repository}}
	var version module.Version
	err := t.post(ctx,
		call{"module-owner", "/modules", module.New{Name: "greeting", Origin: origin}, nil},
		call{"module-owner", "/modules/greeting/versions", module.NewVersion{Ref: "v1.0.0"}, &version},
	)
	if err != nil {
		return err
	}
	if err := t.resolve(ctx, version); err != nil {
		return err
	}
	err = t.post(ctx, call{"module-owner", "/modules/greeting/versions/1.0.0/approve", nil, &version})
	if err == nil {
		t.printf("greeting %s is %s: commit %.12s, archive %.12s", version.Version, version.Status, version.Commit,
			version.Digest)
	}
	return err
}

func (t *Tour) showBlockedPlan(ctx context.Context) error {
	if err := t.writeBanner("Open as usual."); err != nil {
		return err
	}
	privateFiles := guardrail.New{Name: "private-files", Files: evaluator.Bundle{"main.rego": guardrailText}}
	err := t.post(ctx,
		call{"policy-admin", "/guardrails", privateFiles, nil},
		call{"deployer", "/deployments", deployment.New{
			Name:       deploymentName,
			Definition: deployment.Definition{Environment: "test", Runner: "local", Owner: "platform", Project: "demo"},
			Resources:  []deployment.ResourceRequest{t.resource("Hello", "0666")},
		}, nil},
	)
	if err != nil {
		return err
	}
	t.printf(`deployer asks for a file with mode 0666 in "test", which needs one approval`)
	return t.plan(ctx, false, operation.Blocked)
}

func (t *Tour) fixPlan(ctx context.Context) error {
	t.printf("deployer changes the mode to 0644")
	return t.editAndPlan(ctx, "Hello")
}

func (t *Tour) review(ctx context.Context) error {
	grant := access.Grant{Principal: access.User("deployer"), Role: access.Approver, Scope: access.Environment("test")}
	if err := t.post(ctx, call{"admin", "/grants", grant, nil}); err != nil {
		return err
	}
	t.printf("deployer has the approver role too, and tries to approve")
	if err := t.expectRefusal(t.approve(ctx, "deployer"), "own_change"); err != nil {
		return err
	}
	return t.approve(ctx, "approver")
}

func (t *Tour) applyPlan(ctx context.Context) error {
	if _, err := t.apply(ctx, operation.Applied); err != nil {
		return err
	}
	return t.showFile()
}

func (t *Tour) showStoppedApply(ctx context.Context) error {
	before, err := os.ReadFile(t.file())
	if err != nil {
		return err
	}
	t.printf(`deployer changes the greeting to "Welcome"`)
	if err := t.editAndPlan(ctx, "Welcome"); err != nil {
		return err
	}
	if err := t.approve(ctx, "approver"); err != nil {
		return err
	}
	t.printf("someone edits banner.txt, which goes into content that the plan shows only as unknown")
	if err := t.writeBanner("Closed for good."); err != nil {
		return err
	}
	stopped, err := t.apply(ctx, operation.Stopped)
	if err != nil {
		return err
	}
	for _, difference := range stopped.Plan.Differences {
		t.printf("  differs: %s", difference.Message)
	}
	after, err := os.ReadFile(t.file())
	if err != nil {
		return err
	}
	if string(after) != string(before) || len(stopped.Plan.Differences) == 0 {
		return errors.New("the stopped apply changed the file, or showed no difference")
	}
	return t.showFile()
}

func (t *Tour) destroy(ctx context.Context) error {
	remove := func() error {
		return t.As("deployer").Do(ctx, http.MethodDelete, "/deployments/"+deploymentName, nil, nil)
	}
	t.printf("deployer tries to delete the deployment")
	if err := t.expectRefusal(remove(), "has_infrastructure"); err != nil {
		return err
	}
	if err := t.plan(ctx, true, operation.Planned); err != nil {
		return err
	}
	if err := t.approve(ctx, "approver"); err != nil {
		return err
	}
	if _, err := t.apply(ctx, operation.Applied); err != nil {
		return err
	}
	if _, err := os.Stat(t.file()); !errors.Is(err, fs.ErrNotExist) {
		return errors.New("greeting.txt still exists after the destroy")
	}
	if err := remove(); err != nil {
		return err
	}
	t.printf("greeting.txt is gone, and the deployment is deleted")
	return nil
}

func (t *Tour) resource(greeting, mode string) deployment.ResourceRequest {
	inputs := map[string]json.RawMessage{}
	for input, value := range map[string]string{"directory": t.Dir, "greeting": greeting, "mode": mode} {
		inputs[input], _ = json.Marshal(value) // A string always marshals.
	}
	return deployment.ResourceRequest{Name: "card", Module: "greeting", Version: "1.0.0", Inputs: inputs}
}

func (t *Tour) file() string { return filepath.Join(t.Dir, "greeting.txt") }

func (t *Tour) writeBanner(text string) error {
	return os.WriteFile(filepath.Join(t.Dir, "banner.txt"), []byte(text), 0o600)
}

func (t *Tour) showFile() error {
	text, err := os.ReadFile(t.file())
	if err == nil {
		t.printf("%s holds %q", t.file(), text)
	}
	return err
}
