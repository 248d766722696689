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
	// readyTenant owns the readiness check's one secret. No issuer can name it, because of its space.
	readyTenant  = "plangate readiness"
	readyTimeout = 10 * time.Second
	// readyFor is how long an answer is reused, since anyone may ask.
	readyFor = 5 * time.Second
)

// readiness answers whether the table, the blobs and the vault can be reached. The causes go to the log only.
type readiness struct {
	app *App

	mu      sync.Mutex
	checked time.Time
	parts   map[string]bool
}

func (h *readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts, ready := h.check(r.Context()), true
	for _, ok := range parts {
		ready = ready && ok
	}
	w.Header().Set("Content-Type", "application/json")
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	// A prober that has hung up cannot be told.
	_ = json.NewEncoder(w).Encode(map[string]any{"ready": ready, "parts": parts})
}

func (h *readiness) check(ctx context.Context) map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.app.parts
	if p.Now().Sub(h.checked) < readyFor {
		return h.parts
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
	defer cancel()
	h.parts = map[string]bool{}
	note := func(part string, err error) {
		h.parts[part] = err == nil || errors.Is(err, store.ErrNotFound)
		if !h.parts[part] {
			slog.ErrorContext(ctx, "not ready", "part", part, "error", err)
		}
	}
	_, err := p.Store.Table.Get(ctx, store.Key(readyTenant), "probe")
	note("table", err)
	_, err = p.Store.Blobs.Get(ctx, store.BlobName(readyTenant, "probe"))
	note("blobs", err)
	if !p.StatelessOnly {
		// A new keyring has no cache, so it reads the vault. That also shows a local vault's key to be the right one.
		_, err = keyring.New(h.app.ledger, p.Vault).Key(ctx, readyTenant, "probe")
		note("vault", err)
	}
	h.checked = p.Now()
	return h.parts
}
