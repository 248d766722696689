package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// CheckFormat returns a finding for each file in or below the root module that fmt would change. It fails if a file
// cannot be parsed. File names are relative to the root module, as they are for [Engine.Validate] and [Engine.Lint].
func (e *Engine) CheckFormat(ctx context.Context) ([]protocol.Finding, error) {
	listed, err := e.output(ctx, "fmt", "-write=false", "-list=true", "-recursive")
	if err != nil {
		return nil, err
	}
	var findings []protocol.Finding
	for file := range strings.Lines(string(listed)) {
		file = strings.TrimSpace(file)
		findings = append(findings, protocol.Finding{
			Tool: protocol.ToolFormat, Severity: protocol.SeverityError,
			File: file, Line: firstUnformattedLine(filepath.Join(e.config.Dir, file)),
			Message: fmt.Sprintf("This file is not formatted. Run `%s fmt -recursive`.", filepath.Base(e.program.Path)),
		})
	}
	return findings, nil
}

// firstUnformattedLine returns the first line whose spacing fmt would change. It returns 0 if the file only breaks one
// of fmt's few other rules.
func firstUnformattedLine(path string) int {
	text, _ := os.ReadFile(path) // The finding is still useful without a line.
	formatted := hclwrite.Format(text)
	for i := range min(len(text), len(formatted)) {
		if text[i] != formatted[i] {
			return 1 + bytes.Count(text[:i], []byte("\n"))
		}
	}
	return 0
}

// Validate installs the providers, without opening the backend, and validates the root module.
func (e *Engine) Validate(ctx context.Context) ([]protocol.Finding, error) {
	initErr := e.InitWithoutBackend(ctx)
	var findings []protocol.Finding
	if failure, ok := errors.AsType[*Failure](initErr); ok {
		for _, d := range failure.errors {
			if d.Range != nil {
				findings = append(findings, validateFinding(d.Severity, d.Summary, d.Detail, d.Range))
			}
		}
	}
	if len(findings) > 0 {
		return findings, nil
	}
	// Before Terraform 1.9, init reports errors only as text. So validate runs even if init has failed, to get the file
	// and line. It exits with an error whenever it has a finding, so its error matters only if it printed no report.
	printed, err := e.output(ctx, "validate", "-json")
	var report tfjson.ValidateOutput
	if decodeErr := json.Unmarshal(printed, &report); decodeErr != nil {
		return nil, errors.Join(initErr, err, decodeErr)
	}
	for _, d := range report.Diagnostics {
		locatesInitError := d.Range != nil && !e.hasFeaturesOf("1.9.0")
		if initErr == nil || locatesInitError {
			findings = append(findings, validateFinding(string(d.Severity), d.Summary, d.Detail, d.Range))
		}
	}
	return findings, initErr
}

func validateFinding(severity, summary, detail string, at *tfjson.Range) protocol.Finding {
	if variable, unset := strings.CutPrefix(summary, "Failed to request input from user for variable "); unset {
		summary = variable + " has no value, and OpenTofu needs it to load the configuration."
		detail = "Give it a default, or set it as a plain variable: a validation gets no secret."
	}
	return newFinding(protocol.ToolValidate, severity, summary+"\n"+detail, at)
}

func newFinding(tool, severity, message string, at *tfjson.Range) protocol.Finding {
	finding := protocol.Finding{Tool: tool, Severity: protocol.SeverityWarning, Message: strings.TrimSpace(message)}
	if severity == protocol.SeverityError {
		finding.Severity = severity
	}
	if at != nil {
		finding.File, finding.Line = at.Filename, at.Start.Line
	}
	return finding
}
