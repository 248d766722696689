// Package protocol defines the messages between the service and a runner.
//
// A runner posts to /api/callbacks/{handle}/{step} with its workload token as the bearer token. A claim, a plan and a
// result also carry the operation's current nonce, and each answer gives the next nonce. It is safe to send the same
// body with the same nonce again, so a runner retries a call whose answer was lost.
package protocol

import (
	"encoding/json"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// Version is the version of this protocol.
const Version = 1

// NonceHeader carries the nonce of a callback.
const NonceHeader = "Plangate-Nonce"

// RunHeader carries the CI's id of the run that is calling. The service does not trust the header: if the workload
// token does not name the run, the service checks the id with the CI platform.
const RunHeader = "Plangate-Run"

// The callbacks of an operation, as they appear in the path.
const (
	StepClaim     = "claim"
	StepHeartbeat = "heartbeat"
	StepPlan      = "plan"
	StepResult    = "result"
	// StepArchives is followed by a digest, and is fetched with GET and no nonce.
	StepArchives = "archives"
	// StepModules takes a [ModuleRequest], and StepPackages an archive. Neither needs a nonce.
	StepModules  = "modules"
	StepPackages = "packages"
)

// Ticket is what a dispatch passes to a runner. It is not secret, because anyone who can read the CI run can read it.
type Ticket struct {
	// URL is the service's address, without /api.
	URL    string
	Handle string
	Nonce  string
}

// Claim asks for an operation's job.
type Claim struct {
	Protocol int `json:"protocol"`
	// PublicKey is the JWK of an RSA key of at least 3072 bits.
	PublicKey json.RawMessage `json:"public_key"`
}

// ClaimAnswer gives a runner its job.
type ClaimAnswer struct {
	Nonce string `json:"nonce"`
	// Credentials is the envelope of a [Credentials].
	Credentials string `json:"credentials"`
	// Input is the envelope of a [Job].
	Input            string `json:"input"`
	HeartbeatSeconds int    `json:"heartbeat_seconds"`
}

// Credentials are an operation's cloud credentials. They reach the engine only through its environment.
type Credentials struct {
	Env map[string]string `json:"env,omitempty"`
	// Aliases holds, by alias and provider argument, the values of [rootmodule.Alias.Credentials].
	Aliases map[string]map[string]string `json:"aliases,omitempty"`

	// Secrets lists the values in Env and Aliases that must be masked and redacted. Values such as a client id are not
	// listed.
	Secrets []string `json:"secrets,omitempty"`
}

// Kind is what an operation does.
type Kind string

// The kinds of operation.
const (
	Plan  Kind = "plan"
	Apply Kind = "apply"
	// Unlock removes a stranded state lock. It sends no plan, only a result.
	Unlock Kind = "unlock"
	// Validate checks a [Source] without cloud credentials. It sends no plan, only a result. It succeeds unless a
	// finding is an error.
	Validate Kind = "validate"
	// Resolve installs what a library version's [Source] needs, without cloud credentials, and returns the resolution
	// in its result. The committed lock file is ignored. Any version that must not change is listed in [Job.Kept].
	Resolve Kind = "resolve"
)

// Job tells a runner what to do.
type Job struct {
	// Title is the operation's name for people, such as "billing-prod #42".
	Title string `json:"title"`
	// DeploymentID determines the working directory. It is safe to use as a file name.
	DeploymentID string `json:"deployment_id"`
	Kind         Kind   `json:"kind"`
	Destroy      bool   `json:"destroy,omitempty"`
	// Preview marks a plan that can never be applied, and so does not take the state's lock.
	Preview bool `json:"preview,omitempty"`
	// ReadOnly marks a preview whose credentials cannot write, not even the empty state that a backend starts with.
	ReadOnly bool `json:"read_only,omitempty"`
	// ReportInventory asks for the inventory with the plan, as a drift check does.
	ReportInventory bool `json:"report_inventory,omitempty"`
	// Replace lists addresses to replace although they have not changed.
	Replace []string        `json:"replace,omitempty"`
	Engine  Engine          `json:"engine"`
	Backend Backend         `json:"backend"`
	Root    rootmodule.Spec `json:"root"`
	// Source is a root module from a repository. If it is set, it is used instead of Root.
	Source *Source `json:"source,omitempty"`
	// Kept holds the choices of earlier resolutions, in order of preference. An entry is reused as long as the code
	// allows it.
	Kept resolution.Resolution `json:"kept,omitzero"`
	// ExpectState is true if the deployment adopted an existing state, which must therefore not be empty.
	ExpectState bool `json:"expect_state,omitempty"`
	// OwnStateKey is the state key that the deployment would have if it had not adopted a state.
	OwnStateKey string `json:"own_state_key,omitempty"`
	// Download says how to get the engine when the runner lacks that version.
	Download *Download `json:"download,omitempty"`
	// StateLock is the id of the lock that an [Unlock] job removes.
	StateLock string `json:"state_lock,omitempty"`
	// Guardrails lists none unless the job plans.
	Guardrails Guardrails `json:"guardrails,omitzero"`
	// Steps are run in their order, each in its phase.
	Steps []Step `json:"steps,omitempty"`
	// OnlyFormat limits a [Validate] job to checking the format, because the code needs a step that has credentials.
	OnlyFormat bool `json:"only_format,omitempty"`
	// RedactionKey is the deployment's key for the digests that stand in for secrets.
	RedactionKey []byte `json:"redaction_key"`
	// Deadline is when the service stops waiting for the plan. It does not limit a granted apply.
	Deadline time.Time `json:"deadline"`
}

// Source is a root module in a repository.
type Source struct {
	// Archive is the digest of the repository's archive, which is fetched like a module's.
	Archive string `json:"archive"`
	// Path is the root module's directory in the archive.
	Path string `json:"path,omitempty"`
	// VariableFiles are relative to Path. A later file overrides an earlier one.
	VariableFiles []string `json:"variable_files,omitempty"`
	// Variables override the files. Only those that the root module declares are passed to the engine.
	Variables map[string]json.RawMessage `json:"variables,omitempty"`
	// Secrets are variables that the runner marks as sensitive, whatever the root module declares.
	Secrets map[string]json.RawMessage `json:"secrets,omitempty"`
	// Aliases make the root module's aliased provider blocks sign in with other connections.
	Aliases []rootmodule.SignIn `json:"aliases,omitempty"`
}

// Download pins the release of an engine.
type Download struct {
	// Checksums holds, by platform such as "linux_amd64", the SHA-256 in hex of the release's zip file.
	Checksums map[string]string `json:"checksums"`
	// Mirror is the HTTPS URL of a folder with the zip files. It is used instead of the publisher's site.
	Mirror string `json:"mirror,omitempty"`
}

// The names of the engines.
const (
	OpenTofu  = "opentofu"
	Terraform = "terraform"
)

// Engine is the program that plans and applies, at an exact version.
type Engine struct {
	Name    string `json:"name" enum:"opentofu,terraform"`
	Version string `json:"version" required:"false" doc:"The service's pinned version if absent."`
}

// Registry returns the host that the engine assumes for a provider address without one.
func (e Engine) Registry() string {
	if e.Name == Terraform {
		return "registry.terraform.io"
	}
	return "registry.opentofu.org"
}

// Backend says where the state is. Its settings hold no secret.
type Backend struct {
	// Type is "azurerm" or, in dev mode, "local".
	Type     string            `json:"type"`
	Settings map[string]string `json:"settings"`
	// Workspace is empty for the default one.
	Workspace string `json:"workspace,omitempty"`
}

// HeartbeatAnswer tells a runner whether to continue.
type HeartbeatAnswer struct {
	Cancel bool `json:"cancel"`
	// Resubmit tells a runner whose plan is on hold to submit it again, because the plan has been approved or refused.
	Resubmit bool `json:"resubmit,omitempty"`
}

// PlanReport submits a plan. It may be sent with Content-Encoding: gzip.
type PlanReport struct {
	// Plan is the output of show -json, redacted.
	Plan json.RawMessage `json:"plan"`
	// SavedPlan is the SHA-256, in hex, of the saved plan file, which stays on the runner.
	SavedPlan string `json:"saved_plan"`
	// Judgement is a report.Judgement with the findings of the guardrails that need the plan's real values.
	Judgement json.RawMessage `json:"judgement,omitempty"`
	// Resolution lists the providers and modules that the plan was made with.
	Resolution resolution.Resolution `json:"resolution,omitzero"`
	// Unchanged is set if the plan changes nothing. It holds the result that an apply would report.
	Unchanged *Result `json:"unchanged,omitempty"`
	// StateCopies names the files on the runner that hold a state which an earlier run could not write.
	StateCopies []string `json:"state_copies,omitempty"`
	// Inventory is set if the job asks for it. It lists what the state holds, as the plan has found it.
	Inventory *Inventory `json:"inventory,omitempty"`
	// Steps holds the result of each of the job's steps.
	Steps []StepReport `json:"steps,omitempty"`
}

// ModuleRequest asks the service for the package of a remote module call. The service supplies library modules, and
// modules in a repository that the job's git connection can read.
type ModuleRequest struct {
	// Source has no credentials.
	Source     string `json:"source"`
	Constraint string `json:"constraint,omitempty"`
	// Kept is what an earlier resolution chose, if the call is to a library module.
	Kept *resolution.Module `json:"kept,omitempty"`
}

// ModuleAnswer either supplies a package or leaves the download to the engine.
type ModuleAnswer struct {
	// Module is absent if the engine should download the package. Its Call field is empty.
	Module *resolution.Module `json:"module,omitempty"`
	// Nested is the approved resolution of the module calls inside a library version.
	Nested []resolution.Module `json:"nested,omitempty"`
	// Declined is the reason why the service did not read a repository that it could otherwise have supplied.
	Declined string `json:"declined,omitempty"`
}

// PlanAnswer is the service's decision on a plan. It ends the operation, unless it contains a grant or HoldSeconds.
type PlanAnswer struct {
	Nonce string `json:"nonce"`
	// Grant is the envelope of a [Grant].
	Grant string `json:"grant,omitempty"`
	// Message is for the CI log: the verdict, or why the apply was refused.
	Message string `json:"message"`
	// Refused is true if the plan was blocked or the apply was stopped, so that the CI run fails.
	Refused bool `json:"refused,omitempty"`
	// HoldSeconds tells the runner of a fresh apply to keep its saved plan and submit it again after that many seconds,
	// or sooner if a heartbeat's answer says so.
	HoldSeconds int `json:"hold_seconds,omitempty"`
}

// Grant allows one saved plan to be applied.
type Grant struct {
	SavedPlan string `json:"saved_plan"`
}

// Outcome is how a run ended.
type Outcome string

// The outcomes of a run.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Canceled  Outcome = "canceled"
)

