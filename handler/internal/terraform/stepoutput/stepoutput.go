// Package stepoutput reads what a step writes after a plan: SARIF, which becomes findings, and any other JSON, which
// guardrails can read.
package stepoutput

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// The limits on what one step may report.
const (
	MaxFileSize = 64 << 20
	MaxFindings = 1000
	MaxDataSize = 1 << 20

	maxMessage = 1000
)

// stdoutName is the name under which guardrails find the JSON that a step has printed.
const stdoutName = "stdout.json"

// Output collects the findings and the data of one step.
type Output struct {
	Findings []rules.Finding
	// Data holds each JSON document that is not SARIF, by its name.
	Data map[string]json.RawMessage

	plan     PlanFile
	dataSize int
}

// New returns the empty output of a step that was given a plan.
func New(given PlanFile) *Output { return &Output{plan: given, Data: map[string]json.RawMessage{}} }

// IsOutput reports whether a file that a step has left is read.
func IsOutput(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return name != PlanFileName && (extension == ".json" || extension == ".sarif")
}

// Add reads one document. Its content decides whether it is SARIF, so that findings count under any file name.
func (o *Output) Add(name string, content []byte) error {
	text, err := textfile.Decode(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := textfile.CheckJSON(text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	extension := path.Ext(name)
	if strings.EqualFold(extension, ".sarif") || isSARIF(text) {
		return o.addSARIF(name, text)
	}
	o.dataSize += len(text)
	if o.dataSize > MaxDataSize {
		return fmt.Errorf("%s: a step may write %d MiB of JSON for guardrails. Keep only what they read, and remove the "+
			"step's other .json files", name, MaxDataSize>>20)
	}
	o.Data[strings.TrimSuffix(name, extension)] = text
	return nil
}

// AddPrinted reads a step's standard output if that is one JSON object, and reports whether it is. Any other text is
// only for the log, unless there is SARIF in it, whose findings must not get lost.
func (o *Output) AddPrinted(stdout []byte) (isDocument bool, _ error) {
	text, err := textfile.Decode(stdout)
	if err == nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text) {
		return true, o.Add(stdoutName, text)
	}
	if mentionsSARIF(stdout) {
		return false, errors.New("it printed SARIF that is cut off, or that has other text around it. Have the scanner " +
			"write a .sarif file instead")
	}
	return false, nil
}

// Scrub removes secrets from a step's result, and cuts its texts to the length that is stored.
func Scrub(result protocol.StepReport, scrub func(string) string) protocol.StepReport {
	short := func(text string) string { return wording.Truncate(scrub(text), maxMessage) }
	result.Failure = short(result.Failure)
	for i, name := range result.Files {
		result.Files[i] = wording.Truncate(scrub(name), 200)
	}
	for i, f := range result.Findings {
		// The secrets go first, because one with a space in it would no longer be found.
		oneLine := strings.Join(strings.Fields(scrub(f.Message)), " ")
		result.Findings[i] = rules.Finding{
			Level: f.Level, Rule: short(f.Rule), Address: short(f.Address), Message: short(oneLine),
		}
	}
	data := make(map[string]json.RawMessage, len(result.Data))
	for name, document := range result.Data {
		data[scrub(name)] = scrubJSON(document, scrub)
	}
	result.Data = data
	return result
}

// scrubJSON scrubs the keys, strings and numbers of a document. Every other number keeps its digits.
func scrubJSON(document json.RawMessage, scrub func(string) string) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value)                            // What is not JSON becomes null.
	scrubbed, _ := json.Marshal(scrubValue(value, scrub)) //nolint:errchkjson // It has just been decoded.
	return scrubbed
}

func scrubValue(value any, scrub func(string) string) any {
	switch value := value.(type) {
	case string:
		return scrub(value)
	case json.Number:
		if scrubbed := scrub(value.String()); scrubbed != value.String() {
			return scrubbed
		}
	case map[string]any:
		scrubbed := make(map[string]any, len(value))
		for key, member := range value {
			scrubbed[scrub(key)] = scrubValue(member, scrub)
		}
		return scrubbed
	case []any:
		for i := range value {
			value[i] = scrubValue(value[i], scrub)
		}
	}
	return value
}
