package operation

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// handle names an operation without a caller. It proves nothing.
type handle struct {
	tenant, deployment string
	number             int
}

func (h handle) String() string {
	return fmt.Sprintf("%s.%s.%d", base64.RawURLEncoding.EncodeToString([]byte(h.tenant)), h.deployment, h.number)
}

func parseHandle(text string) (handle, bool) {
	parts := strings.Split(text, ".")
	if len(parts) != 3 {
		return handle{}, false
	}
	tenant, _ := base64.RawURLEncoding.DecodeString(parts[0])
	number, _ := strconv.Atoi(parts[2])
	h := handle{tenant: string(tenant), deployment: parts[1], number: number}
	return h, number > 0 && h.String() == text
}

// keys derives a deployment's working secrets from its one key. Nonces are derived and not stored, so the store never
// holds one, and any instance can repeat a dispatch or an answer that was lost.
type keys struct{ master secret.Value }

func (k keys) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(k.master.Reveal()))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (k keys) redaction() []byte { return k.derive("redaction") }

func (k keys) nonce(h handle, index int) string {
	return base64.RawURLEncoding.EncodeToString(k.derive(fmt.Sprintf("nonce %s %d", h, index)))
}

// session is how far the exchange with the runner has come.
type session struct {
	// Spent is how many nonces have been used, and so the index of the current one.
	Spent int `json:"spent,omitempty"`
	// Last is the step and body digest of the callback that used the previous nonce.
	Last string              `json:"last,omitempty"`
	Key  *protocol.PublicKey `json:"key,omitempty"`
}

// spend uses up the current nonce. It reports a repeat, and changes nothing, if the callback is the very one that
// used the previous nonce, whose answer must have been lost.
func (s *session) spend(k keys, h handle, nonce, step, bodyDigest string) (repeat bool, err error) {
	is := func(index int) bool { return subtle.ConstantTimeCompare([]byte(nonce), []byte(k.nonce(h, index))) == 1 }
	switch callback := step + " " + bodyDigest; {
	case is(s.Spent):
		s.Spent, s.Last = s.Spent+1, callback
		return false, nil
	case s.Spent > 0 && is(s.Spent-1) && s.Last == callback:
		return true, nil
	default:
		return false, problem.New(problem.Forbidden, "nonce_refused",
			"This nonce is not the operation's current one. Each works once, so start a new operation instead of re-running.")
	}
}

func errOtherRun() error {
	return problem.New(problem.Forbidden, "wrong_run",
		"This token is not of the run that was dispatched for the operation.")
}
