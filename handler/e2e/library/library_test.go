// Package library tests the module library, upgrades of the fleet and adoption through the HTTP API.
package library

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

type (
	object = devtest.Object
	files  = map[string]string
	counts = map[upgrade.MemberStatus]int
)

// scene is a service with an admin, a deployer and an approver.
type scene struct {
	*devtest.World
	admin, deployer, approver devtest.Person
}

func newScene(t *testing.T, options devtest.Options) scene {
	t.Helper()
	t.Parallel()
	return sceneOf(devtest.New(t, options))
}

func sceneOf(w *devtest.World) scene {
	return scene{World: w, admin: w.As("admin"), deployer: w.As("deployer"), approver: w.As("approver")}
}

// publish approves 1.0.0 and 2.0.0 of a module, each given by its main.tf.
func (s scene) publish(name, first, second string) {
	s.T.Helper()
	repo := s.admin.Publish(name, files{"main.tf": first})
	s.admin.Release(name, "2.0.0", repo.Commit(files{"main.tf": second + "\n# 2.0.0\n"}))
}

func (s scene) grantNewcomer(role, environment string) {
	s.T.Helper()
	s.admin.Must("POST /grants",
		object{"principal": "user:newcomer", "role": role, "scope": object{"kind": "environment", "name": environment}})
}

func (s scene) deployment(name string) deployment.Deployment {
	s.T.Helper()
	return devtest.Answer[deployment.Deployment](s.admin, "GET /deployments/"+name, nil)
}

func (s scene) statePath(d deployment.Deployment) string {
	return filepath.Join(s.Dir, "state", filepath.FromSlash(d.Definition.State.Key))
}

func (s scene) state(d deployment.Deployment) string {
	s.T.Helper()
	data, err := os.ReadFile(s.statePath(d))
	require.NoError(s.T, err)
	return string(data)
}

// theUpgrade is the path of the one upgrade of a test.
const theUpgrade = "/upgrades/next"

func (s scene) upgrade() upgrade.Upgrade {
	s.T.Helper()
	return devtest.Answer[upgrade.Upgrade](s.admin, "GET "+theUpgrade, nil)
}

func members(as devtest.Person, query string) map[string]upgrade.Member {
	as.T.Helper()
	byName := map[string]upgrade.Member{}
	for _, m := range devtest.Answer[store.Page[upgrade.Member]](as, "GET "+theUpgrade+"/members"+query, nil).Items {
		byName[m.Deployment] = m
	}
	return byName
}

func voteCall(group upgrade.Group) string {
	return "POST " + theUpgrade + "/groups/" + group.ID + "/approvals"
}

func approve(as devtest.Person, group upgrade.Group) upgrade.Tally {
	as.T.Helper()
	return devtest.Answer[upgrade.Tally](as, voteCall(group), upgrade.Ballot{Fingerprint: group.Fingerprint})
}

// approveTwice gives a group the two approvals that prod needs.
func (s scene) approveTwice(group upgrade.Group) upgrade.Tally {
	s.T.Helper()
	approve(s.As("second-approver"), group)
	return approve(s.approver, group)
}

func rollout(group upgrade.Group, environments ...string) upgrade.Rollout {
	return upgrade.Rollout{Groups: []string{group.ID}, Environments: environments}
}

func with(base object, field string, value any) object {
	base[field] = value
	return base
}

func marshal(t testing.TB, value any) string {
	t.Helper()
	data, err := json.MarshalIndent(value, "", "  ")
	require.NoError(t, err)
	return string(data)
}
