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

// Lint runs the tflint at a path on the root module, after installing the plugins that its .tflint.hcl asks for.
func (e *Engine) Lint(ctx context.Context, tflint string, varFiles []string) ([]protocol.Finding, error) {
	if _, err := os.Stat(filepath.Join(e.config.Dir, ".tflint.hcl")); err == nil {
		if said, err := e.capture(ctx, tflint, "--init", "--no-color"); err != nil {
			return nil, fmt.Errorf("tflint --init failed: %w\n%s", err, said)
		}
	}
	args := []string{"--format=json", "--no-color"}
	for _, file := range varFiles {
		args = append(args, "--var-file="+file)
	}
	// It exits with an error whenever it has something to report.
	said, failed := e.capture(ctx, tflint, args...)
	var report lintReport
	if err := json.Unmarshal(said, &report); err != nil {
		return nil, fmt.Errorf("tflint failed: %w\n%s", errors.Join(failed, err), said)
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
	var said bytes.Buffer
	p := process{path: path, args: args, dir: e.config.Dir, env: e.env}
	err := supervise(ctx, p, func(line []byte) { said.Write(line) })
	return said.Bytes(), err
}