// Result ends a granted apply, a job that makes no plan, or a run that failed or was canceled before its grant.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Error says briefly what failed, redacted. The full log stays in the CI.
	Error string `json:"error,omitempty"`
	// Untouched is true if the engine's apply never started, even if it had been granted.
	Untouched bool `json:"untouched,omitempty"`
	// Changes lists every change of a granted plan.
	Changes []ChangeResult `json:"changes,omitempty"`
	// Outputs holds the outputs after a successful apply, by Resource key and name. A [Source] has the key "".
	Outputs map[string]map[string]Output `json:"outputs,omitempty"`
	// Landed is a report.Judgement with the guardrails' findings on the values that an apply has written to the state.
	Landed json.RawMessage `json:"landed,omitempty"`
	// Managed is the number of managed objects in the state after an apply. It is nil if the state could not be read.
	Managed *int `json:"managed,omitempty"`
	// Inventory is nil if the state could not be read.
	Inventory *Inventory `json:"inventory,omitempty"`
	// StateLock is the id of the lock that prevented the engine from opening the state, if there was one.
	StateLock string `json:"state_lock,omitempty"`
	// SavedState names the blob, in the state's container, that holds a state which the engine could not write.
	SavedState string `json:"saved_state,omitempty"`
	// KeptState names the file on the runner that holds such a state, if it could not be saved to the container either.
	KeptState string `json:"kept_state,omitempty"`
	// Resolution is set by a [Resolve] job.
	Resolution resolution.Resolution `json:"resolution,omitzero"`
	// Findings is set by a [Validate] job.
	Findings []Finding `json:"findings,omitempty"`
}

