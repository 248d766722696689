package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
)

// Failure is the error of an engine command that did not complete.
type Failure struct {
	// Text holds the engine's errors in full. If Plangate knows a fix, the text starts with that.
	Text string
	// StateLock is the id of the lock that prevented the engine from opening the state, if there was one.
	StateLock string
	// ReadData is true if the engine had read a data source. The result of that read may not be in any state.
	ReadData bool

	errors []diagnostic
}

func (f *Failure) Error() string { return f.Text }

// Omit replaces every quotation of the failure in text with a note that points to the run's log.
func (f *Failure) Omit(text string) string {
	const note = "The engine's message may quote a secret whose mark could not be read, so only the run's log has it."
	text = strings.ReplaceAll(text, f.Text, note)
	for _, d := range f.errors {
		text = strings.ReplaceAll(text, d.reason(), note)
	}
	return text
}

// UnmarkedOutputs returns the names of the root module's outputs that made a command fail because they derive from a
// sensitive value without being declared sensitive.
func (e *Engine) UnmarkedOutputs(err error) (names []string) {
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		return nil
	}
	parser := hclparse.NewParser()
	outputs := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "output", LabelNames: []string{"name"}}}}
	for _, d := range failure.errors {
		if d.Summary != "Output refers to sensitive values" || d.Range == nil {
			continue
		}
		parse := parser.ParseHCLFile
		if strings.HasSuffix(d.Range.Filename, ".json") {
			parse = parser.ParseJSONFile
		}
		file, diags := parse(filepath.Join(e.config.Dir, d.Range.Filename))
		if diags.HasErrors() {
			continue
		}
		content, _, _ := file.Body.PartialContent(outputs)
		for _, block := range content.Blocks {
			if block.DefRange.Start.Byte == d.Range.Start.Byte {
				names = append(names, block.Labels[0])
			}
		}
	}
	return names
}

var (
	lockID           = regexp.MustCompile(`(?m)^\s*ID:\s+([\w.:-]+)\s*$`)
	checksumMismatch = regexp.MustCompile(`match\s+any\s+of\s+the\s+checksums`)
)

// newFailure builds the error of a failed command from its transcript.
func (e *Engine) newFailure(command string, transcript *Transcript, cause error) *Failure {
	failure := &Failure{errors: transcript.errors}
	for done := range transcript.completed {
		failure.ReadData = failure.ReadData || done.action == "read"
	}
	var parts []string
	for _, d := range transcript.errors {
		parts = append(parts, d.String()+e.advice(d))
		if id := lockID.FindStringSubmatch(d.Detail); id != nil && strings.Contains(d.Summary, "the state lock") {
			failure.StateLock = id[1]
		}
	}
	if other := strings.TrimSpace(transcript.otherOutput.String()); other != "" {
		parts = append(parts, other)
	}
	if len(parts) == 0 {
		parts = append(parts, cause.Error())
	}
	failure.Text = strings.Join(parts, "\n\n")
	if checksumMismatch.MatchString(failure.Text) {
		failure.Text = e.lockAdvice() + "\n\n" + failure.Text
	}
	failure.Text = command + " failed: " + failure.Text
	return failure
}

// advice returns a hint to append to an engine's error, for errors that are fixed differently in Plangate than in the
// engine alone.
func (e *Engine) advice(d diagnostic) string {
	switch {
	case e.config.FromRepository && d.Summary == "No value for required variable":
		return "\nIn Plangate, add it to the deployment's variables, secret variables, variable sets or variable files."
	case !e.config.FromRepository && d.Range != nil && d.Range.Filename == "main.tf" && d.Snippet != nil:
		// Users never see the generated root module, so the line is quoted for them. That is safe, because its secrets
		// are all in variables.
		return "\nThat line comes from a Resource's input: " + strings.TrimSpace(d.Snippet.Code)
	default:
		return ""
	}
}

func (e *Engine) lockAdvice() string {
	next := "supply it to `plangate module version resolve`"
	if e.config.FromRepository {
		next = "commit it"
	}
	return fmt.Sprintf("a provider's package is not the one that was locked or resolved. If its checksums are only for "+
		"another platform, make a lock file with `%s providers lock -platform=%s_%s` and %s.",
		filepath.Base(e.program.Path), runtime.GOOS, runtime.GOARCH, next)
}
