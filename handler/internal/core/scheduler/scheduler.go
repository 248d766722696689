// Package scheduler starts operations and looks after them until they have ended. It asks the gate whether an operation
// may start, lets it wait if not, dispatches it to its CI, and gives up on a runner that has gone silent.
package scheduler

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/core/promotion"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/core/quorum"
)

// Service schedules operations.
type Service struct {
	// URL is the service's public address, which runners call.
	URL    string
	Timing operation.Timing

	Operations  *operation.Store
	Pinner      *pin.Pinner
	Facts       *facts.Reader
	Inspector   *facts.Inspector
	Query       *query.Service
	Quorum      *quorum.Service
	Deployments *deployment.Service
	Modules     *module.Service
	Runners     *dispatch.Service
	Promotions  *promotion.Service
	Vault       secret.Vault
	Webhooks    webhooks
}

// webhooks knows the repositories whose pushes a webhook should report.
type webhooks interface {
	Covers(ctx context.Context, tenant, repositoryURL string) (bool, error)
}

func (s *Service) now() time.Time { return s.Operations.Ledger.Now() }
