package library

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestModulesComeFromGitHubByItsAPI(t *testing.T) {
	host, repo := githubtest.New(t, githubtest.Options{}), testenv.NewRepo(t)
	url := host.AddRepository("acme/modules", repo).CloneURL
	readModules(t, repo, url, host.Transport(), connection.GitHub, host.TokenMaterial())
}

func TestModulesComeFromAzureReposByItsAPI(t *testing.T) {
	host, repo := azuredevopstest.New(t, azuredevopstest.Options{}), testenv.NewRepo(t)
	url := host.AddRepository("modules", repo).CloneURL
	readModules(t, repo, url, host.Transport(), connection.AzureDevOps, host.TokenMaterial())
}

func readModules(
	t *testing.T, repo *testenv.Repo, url string, host http.RoundTripper, kind connection.Kind,
	material connection.Material,
) {
	t.Helper()
	s := newScene(t, devtest.Options{Transport: host})
	commit := func(input string) string {
		return repo.Commit(files{
			"modules/network/main.tf": "\uFEFFvariable \"" + input + "\" {\r\n  default = null\r\n}\r\n",
			"modules/other/main.tf":   "# another module",
		})
	}
	light := commit("light")
	repo.Git("tag", "network/1.0.0")
	annotated := commit("annotated")
	repo.Git("tag", "-a", "-m", "A release", "network/v1.1.0")
	repo.Git("tag", "other/v5.0.0")
	branch := commit("branch")
	repo.Git("branch", "release/1.x")
	exact := commit("exact")

	secrets := object{}
	for name, value := range material.Secrets {
		secrets[name] = value.Reveal()
	}
	s.admin.Must("POST /connections",
		object{"name": "host", "kind": kind, "settings": material.Settings, "secrets": secrets})
	s.admin.Must("POST /modules",
		object{"name": "network", "path": "modules/network", "repository": object{"url": url, "connection": "host"}})
	tags := func() string { return marshal(t, devtest.Answer[object](s.admin, "GET /modules/network/tags", nil)) }
	assert.Contains(t, tags(), "network/v1.1.0")
	assert.NotContains(t, tags(), "other/v5.0.0")

	for _, c := range []struct {
		asked                  object
		version, commit, input string
	}{
		{object{"version": "v1.0.0"}, "1.0.0", light, "light"},
		{object{"ref": "network/v1.1.0"}, "1.1.0", annotated, "annotated"},
		{object{"version": "1.2.0", "ref": "release/1.x"}, "1.2.0", branch, "branch"},
		{object{"version": "1.3.0", "ref": exact}, "1.3.0", exact, "exact"},
	} {
		v := devtest.Answer[module.Version](s.admin, "POST /modules/network/versions", c.asked)
		assert.Equal(t, []string{c.version, c.commit, c.input}, []string{v.Version, v.Commit, v.Variables[0].Name})
		s.admin.Must("POST /modules/network/versions/"+c.version+"/approve", nil)
	}
	assert.NotContains(t, tags(), "network/")

	repo.Git("tag", "-f", "network/1.0.0")
	assert.Contains(t, tags(), exact, "the moved tag is reported")
	assert.Equal(t, light, devtest.Answer[module.Version](s.admin, "GET /modules/network/versions/1.0.0", nil).Commit)
}

func TestADeprecatedVersionWarnsAndARevokedOneCanOnlyBeDestroyedOrLeft(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.deployNotes("dev-a")
	const operations = "POST /deployments/dev-a/operations"
	s.admin.Must("POST /modules/note/versions/1.0.0/deprecate", object{"reason": "use 2.0.0"})
	planned := s.PlayPlan("dev-a", adding)
	assert.Contains(t, marshal(t, planned.Warnings), "use 2.0.0")

	s.admin.Must("POST /modules/note/versions/1.0.0/revoke", nil)
	s.deployer.Refused("version_not_approved", operations, devtest.ApplyOf(planned))
	s.deployer.Refused("version_not_approved", operations, operation.Request{Kind: protocol.Plan})
	destroy := s.deployer.Start("dev-a", operation.Request{Kind: protocol.Plan, Destroy: true})
	s.claimNext("dev-a").Submit(devtest.Deleting("id"))
	assert.Equal(t, operation.Applied, s.PlayApply(s.approver.Approve(destroy), devtest.Deleting("id")).Status)
	s.deployer.Must("PUT /deployments/dev-a/resources/first",
		with(devtest.Resource("first", "note", nil), "version", "2.0.0"))
	assert.Equal(t, operation.Planned, s.PlayPlan("dev-a", adding).Status)
}
