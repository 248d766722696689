package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func TestATenantSeesNothingOfAnother(t *testing.T) {
	s := newScene(t, "test")
	s.admin.Must("POST /connections", object{"name": "cloud", "kind": "env", "secrets": object{"TOKEN": "a-long-token"}})
	grant := s.grant("newcomer", "viewer", "deployment", "app")
	planned := s.PlayPlan("app", devtest.Creating("a"))
	submitted := devtest.Answer[struct{ ID string }](s.deployer, "POST /plans", devtest.Creating("a")).ID
	outsider := s.As("other-admin")

	s.Unchanged(func() {
		for _, call := range []string{
			"GET /deployments/app", "DELETE /deployments/app", "GET " + resources, "GET /deployments/app/evidence",
			"GET " + devtest.At(planned, "plan"), "POST " + devtest.At(planned, "approvals"),
			"POST " + devtest.At(planned, "cancel"),
			"GET /evidence/deployments/" + s.app().ID, "GET /connections/cloud", "DELETE /connections/cloud",
			"GET /modules/note/versions/1.0.0", "DELETE /grants/" + grant, "GET /plans/" + submitted,
		} {
			outsider.Refused("not_found", call, nil)
		}
		outsider.Refused("not_found", operations, devtest.ApplyOf(planned))
		theirs := with(devtest.Definition("dev"), "name", "mine")
		outsider.Refused("invalid_input", "POST /deployments",
			with(theirs, "resources", []object{devtest.Resource("r", "note", nil)}))
		theirs = with(devtest.Definition("dev"), "name", "mine")
		outsider.Refused("invalid_input", "POST /deployments",
			with(theirs, "connections", object{"a": object{"connection": "cloud"}}))
		theirs = with(devtest.Definition("dev"), "name", "mine")
		outsider.Refused("invalid_input", "POST /deployments",
			with(theirs, "state", object{"key": s.app().Definition.State.Key}))
	})
	for _, list := range strings.Fields("deployments connections modules grants") {
		assert.Empty(t, devtest.Answer[store.Page[object]](outsider, "GET /"+list, nil).Items, list)
	}
	assert.NotEqual(t, s.app().ID, outsider.Deploy("app", devtest.Definition("dev")).ID, "names are per tenant")
}

func TestOneTeamCannotUseAnothersDeploymentOrCredentials(t *testing.T) {
	s := newScene(t, "test")
	s.admin.Must("POST /connections", object{
		"name": "billing", "kind": "env", "secrets": object{"TOKEN": "a-long-token"}, "usable_by": []string{"user:deployer"},
	})
	linked := func(environment string) object {
		return with(devtest.Definition(environment), "connections", object{"main": object{"connection": "billing"}})
	}
	s.deployer.Must("PUT /deployments/app", linked("test"))
	team := s.As("newcomer")
	assert.Contains(t, team.Refused("forbidden", "GET /deployments", nil).Detail, "Ask a Plangate admin")
	s.grant("newcomer", "deployer", "environment", "dev")
	team.Deploy("theirs", devtest.Definition("dev"))

	s.Unchanged(func() {
		team.Refused("forbidden", "GET /deployments/app", nil)
		team.Refused("forbidden", operations, aPlan)
		team.Refused("forbidden", "POST /deployments", with(devtest.Definition("test"), "name", "second"))
		team.Refused("forbidden", "PUT /deployments/theirs", devtest.Definition("test"))
		team.Refused("not_usable", "PUT /deployments/theirs", linked("dev"))
		team.Refused("not_usable", "GET /connections/billing", nil)
		team.Refused("forbidden", "POST /deployments",
			with(with(devtest.Definition("dev"), "name", "thief"), "state", object{"key": "old.tfstate"}))
		team.Refused("forbidden", "POST /grants",
			object{"principal": "user:newcomer", "role": "admin", "scope": object{"kind": "tenant"}})
	})
	listed := devtest.Answer[store.Page[deployment.Summary]](team, "GET /deployments", nil).Items
	assert.Len(t, listed, 1)

	grant := s.grant("newcomer", "deployer", "deployment", "app")
	team.Refused("not_usable", operations, aPlan)
	s.admin.Must("DELETE /grants/"+grant, nil)
	team.Refused("forbidden", "GET /deployments/app", nil)
}

