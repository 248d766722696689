package operation

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Keys derives a deployment's working secrets from its one key in the vault. Nonces are derived and not stored, so the
// store never holds one, and any instance can repeat a dispatch or an answer that was lost.
type Keys struct{ master secret.Value }

// ReadKeys returns the keys of a deployment.
func ReadKeys(ctx context.Context, vault secret.Vault, d deployment.Record) (Keys, error) {
	master, err := vault.Get(ctx, d.Tenant, d.Key)
	if err != nil {
		return Keys{}, fmt.Errorf("reading the key of %s: %w", d.Name, err)
	}
	return Keys{master: master}, nil
}

func (k Keys) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(k.master.Reveal()))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Redaction returns the key with which the secrets in the deployment's plans are replaced by digests.
func (k Keys) Redaction() []byte { return k.derive("redaction") }

// Nonce returns the nonce for one step of an operation's exchange with its runner. The first step has the index 0.
func (k Keys) Nonce(h Handle, index int) string {
	return base64.RawURLEncoding.EncodeToString(k.derive(fmt.Sprintf("nonce %s %d", h, index)))
}

// Exchange is how far the exchange with the runner has come.
type Exchange struct {
	// Spent is how many nonces have been used, and so the index of the current one.
	Spent int `json:"spent,omitempty"`
	// Last is the step and the body's digest of the callback that used the previous nonce.
	Last string              `json:"last,omitempty"`
	Key  *protocol.PublicKey `json:"key,omitempty"`
}

// Spend uses up the current nonce. If the callback is the very one that used the previous nonce, its answer must have
// been lost, so Spend reports a repeat and changes nothing.
func (e *Exchange) Spend(keys Keys, h Handle, nonce, step, bodyDigest string) (repeat bool, err error) {
	is := func(index int) bool {
		return subtle.ConstantTimeCompare([]byte(nonce), []byte(keys.Nonce(h, index))) == 1
	}
	callback := step + " " + bodyDigest
	switch {
	case is(e.Spent):
		e.Spent++
		e.Last = callback
		return false, nil
	case e.Spent > 0 && is(e.Spent-1) && e.Last == callback:
		return true, nil
	default:
		return false, problem.New(problem.Forbidden, "nonce_refused",
			"This nonce is not the operation's current one. Each works once, so start a new operation instead of re-running.")
	}
}

// ErrOtherRun returns the refusal of a callback from a run that was not dispatched for the operation.
func ErrOtherRun() error {
	return problem.New(problem.Forbidden, "wrong_run",
		"This token is not of the run that was dispatched for the operation.")
}
