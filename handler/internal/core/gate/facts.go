package gate

import (
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Fact is something that has been read for the gate. Its zero value has not been read, and the gate holds every
// attempt that depends on it.
type Fact[T any] struct {
	value T
	// refusal is why there is no value, as when the record has been deleted or the user is disabled.
	refusal error
	loaded  bool
}

// Known returns a fact that has been read.
func Known[T any](value T) Fact[T] { return Fact[T]{value: value, loaded: true} }

// Refused returns a fact whose reading ended in a definite no.
func Refused[T any](refusal error) Fact[T] { return Fact[T]{refusal: refusal, loaded: true} }

// Value returns the fact's value, or the zero value if it has none. It is for showing a fact. A rule uses require.
func (f Fact[T]) Value() T { return f.value }

// require returns the fact's value, or the error that stands in its place. The argument what names the fact.
func (f Fact[T]) require(what string) (T, error) {
	if !f.loaded {
		return f.value, problem.New(problem.Conflict, CodeFactMissing, "%s", missing(what).Message)
	}
	return f.value, f.refusal
}

func missing(what string) Hold {
	return Hold{Code: CodeFactMissing, Message: "Plangate has not read " + what + ", so it cannot allow this"}
}

// Facts is everything that the gate judges, as it was read at one moment.
type Facts struct {
	Now        time.Time
	Deployment deployment.Record
	// Review is nil if no plan is under review.
	Review      *ReviewRecord
	Environment Fact[environment.Environment]
	Tenant      Fact[tenant.Settings]

	Authors Fact[[]Author]
	// Voters has each voter by subject, with the roles and groups that they have now.
	Voters map[string]Fact[access.Caller]

	// Uses names what the operation takes from the catalog. The facts below it are the present state of those records.
	Uses Fact[Uses]
	// Requester is whoever asked for the operation, with the roles that they have now. Its value is nil for what the
	// service starts by itself, which uses what the deployment's editors were allowed to link.
	Requester      Fact[*access.Caller]
	Runner         Fact[dispatch.Runner]
	ReadOnlyRunner Fact[dispatch.Runner]
	Modules        map[module.Pin]Fact[module.Status]
	Connections    map[string]Fact[connection.Connection]
	VariableSets   map[string]Fact[variableset.Record]
	SetsAreCurrent Fact[bool]
	Steps          Fact[[]step.Pin]
	StateContainer Fact[state.Container]

	// ChangedOutputs lists the outputs of other deployments whose values are no longer those that the plan was made with.
	ChangedOutputs Fact[[]deployment.OutputUse]
	// Promotion is the apply that vouches for the plan's version. Without one, the fact is a refusal.
	Promotion Fact[deployment.Version]

	// StateInspection is nil if Azure has not been asked about the state container.
	StateInspection *Inspection
	// JustInspected is true if StateInspection was made for this very decision.
	JustInspected bool
}

// Settings returns the gates that the deployment's environment sets.
func (f Facts) Settings() environment.Gates { return f.Environment.value.Gates }

// missingBasics holds any decision without the facts that every decision needs.
func (f Facts) missingBasics() Holds {
	if f.Now.IsZero() || f.Deployment.ID == "" {
		return Holds{missing("the deployment and the time")}
	}
	_, environmentErr := f.Environment.require("the environment")
	_, tenantErr := f.Tenant.require("the tenant's settings")
	return refusedBy(environmentErr, tenantErr)
}
