// Package stepoutput reads what a step writes after a plan: SARIF, which becomes findings, and any other JSON, which
// guardrails can read.
package stepoutput

import (
	"encoding/json"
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

// Output collects the findings and the data of one step.
type Output struct {
	Findings []rules.Finding
	// Data holds each JSON document that is not SARIF, by its name.
	Data map[string]any

	plan     PlanFile
	dataSize int
}

// New returns the empty output of a step that was given a plan.
func New(given PlanFile) *Output { return &Output{plan: given, Data: map[string]any{}} }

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
	var value any
	err = json.Unmarshal(text, &value)
	o.Data[strings.TrimSuffix(name, extension)] = value
	return err
}

// Scrub removes secrets from a step's result, and cuts its texts to the length that is stored.
func Scrub(result protocol.StepReport, scrub func(string) string) protocol.StepReport {
	short := func(text string) string { return wording.Truncate(scrub(text), maxMessage) }
	result.Failure = short(result.Failure)
	for i, name := range result.Files {
		result.Files[i] = wording.Truncate(scrub(name), 200)
	}
	for i, f := range result.Findings {
		result.Findings[i] = rules.Finding{
			Level: f.Level, Rule: short(f.Rule), Address: short(f.Address), Message: short(f.Message),
		}
	}
	result.Data = scrubObject(result.Data, scrub)
	return result
}

func scrubObject(object map[string]any, scrub func(string) string) map[string]any {
	scrubbed := make(map[string]any, len(object))
	for key, value := range object {
		scrubbed[scrub(key)] = scrubValue(value, scrub)
	}
	return scrubbed
}

func scrubValue(value any, scrub func(string) string) any {
	switch value := value.(type) {
	case string:
		return scrub(value)
	case map[string]any:
		return scrubObject(value, scrub)
	case []any:
		for i := range value {
			value[i] = scrubValue(value[i], scrub)
		}
	}
	return value
}
