package notify

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
)

// replace stages the parts of the endpoint that are given, and releases the secrets that they replace. The other parts
// keep their stored values.
func (s *endpointRefs) replace(ctx context.Context, staged *staging.Change, tx *evidence.Tx, e Endpoint) error {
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

func (s *Service) open(ctx context.Context, tenant string, refs endpointRefs) (e Endpoint, err error) {
	e.URL, err = s.vault.Get(ctx, tenant, refs.URL)
	if err == nil && refs.SigningSecret != "" {
		e.SigningSecret, err = s.vault.Get(ctx, tenant, refs.SigningSecret)
	}
	return e, err
}
