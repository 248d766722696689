package console_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	appPage    = "/ui/deployments/app"
	rootModule = `
variable "region" { type = string }
variable "zones" { type = list(string) }
variable "size" {
  type    = number
  default = 1
}
variable "token" {
  type    = string
  default = ""
}
variable "password" {
  type      = string
  sensitive = true
}
`
)

// fromRepository returns a world in which the console has created the deployment "app" from a repository's files.
func fromRepository(t *testing.T, files map[string]string, fields ...string) (*devtest.World, *testenv.Repo) {
	t.Helper()
	w, repo := devtest.New(t, devtest.Options{}), testenv.NewRepo(t)
	repo.Commit(files)
	w.LinkCommitter("admin")
	signIn(w, "admin").submit("/ui/new/deployment", append(fields, "f.name", "app", "f.environment", "test",
		"f.runner", "local", "f.owner", "platform", "f.project", "tests",
		"f.source.repository.url", repo.Dir, "f.source.branch", "main")...)
	return w, repo
}

// row returns the fields of a map's first row.
func row(field, key, value string) []string {
	return []string{field + ":row", "0", field + ".0:key", key, field + ".0", value}
}

// variablesOfARun returns the plain and the secret variables that a plan's runner is given, apart from the tags.
func variablesOfARun(w *devtest.World, name string) string {
	w.As("deployer").Start(name, operation.Request{Kind: protocol.Plan})
	run := w.NextRunner().Claimed()
	run.Submit(devtest.Creating("x"))
	delete(run.Job.Source.Variables, "plangate_tags")
	data, err := json.Marshal([]any{run.Job.Source.Variables, run.Job.Source.Secrets})
	require.NoError(w.T, err)
	return string(data)
}

func TestVariablesComeFromTheDeploymentOrASetAndOutlastEveryForm(t *testing.T) {
	t.Parallel()
	w, _ := fromRepository(t, map[string]string{
		"main.tf": rootModule, ".terraform-version": testenv.Version(t, "terraform"),
	}, "f.source.workspace", "blue")
	v := signIn(w, "admin")
	v.submit("/ui/new/variable-set", append(append(row("f.variables", "zones", `["1", "2"]`),
		row("f.secret_variables", "token", "secret-of-the-set")...),
		"f.name", "shared", "f.usable_by:row", "0", "f.usable_by.0", "everyone")...)
	v.submit(appPage+"/variables", "f.variable_sets:row", "0", "f.variable_sets.0", "shared",
		"f.variables.region", "west", "f.variables.password", "secret-of-its-own")
	v.submit(appPage+"/variables", row("f.secret_variables", "size", "7")...)

	read := func() deployment.Deployment {
		return devtest.Answer[deployment.Deployment](w.As("viewer"), "GET /deployments/app", nil)
	}
	before := read()
	for _, form := range []string{appPage + "/edit", appPage + "/variables", "/ui/settings/variable-sets/shared/edit"} {
		v.submit(form)
		assert.Equal(t, before, read(), form)
	}
	assert.JSONEq(t, `[{"region": "west", "zones": ["1", "2"]},
		{"password": "secret-of-its-own", "size": "7", "token": "secret-of-the-set"}]`, variablesOfARun(w, "app"))
	overview := textOf(v.get(appPage).body)
	for _, want := range []string{
		`region string "west" This deployment`, `zones list(string) The set "shared"`, "password string Secret This",
		"Workspace blue", "Engine terraform",
	} {
		assert.Contains(t, overview, want)
	}
	for _, page := range []string{
		appPage, appPage + "/edit", appPage + "/variables", appPage + "/clone", appPage + "/revisions/3",
		"/ui/settings/variable-sets", "/ui/settings/variable-sets/shared/edit",
	} {
		got := v.get(page)
		assert.Equal(t, http.StatusOK, got.status, page)
		assert.NotContains(t, got.body, "secret-of-", page)
	}

	refused := v.post(appPage+"/variables", append(row("f.secret_variables", "typo", "secret-of-nothing"),
		"f.variables.password", "secret-of-later")...)
	assert.Regexp(t, `f.secret_variables.0:fault".*declares no such variable`, refused.body)
	assert.NotContains(t, refused.body, "secret-of-")
	renamed := v.post("/ui/settings/variable-sets/shared/edit", row("f.secret_variables", "other", "")...)
	assert.Contains(t, renamed.body, "Fill this in", "a stored secret does not follow its row to another name")

	v.submit("/ui/settings/variable-sets/shared/edit", "f.secret_variables.0", "rotated")
	v.submit(appPage+"/variables", "f.variables.size:clear", "on", "f.variables.region", "")
	assert.JSONEq(t, `[{"zones": ["1", "2"]}, {"password": "secret-of-its-own", "token": "rotated"}]`,
		variablesOfARun(w, "app"))
}

