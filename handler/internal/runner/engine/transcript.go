package engine

import (
	"encoding/json"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// event is one line of the engines' machine-readable output.
type event struct {
	Type    string `json:"type"`
	Level   string `json:"@level"`
	Message string `json:"@message"`
	Hook    struct {
		Resource struct {
			Addr string `json:"addr"`
		} `json:"resource"`
		Action         string  `json:"action"`
		ElapsedSeconds float64 `json:"elapsed_seconds"`
	} `json:"hook"`
	Diagnostic diagnostic `json:"diagnostic"`
}

type diagnostic struct {
	Severity string                    `json:"severity"`
	Summary  string                    `json:"summary"`
	Detail   string                    `json:"detail"`
	Address  string                    `json:"address"`
	Range    *tfjson.Range             `json:"range"`
	Snippet  *tfjson.DiagnosticSnippet `json:"snippet"`
}

// String does not wrap or indent the detail, so that the scrubber can still find a secret in it.
func (d diagnostic) String() string {
	text := d.Summary
	if d.Address != "" {
		text = d.Address + ": " + text
	}
	if d.Range != nil {
		text += fmt.Sprintf(" (%s, line %d)", d.Range.Filename, d.Range.Start.Line)
	}
	return strings.TrimSpace(text + "\n" + d.Detail)
}

// reason returns the diagnostic's message without its address and source position.
func (d diagnostic) reason() string { return strings.TrimSpace(d.Summary + "\n" + d.Detail) }

// step is one call to a provider: the creation, update or deletion of an object.
type step struct{ address, action string }

// Transcript records what the engine printed during one command.
type Transcript struct {
	progress func(string)

	succeeded          bool
	started, completed map[step]int
	errors             []diagnostic
	warnings           []string
	// otherOutput holds the lines that were not JSON events, such as a crash report.
	otherOutput strings.Builder
}

func newTranscript(progress func(string)) *Transcript {
	return &Transcript{progress: progress, started: map[step]int{}, completed: map[step]int{}}
}

const maxOtherOutput = 1 << 20

func (t *Transcript) read(line []byte) {
	var e event
	if json.Unmarshal(line, &e) != nil || e.Type == "" && e.Level != "info" {
		if t.otherOutput.Len() < maxOtherOutput {
			t.otherOutput.Write(line)
		}
		return
	}
	current := step{e.Hook.Resource.Addr, e.Hook.Action}
	// Progress lines are written here, not copied from the engine. The engine's lines include the object's id, which
	// can be a secret that the scrubber does not know yet.
	switch e.Type {
	case "apply_start":
		t.started[current]++
		t.progress(fmt.Sprintf("%s: %s started", current.address, current.action))
	case "apply_progress":
		t.progress(fmt.Sprintf("%s: %s running for %.0fs", current.address, current.action, e.Hook.ElapsedSeconds))
	case "apply_complete":
		t.completed[current]++
		t.progress(fmt.Sprintf("%s: %s finished after %.0fs", current.address, current.action, e.Hook.ElapsedSeconds))
	case "apply_errored":
		t.progress(fmt.Sprintf("%s: %s failed after %.0fs", current.address, current.action, e.Hook.ElapsedSeconds))
	case "refresh_start":
		t.progress(current.address + ": refreshing")
	case "provision_start", "provision_progress":
		t.progress(e.Message)
	case "diagnostic":
		if e.Diagnostic.Severity == "error" {
			t.errors = append(t.errors, e.Diagnostic)
		} else {
			t.warnings = append(t.warnings, e.Diagnostic.String())
		}
	}
}
