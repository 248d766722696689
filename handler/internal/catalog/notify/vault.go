package notify

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
)

func (s *Service) begin(tenant string) *staging.Change {
	return staging.New(s.ledger, s.vault).Begin(tenant, catalog.Partition(tenant))
}

// replace puts the given parts of an endpoint in the place of the stored ones, and keeps the others.
func (s *sealed) replace(ctx context.Context, staged *staging.Change, tx *evidence.Tx, e Endpoint) error {
	places := map[string]*secret.Ref{"url": &s.URL, "signing_secret": &s.SigningSecret}
	values := map[string]secret.Value{"url": e.URL, "signing_secret": e.SigningSecret}
	var replaced []secret.Ref
	for name, place := range places {
		if values[name].IsZero() {
			delete(values, name)
		} else {
			replaced = append(replaced, *place)
		}
	}
	refs, err := staged.Stage(ctx, tx.Tx, values, replaced...)
	for name, ref := range refs {
		*places[name] = ref
	}
	return err
}

func (s *Service) open(ctx context.Context, tenant string, refs sealed) (e Endpoint, err error) {
	e.URL, err = s.vault.Get(ctx, tenant, refs.URL)
	if err == nil && refs.SigningSecret != "" {
		e.SigningSecret, err = s.vault.Get(ctx, tenant, refs.SigningSecret)
	}
	return e, err
}
