package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// These limits are how much of the findings the service stores. The run's log has all of them.
const (
	maxFindings       = 200
	maxFindingMessage = 1 << 10
)

// validate checks the format of the root module, validates it and lints it. It returns an error if any finding has the
// severity error, or if a tool could not run.
func (r *run) validate(ctx context.Context) ([]protocol.Finding, error) {

	if err := r.setUp(ctx, r.layOutSource); err != nil {
		return nil, err
	}
	r.log.printf("Checking the format, validating and linting.")
	// The format is checked before any module is installed, so that other people's modules are not checked too.
	unformatted, formatErr := r.engine.CheckFormat(ctx)
	if r.job.OnlyFormat {
		return r.reportFindings(append(unformatted, protocol.Finding{
			Tool: protocol.ToolValidate, Severity: protocol.SeverityWarning,
			Message: "Only the format was checked, because a step before init has credentials, and a validation gets none.",
		})), formatErr
	}
	_, installErr := r.install(ctx)
	// Validation runs even if a module could not be installed, because the engine then reports the line that calls it.
	findings, err := r.engine.Validate(ctx)
	err = errors.Join(installErr, err)
	// If the engine rejects the configuration, the other tools would only repeat the same error.
	if err == nil && !slices.ContainsFunc(findings, isError) {
		linted, lintErr := r.lint(ctx)
		findings = append(findings, linted...)
		err = errors.Join(formatErr, lintErr)
	}
	findings = r.reportFindings(append(findings, unformatted...))
	if len(findings) > 0 && isError(findings[0]) {
		err = errors.Join(err, errors.New("the root module has errors: "+describeFinding(findings[0])))
	}
	return findings, err
}

func (r *run) lint(ctx context.Context) ([]protocol.Finding, error) {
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
	return r.engine.Lint(ctx, tflint, r.source.varFiles)
}

// reportFindings logs the findings and returns them in the form that the service stores: errors first, scrubbed of
// secrets, and limited in number and length.
func (r *run) reportFindings(findings []protocol.Finding) []protocol.Finding {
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
		findings[i].Message = r.scrubAndTruncate(finding.Message, maxFindingMessage)
	}
	if len(findings) > maxFindings {
		last := &findings[maxFindings-1]
		last.File, last.Line = "", 0
		last.Message = fmt.Sprintf("%d more findings are in the run's log.", len(findings)-maxFindings+1)
		return findings[:maxFindings]
	}
	return findings
}

// locate makes a finding's file relative to the repository. If the file is in a downloaded module, and so not in the
// repository, its name and line are moved into the message.
func (s *source) locate(finding protocol.Finding) protocol.Finding {
	if finding.File == "" {
		return finding
	}
	name, inside := tfconfig.Join(s.path, filepath.ToSlash(finding.File))
	if _, err := s.tree.ReadFile(name); inside && err == nil {
		finding.File = name
	} else {
		finding.Message = describeFinding(finding)
		finding.File, finding.Line = "", 0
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
