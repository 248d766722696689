package scenario

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

func (s *Scenario) printf(format string, args ...any) { fmt.Fprintf(s.Out, "   "+format+"\n", args...) }

// call is one POST request, made as one identity.
type call struct {
	as, path  string
	body, out any
}

func (s *Scenario) post(ctx context.Context, calls ...call) error {
	for _, c := range calls {
		if err := s.As(c.as).Do(ctx, http.MethodPost, c.path, c.body, c.out); err != nil {
			return fmt.Errorf("POST /api%s: %w", c.path, err)
		}
	}
	return nil
}

// expectRefusal prints a refusal, and returns an error unless it has the expected code.
func (s *Scenario) expectRefusal(err error, code string) error {
	p, ok := problem.As(err)
	if !ok || p.Code != code {
		return fmt.Errorf("expected the refusal %s, and got: %w", code, err)
	}
	s.printf("  refused (%d): %s", p.Kind, p.Detail)
	return nil
}

// resolve waits for the resolution of a version that was just added, and shows it.
func (s *Scenario) resolve(ctx context.Context, added module.Version) error {
	s.printf("the runner %q resolves its providers, with no cloud credentials", added.Resolution.Runner)
	version, err := s.As("module-owner").AwaitResolution(ctx, added, added.Resolution.Number, func(error) {})
	if err != nil {
		return err
	}
	r := version.Resolution
	if r.Status != module.Resolved || len(r.Providers) == 0 {
		return fmt.Errorf("the resolution is %s, with %d providers: %s (its log is %s)", r.Status, len(r.Providers),
			r.Message, r.Run.URL)
	}
	for _, provider := range r.Providers {
		checksums := strings.Join(provider.Hashes, " ")
		s.printf("  %s is locked to %s, checksum %.15s", provider.Name(), provider.Version, checksums)
	}
	return nil
}

func (s *Scenario) editAndPlan(ctx context.Context, greeting string) error {
	path := client.Path("deployments", deploymentName, "resources", "card")
	if err := s.As("deployer").Do(ctx, http.MethodPut, path, s.resource(greeting, "0644"), nil); err != nil {
		return err
	}
	return s.plan(ctx, false, operation.Planned)
}

func (s *Scenario) run(
	ctx context.Context, request operation.Request, want operation.Status,
) (op operation.Detail, err error) {
	path := client.Path("deployments", deploymentName, "operations")
	if err := s.post(ctx, call{"deployer", path, request, &op}); err != nil {
		return op, err
	}
	op, err = s.As("deployer").Follow(ctx, op)
	if err == nil && op.Status != want {
		err = fmt.Errorf("%s is %s and not %s: %s (its log is %s)", op.Title(), op.Status, want, op.Message, op.Run.URL)
	}
	return op, err
}

func (s *Scenario) plan(ctx context.Context, destroy bool, want operation.Status) (err error) {
	s.planned, err = s.run(ctx, operation.Request{Kind: protocol.Plan, Destroy: destroy}, want)
	if err != nil {
		return err
	}
	detail, err := s.readPlan(ctx)
	if err != nil {
		return err
	}
	s.printf("%s is %s: %s; fingerprint %.12s", s.planned.Title(), s.planned.Status, detail.Counts(), detail.Fingerprint)
	for _, finding := range detail.Findings {
		s.printf("  %s [%s] %s: %s", finding.Level, finding.Guardrail, finding.Address, finding.Message)
	}
	return nil
}

func (s *Scenario) readPlan(ctx context.Context) (detail operation.PlanDetail, err error) {
	err = s.As("approver").Do(ctx, http.MethodGet, s.plannedPath("plan"), nil, &detail)
	return detail, err
}

func (s *Scenario) plannedPath(part string) string {
	return client.Path("deployments", deploymentName, "operations", s.planned.Number, part)
}

func (s *Scenario) approve(ctx context.Context, as string) error {
	detail, err := s.readPlan(ctx)
	if err != nil {
		return err
	}
	ballot := operation.Ballot{Fingerprint: detail.Fingerprint}
	for _, finding := range detail.Unwaived(rules.Review) {
		ballot.Acknowledge = append(ballot.Acknowledge, finding.ID)
	}
	if err := s.post(ctx, call{as, s.plannedPath("approvals"), ballot, nil}); err != nil {
		return err
	}
	if len(ballot.Acknowledge) > 0 {
		as += " acknowledges the findings and"
	}
	s.printf("%s approves the fingerprint %.12s", as, ballot.Fingerprint)
	return nil
}

func (s *Scenario) apply(ctx context.Context, want operation.Status) (operation.Detail, error) {
	op, err := s.run(ctx, operation.Request{Kind: protocol.Apply, Plan: s.planned.Number, Destroy: s.planned.Destroy},
		want)
	if err != nil {
		return op, err
	}
	s.printf("%s plans again, gets the fingerprint %.12s, and is %s", op.Title(), op.Plan.Fingerprint, op.Status)
	for _, change := range op.Changes {
		s.printf("  %s %s: %s", change.Action, change.Address, change.Progress)
	}
	return op, nil
}

// createRepository makes a git repository of files, with one tagged commit.
func createRepository(ctx context.Context, dir, tag string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for file, text := range files {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			return err
		}
	}
	for _, command := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "Add the module"}, {"tag", tag}} {
		args := append([]string{"-c", "user.name=Demo", "-c", "user.email=demo@example.com"}, command...)
		git := exec.CommandContext(ctx, "git", args...)
		// Ignore the user's own git configuration, which could sign commits or ignore files.
		git.Dir = dir
		git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
		if output, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", command[0], err, output)
		}
	}
	return nil
}
