package devauth

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/plangate/plangate/handler/internal/adapter/auth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

const (
	issuerName    = "plangate-dev"
	tokenLifetime = 5 * time.Minute
)

// Issuer gives workload tokens to local runners in the same way as GitHub Actions gives them to jobs, so that a local
// runner follows the real protocol. It is safe for concurrent use.
type Issuer struct {
	now        func() time.Time
	signingKey ed25519.PrivateKey
	requestKey []byte
}

type runClaims struct {
	jwt.Claims
	RunID string `json:"run_id"`
}

// NewIssuer returns an issuer whose keys are derived from a secret, so that runs survive a restart of the service.
func NewIssuer(now func() time.Time, master []byte) *Issuer {
	seed := sha256.Sum256([]byte(signName(master, "signing")))
	return &Issuer{now: now, signingKey: ed25519.NewKeyFromSeed(seed[:]), requestKey: []byte(signName(master, "requests"))}
}

// IssueRequestToken returns the bearer token that one run uses to request workload tokens. It is the equivalent of
// GitHub's ACTIONS_ID_TOKEN_REQUEST_TOKEN.
func (i *Issuer) IssueRequestToken(runID string) (requestToken secret.Value) {
	return secret.New(signName(i.requestKey, hex.EncodeToString([]byte(runID))))
}

func (i *Issuer) authenticateRun(r *http.Request) (runID string, ok bool) {
	scheme, requestToken, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	encoded, _, _ := strings.Cut(requestToken, ".")
	id, err := hex.DecodeString(encoded)
	if err != nil || !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return string(id), equalTokens(requestToken, i.IssueRequestToken(string(id)).Reveal())
}

// ServeHTTP answers GET ?audience=AUDIENCE with {"value": TOKEN}, on any path. The request must carry a run's request
// token.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "Ask for a token with GET.", http.StatusMethodNotAllowed)
		return
	}
	runID, ok := i.authenticateRun(r)
	if !ok {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "Send the run's request token as the bearer.", http.StatusUnauthorized)
		return
	}
	token, err := i.sign(runID, cmp.Or(r.URL.Query().Get("audience"), issuerName))
	if err != nil {
		http.Error(w, "The token could not be signed: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(map[string]string{"value": token}) // It fails only if the runner has gone.
}

func (i *Issuer) sign(runID, audience string) (string, error) {
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: jose.EdDSA, Key: i.signingKey}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	now := i.now()
	return jwt.Signed(signer).Claims(runClaims{
		RunID: runID,
		Claims: jwt.Claims{
			ID:       rand.Text(),
			Issuer:   issuerName,
			Subject:  "run:" + runID,
			Audience: jwt.Audience{audience},
			IssuedAt: jwt.NewNumericDate(now),
			Expiry:   jwt.NewNumericDate(now.Add(tokenLifetime)),
		},
	}).Serialize()
}

// Verify returns the run that a workload token was given to. Its errors are [problem.Unauthenticated].
func (i *Issuer) Verify(_ context.Context, token, audience string) (runID string, err error) {
	var claims runClaims
	signed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil || signed.Claims(i.signingKey.Public(), &claims) != nil {
		return "", problem.New(problem.Unauthenticated, "bad_signature",
			"The token is not a workload token of this `plangate dev` process. Start the operation again.")
	}
	if err := auth.CheckClaims(claims.Claims, []string{audience}, i.now()); err != nil {
		return "", err
	}
	return claims.RunID, nil
}
