package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// The service keeps this much of the findings. All of them are in the log.
const (
	maxFindings       = 200
	maxFindingMessage = 1 << 10
)

// validate returns an error if a finding is one, or if a tool could not do its work.
func (r *run) validate(ctx context.Context) ([]protocol.Finding, error) {

	driver, err := r.setUp(ctx, r.layOutSource)
	if err != nil {
		return nil, err
	}
	r.log.printf("Checking the format, validating and linting.")
	// Before init, which brings in other people's modules.
	unformatted, unparsed := driver.CheckFormat(ctx)
	_, uninstalled := r.install(ctx, driver)
	// Even without its modules, since the engine then says at which line the trouble is.
	findings, err := driver.Validate(ctx)
	err = errors.Join(uninstalled, err)
	// A configuration that the engine rejects would only make the other tools say the same again.
	if err == nil && !slices.ContainsFunc(findings, isError) {
		linted, failed := r.lint(ctx, driver)
		findings, err = append(findings, linted...), errors.Join(unparsed, failed)
	}
	findings = r.present(append(findings, unformatted...))
	if len(findings) > 0 && isError(findings[0]) {
		err = errors.Join(err, errors.New("the root module has errors: "+describeFinding(findings[0])))
	}
	return findings, err
}

func (r *run) lint(ctx context.Context, driver *engine.Engine) ([]protocol.Finding, error) {
	tflint, err := exec.LookPath(r.linter)
	if err != nil {
		return []protocol.Finding{{
			Tool: protocol.ToolLint, Severity: protocol.SeverityWarning,
			Message: "tflint is not installed on the runner, so nothing was linted. Put it on PATH.",
		}}, nil
	}
	tflint, err = filepath.Abs(tflint)
	if err != nil {
		return nil, err
	}
	return driver.Lint(ctx, tflint, r.source.varFiles)
}

// present logs the findings, and returns them as the service keeps them: errors first, scrubbed and bounded.
func (r *run) present(findings []protocol.Finding) []protocol.Finding {
	if len(findings) > 0 {
		r.hideSensitiveVariables(nil)
	}
	for i := range findings {
		findings[i] = r.source.locate(findings[i])
	}
	slices.SortStableFunc(findings, func(a, b protocol.Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	for i, finding := range findings {
		r.log.printf("%s %s: %s", finding.Tool, finding.Severity, describeFinding(finding))
		findings[i].Message = r.brief(finding.Message, maxFindingMessage)
	}
	if len(findings) > maxFindings {
		last := &findings[maxFindings-1]
		last.File, last.Line = "", 0
		last.Message = fmt.Sprintf("%d more findings are in the run's log.", len(findings)-maxFindings+1)
		return findings[:maxFindings]
	}
	return findings
}

// locate makes a finding's file relative to the repository. A place in a fetched module moves into the message.
func (s *source) locate(finding protocol.Finding) protocol.Finding {
	if finding.File == "" {
		return finding
	}
	name, inside := tfconfig.Join(s.path, filepath.ToSlash(finding.File))
	if _, err := s.tree.ReadFile(name); inside && err == nil {
		finding.File = name
	} else {
		finding.Message, finding.File, finding.Line = describeFinding(finding), "", 0
	}
	return finding
}

func isError(finding protocol.Finding) bool { return finding.Severity == protocol.SeverityError }

func describeFinding(finding protocol.Finding) string {
	switch {
	case finding.File == "":
		return finding.Message
	case finding.Line == 0:
		return finding.File + ": " + finding.Message
	default:
		return fmt.Sprintf("%s:%d: %s", finding.File, finding.Line, finding.Message)
	}
}
