package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func tokenOf(t *testing.T, p devtest.Person, request object) (devtest.Person, token.Created) {
	t.Helper()
	created := devtest.Answer[token.Created](p, "POST /tokens", with(request, "description", "a test"))
	return bearing(t, p.URL, created.Secret), created
}

func TestATokenIsStoredHashedExpiresAndCanBeRevoked(t *testing.T) {
	s := newScene(t, "test")
	short, created := tokenOf(t, s.deployer, object{"days": 1})
	other, revoked := tokenOf(t, s.deployer, object{})
	short.Must("GET /deployments/app", nil)
	short.Refused("sign_in_required", "POST /tokens", object{"description": "another"})
	bearing(t, s.URL, created.Secret+"x").Refused("token_unknown", "GET /me", nil)

	rows, err := s.Store.Table.List(t.Context(), catalog.Partition("dev"), store.Range{})
	require.NoError(t, err)
	for _, row := range rows {
		assert.NotContains(t, string(row.Data), created.Secret[len(created.Secret)-20:], row.Key)
	}
	assert.Empty(t, devtest.Answer[store.Page[json.RawMessage]](s.approver, "GET /tokens", nil).Items)
	s.approver.Refused("not_found", "DELETE /tokens/"+revoked.Name, nil)
	s.deployer.Must("DELETE /tokens/"+revoked.Name, nil)
	other.Refused("token_unknown", "GET /me", nil)

	s.Clock.Advance(day)
	short.Refused("token_expired", "GET /me", nil)
	s.Pass(time.Minute)
	assert.Empty(t, devtest.Answer[store.Page[json.RawMessage]](s.admin, "GET /tokens", nil).Items)
}

func TestATokenNeverOutranksItsOwnerAndRestsWithoutASignIn(t *testing.T) {
	s := newScene(t, "test")
	assert.Contains(t, s.As("newcomer").Refused("forbidden", "GET /deployments", nil).Detail, "Its admins include")
	grant := s.grant("newcomer", "deployer", "deployment", "app")
	holder, _ := tokenOf(t, s.As("newcomer"), object{"days": 90})
	holder.Must("GET /deployments/app", nil)
	holder.Refused("forbidden", "POST /environments", object{"name": "mine", "preset": "dev"})

	s.Clock.Advance(30 * day)
	holder.Refused("token_lapsed", "GET /me", nil)
	s.As("newcomer").Must("GET /me", nil)
	holder.Must("GET /deployments/app", nil)

	s.admin.Must("DELETE /grants/"+grant, nil)
	holder.Refused("forbidden", "GET /deployments/app", nil)
}

func TestOnePersonIsOneVoteWhateverTokenTheyUse(t *testing.T) {
	s := newScene(t, "prod")
	planned := s.approved()
	again, _ := tokenOf(t, s.approver, object{})
	assert.Equal(t, "needs 1 more approval", again.Approve(planned).WaitingFor)
}

func TestDisablingAUserEndsTheirTokensAndUnusedApprovalsForGood(t *testing.T) {
	s := newScene(t, "test")
	holder, _ := tokenOf(t, s.approver, object{})
	planned := s.approved()
	apply := s.deployer.Start("app", devtest.ApplyOf(planned))
	r := s.NextRunner().Claimed()

	s.admin.Refused("own_account", "PUT /users/admin", object{"disabled": true})
	s.admin.Must("PUT /users/approver", object{"disabled": true})
	s.approver.Refused("user_disabled", "GET /me", nil)
	assert.False(t, r.Submit(devtest.Creating("a")))
	assert.Equal(t, operation.Stopped, s.deployer.Reread(apply).Status)

	s.admin.Must("PUT /users/approver", object{"disabled": false})
	s.approver.Must("GET /me", nil)
	holder.Refused("user_disabled", "GET /me", nil)
	s.deployer.Refused("approval_required", operations, devtest.ApplyOf(planned))
}

func TestAServiceIdentityPlansAndAppliesButCannotApprove(t *testing.T) {
	s := newScene(t, "test")
	identity := devtest.Answer[token.ServiceIdentity](s.admin, "POST /service-identities", object{"name": "ci"})
	s.deployer.Refused("forbidden", "POST /tokens", object{"description": "x", "service_identity": "ci"})
	robot, _ := tokenOf(t, s.admin, object{"service_identity": "ci", "days": 90})
	robot.Refused("forbidden", "GET /deployments/app", nil)
	s.grant(identity.Subject, "admin", "environment", "test")

	s.Clock.Advance(60 * day)
	planned := s.PlayPlan("app", devtest.Creating("a"))
	robot.Refused("not_an_approver", "POST "+devtest.At(planned, "approvals"), nil)
	robot.Start("app", devtest.ApplyOf(s.approver.Approve(planned)))
	assert.True(t, s.NextRunner().Claimed().Submit(devtest.Creating("a")))

	s.admin.Must("DELETE /service-identities/ci", nil)
	s.admin.Must("POST /service-identities", object{"name": "ci"})
	robot.Refused("token_unknown", "GET /me", nil)
}
