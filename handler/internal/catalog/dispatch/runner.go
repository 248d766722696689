// Package dispatch knows where operations run, and starts them there.
package dispatch

import (
	"context"
	"errors"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Noun names runners in keys, evidence and messages.
const Noun = "runner"

// Kind is the platform of a runner.
type Kind string

// The kinds of runner. Only dev mode has a platform for Local.
const (
	GitHub      Kind = "github"
	AzureDevOps Kind = "azure-devops"
	Local       Kind = "local"
)

// Definition is what an admin says of a runner.
type Definition struct {
	Kind        Kind            `json:"kind" enum:"github,azure-devops,local"`
	Description string          `json:"description,omitempty" maxLength:"1000"`
	UsableBy    access.Audience `json:"usable_by,omitempty" maxItems:"200" doc:"user:ID, group:ID or everyone. Admins always may."`
	Connection  string          `json:"connection,omitempty" doc:"The connection that starts and cancels runs."`
	Workflow    *Workflow       `json:"workflow,omitempty" doc:"For kind github."`
	Pipeline    *Pipeline       `json:"pipeline,omitempty" doc:"For kind azure-devops."`
}

// Workflow is a GitHub Actions workflow on one branch.
type Workflow struct {
	Repository string `json:"repository" example:"octo-org/plangate-runner"`
	File       string `json:"file,omitempty" doc:"The workflow's file name; plangate.yml if absent."`
	Branch     string `json:"branch,omitempty" doc:"The repository's default branch if absent."`
	// The ids are what a token is checked against, because a name can pass to another repository.
	RepositoryID string `json:"repository_id,omitempty" readOnly:"true"`
	OwnerID      string `json:"owner_id,omitempty" readOnly:"true"`
	Issuer       string `json:"issuer,omitempty" doc:"The issuer of the workflow's tokens; derived from the connection if absent."`
}

// Pipeline is an Azure DevOps pipeline on one branch.
type Pipeline struct {
	Project string `json:"project"`
	ID      int    `json:"id" minimum:"1"`
	Branch  string `json:"branch,omitempty" doc:"The pipeline's default branch if absent."`
	// The ids are what a token is checked against, because a name can pass to another project.
	OrganizationID string         `json:"organization_id,omitempty" readOnly:"true"`
	ProjectID      string         `json:"project_id,omitempty" readOnly:"true"`
	RepositoryID   string         `json:"repository_id,omitempty" readOnly:"true"`
	Issuer         string         `json:"issuer,omitempty" doc:"The issuer of the pipeline's tokens; derived from the organization if absent."`
	Identity       *EntraIdentity `json:"identity,omitempty" doc:"An Entra identity whose access tokens are accepted too."`
}

// EntraIdentity is the service principal or managed identity behind a service connection.
type EntraIdentity struct {
	TenantID string `json:"tenant_id"`
	ObjectID string `json:"object_id"`
	Audience string `json:"audience" doc:"The application that its tokens are issued for."`
}

// Runner is a place where operations run.
type Runner struct {
	catalog.Meta
	Definition
}

// Target is a runner as one operation pinned it.
type Target struct {
	Tenant string `json:"tenant"`
	Runner Runner `json:"runner"`
}

// Run is one run of a workflow or pipeline.
type Run struct {
	ID  string `json:"id,omitempty"`
	URL string `json:"url,omitempty"`
	// Ended is the platform's word for how the run ended, such as "failure"; empty until it has.
	Ended string `json:"ended,omitempty"`
}

// ErrNoRun means that the platform has no such run for the operation, or none yet.
var ErrNoRun = errors.New("no such run for this operation")

// Platform starts runs and vouches for them.
//
// A refusal that trying again will not mend, such as a rejected credential, is a problem of a 4xx kind other than
// Busy. Any other error is taken as passing, and the call is repeated later.
type Platform interface {
	// Prepare checks a definition against the platform, and fills in its ids and defaults.
	Prepare(ctx context.Context, tenant string, definition *Definition) error
	// Dispatch starts a run. The run's ID is empty if the platform does not tell it.
	Dispatch(ctx context.Context, target Target, ticket protocol.Ticket) (Run, error)
	// Identify checks that a workload token comes from a first attempt of the target's own workflow or pipeline, and
	// returns that run. The claimed id is the bearer's own word, for tokens that do not name their run.
	Identify(ctx context.Context, target Target, token secret.Value, claimedID string) (Run, error)
	// Find returns the run with an id, or any run if id is empty, provided that it was dispatched for the handle.
	// Otherwise it returns ErrNoRun.
	Find(ctx context.Context, target Target, handle, id string) (Run, error)
	// Cancel asks a run to stop. A run that has ended is no error.
	Cancel(ctx context.Context, target Target, id string) error
}
