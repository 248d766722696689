package protocol

import (
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Phase says when in a run a step takes place.
type Phase string

// The phases.
const (
	BeforeInit Phase = "before_init"
	AfterPlan  Phase = "after_plan"
)

// Step is a script that an admin has defined, and that the runner runs beside the engine.
type Step struct {
	Name   string `json:"name"`
	When   Phase  `json:"when"`
	Script string `json:"script"`
	// Env holds the step's own variables, and those of its connection.
	Env map[string]string `json:"env,omitempty"`
	// CloudCredentials is true if the step also gets the credentials that the engine has.
	CloudCredentials bool `json:"cloud_credentials,omitempty"`
	TimeoutSeconds   int  `json:"timeout_seconds"`
}

// MaxStepFiles is how many of the files that one step has changed are named in a review.
const MaxStepFiles = 20

// StepReport is what one step has come to. A plan's report has one for each step of the job.
type StepReport struct {
	Name string `json:"name"`

	// Files names up to [MaxStepFiles] files that a step before init has written or removed. Digest covers them all.
	Files  []string `json:"files,omitempty"`
	Digest string   `json:"digest,omitempty"`

	// Failure says why a step after the plan has no outcome. Otherwise Findings has the results in its SARIF, and Data
	// has the other JSON that it wrote, by the file's name.
	Failure  string                     `json:"failure,omitempty"`
	Findings []rules.Finding            `json:"findings,omitempty"`
	Data     map[string]json.RawMessage `json:"data,omitempty"`
}

// StepData returns what guardrails read at input.plangate.steps.
func StepData(results []StepReport) map[string]any {
	data := map[string]any{}
	for _, result := range results {
		if len(result.Data) > 0 {
			data[result.Name] = result.Data
		}
	}
	return data
}