func TestAStateKeyIsAdoptedByOneDeploymentOnly(t *testing.T) {
	s := newScene(t, "test")
	adopting := func(name, key string) object {
		return with(with(devtest.Definition("dev"), "name", name), "state", object{"key": key})
	}
	assert.True(t,
		devtest.Answer[deployment.Deployment](s.admin, "POST /deployments", adopting("a", "old.tfstate")).HasInfrastructure)
	s.admin.Refused("state_key_taken", "POST /deployments", adopting("b", "old.tfstate"))
	s.admin.Refused("state_key_taken", "POST /deployments", adopting("b", s.app().Definition.State.Key))
	s.admin.Refused("invalid_input", "POST /deployments", adopting("b", "x/../old.tfstate"))
	s.admin.Must("DELETE /deployments/a?abandon=true", nil)
	s.admin.Must("POST /deployments", adopting("b", "old.tfstate"))
}

func TestAnAdminOfOneDeploymentCannotChooseItsApprovers(t *testing.T) {
	s := newScene(t, "test")
	s.grant("newcomer", "admin", "deployment", "app")
	approver := s.grant("viewer", "approver", "deployment", "app")
	grant := func(role string) object {
		return object{"principal": "user:friend", "role": role, "scope": object{"kind": "deployment", "name": "app"}}
	}
	s.As("newcomer").Must("POST /grants", grant("deployer"))
	for _, role := range []string{"approver", "admin", "break-glass"} {
		s.As("newcomer").Refused("forbidden", "POST /grants", grant(role))
	}
	s.As("newcomer").Refused("forbidden", "DELETE /grants/"+approver, nil)
}

func TestNoGrantOutlivesWhatItIsOn(t *testing.T) {
	s := newScene(t, "test")
	origin := devtest.Answer[object](s.admin, "GET /modules/note", nil)["repository"]
	s.admin.Must("POST /modules", object{"name": "spare", "repository": origin, "path": "spare"})
	for kind, name := range map[string]string{"environment": "prod", "module": "spare"} {
		grant, deletion := s.grant("newcomer", "admin", kind, name), "DELETE /"+kind+"s/"+name
		assert.Contains(t, s.admin.Refused("in_use", deletion, nil).Detail, grant)
		s.admin.Must("DELETE /grants/"+grant, nil)
		s.admin.Must(deletion, nil)
	}

	s.grant("newcomer", "admin", "deployment", "app")
	s.admin.Must("DELETE /deployments/app", nil)
	s.admin.Deploy("app", devtest.Definition("test"))
	kept := s.grant("viewer", "deployer", "deployment", "app")
	s.As("newcomer").Refused("forbidden", "GET /deployments/app", nil)
	s.Pass(time.Hour)
	s.As("newcomer").Refused("forbidden", "GET /modules", nil)
	left := devtest.Answer[store.Page[object]](s.admin, "GET /grants", nil).Items
	require.Len(t, left, 1)
	assert.Equal(t, kept, left[0]["id"])
}

func TestATenantsSettingThatIsLeftOutStaysAsItIs(t *testing.T) {
	s := newScene(t, "test")
	put := func(body object) tenant.Rules {
		return devtest.Answer[tenant.Settings](s.admin, "PUT /tenant", body).Rules
	}
	put(object{"separate_module_approver": true, "default_runner": "local"})
	engines := []tenant.Engine{
		{Name: "terraform", Version: "1.9.8", Checksums: map[string]string{"linux_amd64": strings.Repeat("a", 64)}},
	}
	all := tenant.Rules{SeparateModuleApprover: true, DefaultRunner: "local", Engines: engines}
	assert.Equal(t, all, put(object{"engines": engines}))
	assert.Equal(t, all, put(object{}))
	put(object{"separate_module_approver": false, "default_runner": "", "engines": []object{}})
	assert.Zero(t, put(object{}))
}

func TestTheLastAdminCannotRemoveThemselves(t *testing.T) {
	s := newScene(t, "test")
	own := "DELETE /grants/" + s.grant("newcomer", "admin", "tenant", "")
	s.grant("never-signed-in", "admin", "tenant", "")
	newcomer := s.As("newcomer")
	newcomer.Must("PUT /users/admin", object{"disabled": true})
	newcomer.Refused("last_admin", own, nil)
	newcomer.Must("PUT /users/admin", object{"disabled": false})
	newcomer.Must(own, nil)
}
