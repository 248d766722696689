package facts

import (
	"context"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/core/gate"
)

// How long an inspection may be shown again, in place of a new one. What starts or grants an apply is never reused.
const (
	reuseProtected = 10 * time.Minute
	reuseOtherwise = time.Minute

	maxRememberedInspections = 1000
)

// Inspector asks Azure whether a state container is protected. It must not be called inside a transaction.
type Inspector struct {
	connections *connection.Service
	states      *state.Service
	now         func() time.Time
	latest      *lru.Cache[inspected, gate.Inspection]
}

// inspected names a container and the connection with which it is inspected.
type inspected struct{ tenant, container, connection string }

func inspectedBy(tenant string, uses gate.Uses) inspected {
	key := inspected{tenant: tenant, container: uses.StateContainer}
	for _, use := range uses.Connections {
		if use.Alias == uses.StateAlias {
			key.connection = use.Connection
		}
	}
	return key
}

// NewInspector returns an inspector that signs in with a tenant's connections.
func NewInspector(connections *connection.Service, states *state.Service, now func() time.Time) *Inspector {
	// New fails only for a size that is not positive.
	latest, _ := lru.New[inspected, gate.Inspection](maxRememberedInspections)
	return &Inspector{connections: connections, states: states, now: now, latest: latest}
}

// Inspect asks Azure about the state container that an operation uses. If that fails, it returns the error as well as
// an inspection that says so, and the caller chooses which of the two to pass on.
func (i *Inspector) Inspect(ctx context.Context, tenant string, uses gate.Uses) (*gate.Inspection, error) {
	key := inspectedBy(tenant, uses)
	gaps, err := i.gaps(ctx, key)
	inspection := gate.Inspection{Container: key.container, At: i.now(), Gaps: gaps}
	if refusal, ok := problem.As(err); ok && refusal.Kind != problem.Internal {
		inspection.Failure = wording.Truncate(refusal.Detail, 1000)
	} else if err != nil {
		slog.WarnContext(ctx, "inspecting a state container failed", "container", key.container, "error", err)
		inspection.Failure = "Plangate's log has the cause"
	}
	if ctx.Err() == nil {
		i.latest.Add(key, inspection)
	}
	return &inspection, err
}

func (i *Inspector) gaps(ctx context.Context, key inspected) ([]state.Gap, error) {
	container, err := i.states.Lookup(ctx, key.tenant, key.container)
	if err != nil {
		return nil, err
	}
	credential, err := i.connections.OpenCurrent(ctx, key.tenant, key.connection)
	if err != nil {
		return nil, err
	}
	return i.states.Gaps(ctx, container, credential)
}

// Recent returns an inspection to show. It asks Azure only if the [Inspector.Newest] inspection is too old.
func (i *Inspector) Recent(
	ctx context.Context, tenant string, uses gate.Uses, stored *gate.Inspection,
) *gate.Inspection {
	if known := i.Newest(tenant, uses, stored); known != nil {
		age := i.now().Sub(known.At)
		if age < reuseOtherwise || known.Protected() && age < reuseProtected {
			return known
		}
	}
	inspection, _ := i.Inspect(ctx, tenant, uses) // The inspection says why it failed.
	return inspection
}

// Newest returns a stored inspection, which may be nil, unless this instance has made a later one. It makes no call.
func (i *Inspector) Newest(tenant string, uses gate.Uses, stored *gate.Inspection) *gate.Inspection {
	latest, found := i.latest.Get(inspectedBy(tenant, uses))
	if !found || stored != nil && latest.At.Before(stored.At) {
		return stored
	}
	return &latest
}
