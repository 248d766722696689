package github

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strconv"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
)

const needsApp = "the app_id, installation_id and private_key of an App that is installed and not suspended"

// installation is a GitHub App's installation, which exchanges the App's private key for short-lived tokens.
type installation struct {
	*siteClient
	id    int64
	asApp *http.Client
}

func (s *siteClient) installation(c connection.Credential, now func() time.Time) (*installation, error) {
	key := parseKey(c.Secrets["private_key"])
	id, err := strconv.ParseInt(c.Settings["installation_id"], 10, 64)
	if key == nil || err != nil {
		return nil, problem.InField("connection", "%q needs an installation_id and, as private_key, the RSA key "+
			"that GitHub generated for the App, without a passphrase", c.Name)
	}
	return &installation{siteClient: s, id: id, asApp: s.Client(func(context.Context) (hostapi.Token, error) {
		assertion, err := signAssertion(key, c.Settings["app_id"], now())
		return hostapi.Token{Header: secret.New("Bearer " + assertion)}, err
	})}, nil
}

// token is a [hostapi.TokenSource].
func (i *installation) token(ctx context.Context) (hostapi.Token, error) {
	token, _, err := i.site.client(i.asApp).Apps.CreateInstallationToken(ctx, i.id, nil)
	if err != nil {
		return hostapi.Token{}, i.Explain(err, "sign in as the App's installation "+formatID(i.id), needsApp)
	}
	return hostapi.Token{Header: secret.New("Bearer " + token.GetToken()), Expires: token.GetExpiresAt().Time}, nil
}

// signAssertion signs the JWT that identifies the App. GitHub allows ten minutes of validity; this leaves a minute
// spare at each end in case the clocks differ.
func signAssertion(key *rsa.PrivateKey, app string, now time.Time) (string, error) {
	options := new(jose.SignerOptions).WithType("JWT")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, options)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:   app,
		IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)),
		Expiry:   jwt.NewNumericDate(now.Add(8 * time.Minute)),
	}).Serialize()
}

// parseKey reads an RSA key in PKCS #1, which GitHub generates, or in PKCS #8, to which vaults often convert it. It
// returns nil for anything else.
func parseKey(text secret.Value) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(text.Reveal()))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // On an error, parsed is nil.
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}
