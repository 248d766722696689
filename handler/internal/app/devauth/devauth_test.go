package devauth_test

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestEachTokenProvesItsOwnIdentityAcrossRestarts(t *testing.T) {
	logins := devauth.NewIdentities(secret.New("root")).List()
	assert.Equal(t, "root", logins[0].Token.Reveal())

	roles := map[string][]access.Role{}
	for _, login := range logins {
		identity, err := devauth.NewIdentities(secret.New("root")).Authenticate(t.Context(), login.Token.Reveal())
		require.NoError(t, err)
		assert.Equal(t, login.Identity, identity)
		roles[identity.Tenant+"/"+identity.Subject] = identity.Roles
	}
	assert.Equal(t, map[string][]access.Role{
		"dev/admin": {access.Admin}, "dev/deployer": {access.Deployer}, "dev/approver": {access.Approver},
		"dev/second-approver": {access.Approver}, "dev/module-owner": {access.ModuleOwner},
		"dev/policy-admin": {access.PolicyAdmin}, "dev/viewer": {access.Viewer}, "dev/newcomer": nil,
		"other/other-admin": {access.Admin},
	}, roles)
}

func TestOtherTokensProveNothing(t *testing.T) {
	identities, empty := devauth.NewIdentities(secret.New("root")), devauth.NewIdentities(secret.Value{})
	renamed := strings.Replace(identities.List()[1].Token.Reveal(), "deployer", "approver", 1)
	_, err := identities.Authenticate(t.Context(), renamed)
	assert.True(t, problem.Is(err, problem.Unauthenticated))

	for _, login := range empty.List() {
		for _, authenticator := range []*devauth.Identities{identities, empty} {
			_, err := authenticator.Authenticate(t.Context(), login.Token.Reveal())
			assert.True(t, problem.Is(err, problem.Unauthenticated), login.Identity.Subject)
		}
	}
}

func ask(t *testing.T, issuer *devauth.Issuer, method, authorization string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), method, "/token?api-version=2.0&audience=a%3Ab", nil)
	request.Header.Set("Authorization", authorization)
	answer := httptest.NewRecorder()
	issuer.ServeHTTP(answer, request)
	return answer
}

func TestAWorkloadTokenNamesItsRunForOneAudienceAndFiveMinutes(t *testing.T) {
	clock := testenv.NewClock()
	issuer := devauth.NewIssuer(clock.Now, []byte("ours"))
	var answer map[string]string
	require.NoError(t,
		json.NewDecoder(ask(t, issuer, http.MethodGet,
			"bearer "+issuer.IssueRequestToken("run.1").Reveal()).Body).Decode(&answer))
	refusal := func(by *devauth.Issuer, token, audience string) string {
		_, err := by.Verify(t.Context(), token, audience)
		return problem.Code(err)
	}

	clock.Advance(5 * time.Minute)
	runID, err := issuer.Verify(t.Context(), answer["value"], "a:b")
	require.NoError(t, err)
	assert.Equal(t, "run.1", runID)

	assert.Equal(t, "wrong_audience", refusal(issuer, answer["value"], "else"))
	assert.Equal(t, "bad_signature", refusal(devauth.NewIssuer(clock.Now, []byte("theirs")), answer["value"], "a:b"))
	assert.Equal(t, "bad_signature", refusal(issuer, issuer.IssueRequestToken("run.1").Reveal(), "a:b"))
	clock.Advance(2 * time.Minute)
	assert.Equal(t, "token_expired", refusal(issuer, answer["value"], "a:b"))
}

func TestOnlyARunWithItsRequestTokenGetsAWorkloadToken(t *testing.T) {
	issuer := devauth.NewIssuer(time.Now, []byte("ours"))
	own := issuer.IssueRequestToken("1").Reveal()
	_, proof, _ := strings.Cut(own, ".")
	for _, authorization := range []string{
		"", "Bearer ", "Basic " + own,
		"Bearer " + hex.EncodeToString([]byte("2")) + "." + proof,
		"Bearer " + devauth.NewIssuer(time.Now, []byte("theirs")).IssueRequestToken("1").Reveal(),
	} {
		assert.Equal(t, http.StatusUnauthorized, ask(t, issuer, http.MethodGet, authorization).Code, authorization)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, ask(t, issuer, http.MethodPost, "Bearer "+own).Code)
}
