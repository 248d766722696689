package azuredevops_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	adotest "github.com/plangate/plangate/handler/internal/adapter/azuredevops/azuredevopstest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestRepositoriesAreReadAsGitHasThem(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	hostapitest.CheckSource(t, w.client, w.source(), w.git)
}

func TestACloneEqualsGitsOwn(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	ssh := "git@ssh.dev.azure.com:v3/" + path.Base(w.host.OrganizationURL) + "/" + url.PathEscape(adotest.Project) + "/"
	hostapitest.CheckClone(t, w.client, func(name string, git *testenv.Repo) (source.Repository, string) {
		return source.Repository{URL: w.host.AddRepository(name, git).CloneURL, Connection: "ci"}, ssh + name
	})
}

func TestARepositoryWithoutSubmodulesTakesOneCall(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	_, err := source.Clone(t.Context(), w.client, tenant, w.source(), w.git.Commit(map[string]string{"a": "b"}))
	assert.NoError(t, err)
	assert.Len(t, w.host.TakeRequests("GET "), 1)
}

func TestAURLThatIsNotARepositoryOfTheConnectionsOrganizationIsNeverCalled(t *testing.T) {
	w := newWorld(t, adotest.Options{})
	organization := w.host.OrganizationURL
	tags := func(address string) error {
		_, err := w.client.Tags(t.Context(), tenant, source.Repository{URL: address, Connection: "ci"})
		return err
	}
	for address, code := range map[string]string{
		organization + "2/project/_git/repo":                         "wrong_host",
		strings.Replace(w.repo.CloneURL, ".com", ".example.test", 1): "wrong_host",
		organization + "/../_git/repo":                               "invalid_input",
		organization + "/project/_git/a%2Fb":                         "invalid_input",
		organization + "/project/repo":                               "invalid_input",
		organization + "/project":                                    "invalid_input",
	} {
		assert.Equal(t, code, problem.Code(tags(address)), address)
	}
	assert.Empty(t, w.host.TakeRequests(""))

	w.host.AddRepository(adotest.Project, w.git)
	assert.NoError(t, tags(strings.ToUpper(organization)+"/_git/Platform%20Team/"), "the short form, in any case")
}