func TestAVariableIsNeitherShownNorLostWhenAPushChangesItsDeclaration(t *testing.T) {
	t.Parallel()
	w, repo := fromRepository(t, map[string]string{"main.tf": rootModule})
	v := signIn(w, "deployer")
	v.submit(appPage+"/variables", "f.variables.token", "now-a-secret", "f.variables.size", "3")
	repo.Commit(map[string]string{"main.tf": `variable "token" { sensitive = true }`})
	variablesOfARun(w, "app")
	assert.NotContains(t, v.get(appPage).body+v.get(appPage+"/variables").body, "now-a-secret")
	assert.Contains(t, textOf(v.submit(appPage+"/variables").body), "size 3 No longer declared")
	d := devtest.Answer[deployment.Deployment](w.As("viewer"), "GET /deployments/app", nil)
	assert.Contains(t, d.Definition.SecretVariables, "token")
	assert.Contains(t, variablesOfARun(w, "app"), `"token":"now-a-secret"`)
}

func TestACloneAndAnImportAskForSecretVariables(t *testing.T) {
	t.Parallel()
	w, _ := fromRepository(t, map[string]string{"main.tf": rootModule})
	v := signIn(w, "deployer")
	v.submit(appPage+"/variables", "f.variables.region", "west", "f.variables.password", "first")
	assert.Regexp(t, "password .*Fill this in", textOf(v.post(appPage+"/clone", "f.name", "twin").body))
	v.submit(appPage+"/clone", append(row("f.variables", "region", "north"),
		"f.name", "twin", "f.secret_variables.password", "second")...)
	assert.JSONEq(t, `[{"region": "north"}, {"password": "second"}]`, variablesOfARun(w, "twin"))

	file := strings.Replace(v.get(appPage+"/export").body, `"name":"app"`, `"name":"copy"`, 1)
	assert.Regexp(t, "password .*Fill this in", textOf(v.post("/ui/new/import", "f.file", file).body))
	v.post("/ui/new/import", "f.file", file, "f.secret_variables.password", "third")
	assert.JSONEq(t, `[{"region": "west"}, {"password": "third"}]`, variablesOfARun(w, "copy"))
}

func TestAStatesKeyIsCorrectedUntilTheFirstApply(t *testing.T) {
	t.Parallel()
	w, _ := fromRepository(t, map[string]string{"main.tf": `terraform {
  backend "azurerm" { key = "other.tfstate" }
}`}, "f.state.key", "mistyped.tfstate")
	v := signIn(w, "admin")
	corrected := v.submit(v.follow(v.get(appPage), "Correct the state&#39;s key").path, "f.state.key", "prod.tfstate")
	assert.Contains(t, textOf(corrected.body), "State key prod.tfstate")

	planned := w.PlayPlan("app", devtest.Creating("x"))
	assert.Contains(t, textOf(signIn(w, "approver").get(planPage).body), "I accept existing-state The code's backend")
	require.Equal(t, operation.Applied, w.PlayApply(w.As("approver").Approve(planned), devtest.Creating("x")).Status)
	assert.NotContains(t, v.get(appPage+"/edit").body, "f.state.key")
	saved := textOf(v.submit(appPage+"/edit", "f.owner", "others").body)
	assert.Contains(t, saved, "State key prod.tfstate")
	assert.NotContains(t, saved, "Correct the state")
}
