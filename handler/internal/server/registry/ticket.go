package registry

import (
	"context"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
)

const ticketPurpose = "registry-download"

// ticket is the signed part of an archive's URL.
type ticket struct {
	Tenant  string          `json:"tenant"`
	Module  string          `json:"module"`
	Version string          `json:"version"`
	Expiry  jwt.NumericDate `json:"exp"`
}

func (r *Registry) sign(ctx context.Context, t ticket, until time.Time) (string, error) {
	key, err := r.config.Keys.Key(ctx, t.Tenant, ticketPurpose)
	if err != nil {
		return "", err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key}, nil)
	if err != nil {
		return "", err
	}
	t.Expiry = jwt.NumericDate(until.Unix())
	return jwt.Signed(signer).Claims(t).Serialize()
}

func (r *Registry) verify(ctx context.Context, text string) (ticket, error) {
	var claimed, t ticket
	token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.HS256})
	// The unverified tenant only selects the key. The signature check with that key then verifies the tenant too.
	if err != nil || token.UnsafeClaimsWithoutVerification(&claimed) != nil {
		return ticket{}, invalidTicket()
	}
	key, err := r.config.Keys.Lookup(ctx, claimed.Tenant, ticketPurpose)
	if err != nil && !errors.Is(err, keyring.ErrNoKey) {
		return ticket{}, err
	}
	if err != nil || token.Claims(key, &t) != nil || !r.config.Now().Before(t.Expiry.Time()) {
		return ticket{}, invalidTicket()
	}
	return t, nil
}

func invalidTicket() error {
	return problem.New(problem.Forbidden, "invalid_ticket", "This link has expired or is not valid. Run init again.")
}
