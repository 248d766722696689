package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/base/process"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// lintReport is the output of tflint --format=json.
type lintReport struct {
	Issues []struct {
		Rule    struct{ Name, Severity string }
		Message string
		Range   *tfjson.Range
	}
	Errors []struct {
		Summary, Message, Severity string
		Range                      *tfjson.Range
	}
}

// Lint runs the tflint program at the given path on the root module. It first installs the plugins that the module's
// .tflint.hcl asks for.
func (e *Engine) Lint(ctx context.Context, tflint string, varFiles []string) ([]protocol.Finding, error) {
	if _, err := os.Stat(filepath.Join(e.config.Dir, ".tflint.hcl")); err == nil {
		if output, err := e.capture(ctx, tflint, "--init", "--no-color"); err != nil {
			return nil, fmt.Errorf("tflint --init failed: %w\n%s", err, output)
		}
	}
	args := []string{"--format=json", "--no-color"}
	for _, file := range varFiles {
		args = append(args, "--var-file="+file)
	}
	// tflint exits with an error whenever it has findings, so the error matters only if its output is not a report.
	output, exitErr := e.capture(ctx, tflint, args...)
	var report lintReport
	if err := json.Unmarshal(output, &report); err != nil {
		return nil, fmt.Errorf("tflint failed: %w\n%s", errors.Join(exitErr, err), output)
	}
	var findings []protocol.Finding
	for _, issue := range report.Issues {
		message := issue.Message + " (" + issue.Rule.Name + ")"
		findings = append(findings, newFinding(protocol.ToolLint, issue.Rule.Severity, message, issue.Range))
	}
	for _, fault := range report.Errors {
		message := fault.Summary + "\n" + fault.Message
		findings = append(findings, newFinding(protocol.ToolLint, fault.Severity, message, fault.Range))
	}
	return findings, nil
}

func (e *Engine) capture(ctx context.Context, path string, args ...string) ([]byte, error) {
	var output bytes.Buffer
	cmd := process.Command{Path: path, Args: args, Dir: e.config.Dir, Env: e.env}
	err := cmd.RunGracefully(ctx, stopTimeout, func(line []byte) { output.Write(line) })
	return output.Bytes(), err
}