// The tools of a [Validate] job.
const (
	ToolFormat   = "fmt"
	ToolValidate = "validate"
	ToolLint     = "tflint"
)

// The severities of a [Finding].
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// Finding is one error or warning from a validation tool.
type Finding struct {
	Tool     string `json:"tool" enum:"fmt,validate,tflint"`
	Severity string `json:"severity" enum:"error,warning"`
	// File is relative to the repository. File and Line are absent if the finding has no location.
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// Progress is how far an apply got with one change.
type Progress string

// The states that a change can be left in.
const (
	Finished   Progress = "finished"
	Errored    Progress = "failed"
	NotStarted Progress = "not_started"
)

// ChangeResult is the outcome of one planned change.
type ChangeResult struct {
	Address  string   `json:"address"`
	Action   string   `json:"action"`
	Progress Progress `json:"progress" enum:"finished,failed,not_started"`
	Error    string   `json:"error,omitempty"`
}

// Output is one output of a Resource.
type Output struct {
	// Value is absent if the output is sensitive.
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// SecretTexts returns every string and number in the secret variables, for scrubbing. The source may be nil.
func (s *Source) SecretTexts() (texts []string) {
	if s != nil {
		for _, value := range s.Secrets {
			texts = rootmodule.AppendJSONTexts(texts, value)
		}
	}
	return texts
}
