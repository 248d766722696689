package app

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	// readyTenant owns the secret that the readiness check reads. Its name has a space, so no real tenant can have the
	// same name.
	readyTenant  = "plangate readiness"
	readyTimeout = 10 * time.Second
	// readyCacheTime is how long a result is reused. The route needs no sign-in, so callers must not be able to cause a
	// storage call with every request.
	readyCacheTime = 5 * time.Second
)

// readiness is the handler that reports whether the table, the blobs and the vault can be reached. The cause of a
// failure goes only to the log.
type readiness struct {
	app *App

	mu      sync.Mutex
	checked time.Time
	parts   map[string]bool
}

func (h *readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts := h.check(r.Context())
	ready := true
	for _, ok := range parts {
		ready = ready && ok
	}
	w.Header().Set("Content-Type", "application/json")
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	// The write fails only if the caller has disconnected.
	_ = json.NewEncoder(w).Encode(map[string]any{"ready": ready, "parts": parts})
}

func (h *readiness) check(ctx context.Context) map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.app.parts
	if p.Now().Sub(h.checked) < readyCacheTime {
		return h.parts
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
	defer cancel()
	h.parts = map[string]bool{}
	record := func(part string, err error) {
		h.parts[part] = err == nil || errors.Is(err, store.ErrNotFound)
		if !h.parts[part] {
			slog.ErrorContext(ctx, "not ready", "part", part, "error", err)
		}
	}
	_, err := p.Store.Table.Get(ctx, store.Key(readyTenant), "probe")
	record("table", err)
	_, err = p.Store.Blobs.Get(ctx, store.BlobName(readyTenant, "probe"))
	record("blobs", err)
	if !p.StatelessOnly {
		// A new keyring has an empty cache, so it really reads the vault. For a local vault, that also proves that the
		// vault's key is the right one.
		_, err = keyring.New(h.app.ledger, p.Vault).Key(ctx, readyTenant, "probe")
		record("vault", err)
	}
	h.checked = p.Now()
	return h.parts
}
