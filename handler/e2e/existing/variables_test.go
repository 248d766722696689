package existing

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func withSimulatedRunners(o *devtest.Options) { o.Engine = "" }

func TestASecretVariableStaysSecretWhateverTheRootDeclares(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		const own, shared = "correct-horse-battery", "staple-of-the-set"
		s.repo.Commit(files{
			"main.tf": `
variable "own" {}
variable "shared" {}
resource "terraform_data" "this" { input = [upper(var.own), strrev(var.shared)] }
output "derived" { value = "Basic ${base64encode("app:${var.own}")}" }
output "plain" { value = "visible" }
`,
			"more.tf.json": `{"output": {"first": {"value": "seen"}, "second": {"value": "${upper(var.shared)}"}}}`,
		})
		s.admin.Must("POST /variable-sets",
			object{"name": "set", "usable_by": []string{"everyone"}, "secret_variables": object{"shared": shared}})
		s.deployer.Deploy("app",
			s.definition(nil, object{"secret_variables": object{"own": own}, "variable_sets": []string{"set"}}))
		planned := s.run(aPlan, operation.Planned)
		applied := s.approveAndApply(planned)

		assert.Equal(t,
			map[string]any{"derived": "(sensitive)", "second": "(sensitive)", "plain": "visible", "first": "seen"},
			s.outputs(""))
		state, err := os.ReadFile(filepath.Join(s.Dir, "state", s.app().Definition.State.Key))
		require.NoError(t, err)
		assert.Contains(t, string(state), strings.ToUpper(own), "the value arrives")

		var seen string
		for _, path := range []string{
			"/deployments/app", "/deployments/app/export", "/deployments/app/evidence", "/variable-sets", "/evidence",
			devtest.At(planned, "plan"), devtest.At(applied, "bundle"),
		} {
			seen += string(devtest.Answer[json.RawMessage](s.admin, "GET "+path, nil))
		}
		for _, op := range []operation.Detail{planned, applied} {
			log, err := os.ReadFile(strings.TrimPrefix(op.Run.URL, "file://"))
			require.NoError(t, err)
			seen += string(log)
		}
		for _, form := range []string{
			own, shared, strings.ToUpper(own), strings.ToUpper(shared), "tes-eht-fo-elpats",
			base64.StdEncoding.EncodeToString([]byte("app:" + own)),
		} {
			assert.NotContains(t, seen, form)
		}
	})
}

const declarations = `
variable "size" {
  type = number
  validation {
    condition     = var.size < 10
    error_message = "Stay below ten."
  }
}
variable "region" { default = "here" }
variable "password" {
  sensitive = true
  default   = null
}
`

func TestVariablesAreCheckedAgainstTheDeclarations(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": declarations})
	with := func(fields object) object { return s.definition(nil, fields) }
	s.deployer.Deploy("app", with(object{"variables": object{"size": "3", "password": "typed-in-the-open"}}))
	definition := s.app().Definition
	assert.JSONEq(t, `[{"size": "3"}, {"password": null}]`,
		marshal(t, []any{definition.Variables, definition.SecretVariables}))

	for want, fields := range map[string]object{
		"declares no such variable; it has: size, region, password": {"variables": object{"sise": 1}},
		"Stay below ten":                       {"variables": object{"size": 11}},
		"number":                               {"secret_variables": object{"size": "large"}},
		"null keeps the stored value, and the": {"secret_variables": object{"region": nil}},
		"no variable-set":                      {"variable_sets": []string{"absent"}},
	} {
		assert.Contains(t, marshal(t, s.deployer.Refused("invalid_input", "PUT /deployments/app", with(fields))), want)
	}

	s.deployer.Must("PUT /deployments/app", definition)
	assert.Equal(t, 1, s.app().Revision.Number, "null keeps a secret")
	s.deployer.Start("app", operation.Request{Kind: protocol.Validate})
	validation := s.NextRunner().Claimed()
	assert.Empty(t, validation.Job.Source.Secrets)
	assert.NotContains(t, marshal(t, validation.Credentials), "typed-in-the-open")

	refusal := s.deployer.Refused("invalid_input", "POST /deployments/app/clone", object{"name": "copy"})
	assert.Equal(t, "secret_variables.password", refusal.Fields[0].Name)
	s.deployer.Must("POST /deployments/app/clone",
		object{"name": "copy", "workspace": "blue", "secret_variables": object{"password": "another-one"}})
	s.deployer.Start("copy", aPlan)
	job := s.NextRunner().Claimed().Job
	assert.JSONEq(t, `{"password": "another-one"}`, marshal(t, job.Source.Secrets))
	assert.Equal(t, "blue", job.Backend.Workspace)
}

func TestChangingASetClosesTheReviewsThatItAffectsAndMakesItsEditorAnAuthor(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": declarations})
	set := object{
		"usable_by": []string{"everyone"}, "variables": object{"size": 1, "region": "north", "other": 1},
		"secret_variables": object{"password": "the-first-one"},
	}
	change := func(field, name string, value any) {
		values, _ := set[field].(object)
		values[name] = value
		s.admin.Must("PUT /variable-sets/set", set)
		set["secret_variables"] = object{"password": nil}
	}
	s.admin.Must("POST /variable-sets", object{"name": "set", "usable_by": set["usable_by"]})
	change("variables", "size", 1)
	s.deployer.Deploy("app",
		s.definition(nil, object{"variable_sets": []string{"set"}, "variables": object{"region": "own"}}))
	planned := s.PlayPlan("app", devtest.Creating("a"))
	s.approver.Approve(planned)

	change("variables", "other", 2)
	change("variables", "region", "south")
	assert.Equal(t, 1, s.deployer.Reread(planned).Review.Counted, "neither reaches this deployment")

	for _, edit := range []func(){
		func() { change("variables", "size", 2) }, func() { change("secret_variables", "password", "the-second-one") },
	} {
		edit()
		s.deployer.Refused("plan_superseded", "POST /deployments/app/operations", devtest.ApplyOf(planned))
		planned = s.PlayPlan("app", devtest.Creating("a"))
		assert.ElementsMatch(t, []string{"admin", "deployer"}, authorsOf(planned))
		assert.Zero(t, planned.Review.Counted)
	}
	s.admin.Refused("in_use", "DELETE /variable-sets/set", nil)

	// A change that has not reached the deployment yet still stops an apply.
	s.approver.Approve(planned)
	s.deployer.Start("app", devtest.ApplyOf(planned))
	r := s.NextRunner().Claimed()
	assert.JSONEq(t, `{"password": "the-second-one"}`, marshal(t, r.Job.Source.Secrets))
	s.Service.VariableSets.Follow = func(context.Context, tasks.Task) (time.Time, error) { return time.Time{}, nil }
	revision := s.app().Revision.Number
	change("variables", "size", 3)
	assert.False(t, r.Submit(devtest.Creating("a")))
	s.Pass(time.Minute)
	assert.Equal(t, revision+1, s.app().Revision.Number, "the timer brings it")
}

func TestASetIsKeptToItsAudienceAndEnvironments(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": declarations})
	linked := s.definition(nil, object{"name": "app", "variable_sets": []string{"set"}})
	s.deployer.Refused("forbidden", "POST /variable-sets", object{"name": "set"})
	s.admin.Must("POST /variable-sets", object{"name": "set", "environments": []string{"prod"}})
	assert.Contains(t, s.deployer.Try("POST /deployments", linked, nil).Error(), `variable-set "set"`)
	s.admin.Refused("wrong_environment", "POST /deployments", linked)

	s.admin.Must("PUT /variable-sets/set", object{})
	s.admin.Must("POST /deployments", linked)
	assert.Contains(t, s.deployer.Try("POST /deployments/app/operations", aPlan, nil).Error(), `variable-set "set"`)
	s.admin.Must("PUT /variable-sets/set", object{"environments": []string{"prod"}})
	s.admin.Refused("wrong_environment", "POST /deployments/app/operations", aPlan)
}

func TestTheEngineComesFromTheRepositoryAndTheOldestTerraformRunsIt(t *testing.T) {
	oldest := testenv.OldestTerraform(t)
	s := onTofu(t, func(o *devtest.Options) { o.RunnerEnv = append(o.RunnerEnv, "PLANGATE_TERRAFORM_PATH="+oldest.Path) })
	s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("old"))
	s.repo.Commit(files{
		".terraform-version": oldest.Version + "\r\n",
		"main.tf": call("word", "acme/word/any", "~> 1.0") + output("word", "module.word.word") +
			"variable \"key\" {}\n" + output("key", "upper(var.key)") + `resource "random_id" "this" { byte_length = 4 }`,
	})
	unnamed := s.definition(object{"workspace": "blue"},
		object{"name": "app", "secret_variables": object{"key": "hidden-key"}})
	delete(unnamed, "engine")
	assert.Contains(t, marshal(t, s.deployer.Refused("invalid_input", "POST /deployments", unnamed)), oldest.Version)

	engine := object{"name": "terraform", "version": oldest.Version}
	s.admin.Must("PUT /tenant", object{"engines": []object{{
		"name": "terraform", "version": oldest.Version, "checksums": object{"linux_amd64": strings.Repeat("0", 64)},
	}}})
	s.deployer.Must("POST /deployments", unnamed)
	s.Ship("app")
	assert.Equal(t, map[string]any{"word": "old", "key": "(sensitive)"}, s.outputs(""))

	ofResources := devtest.Definition("test")
	ofResources["name"], ofResources["engine"] = "other", engine
	assert.Contains(t, marshal(t, s.deployer.Refused("invalid_input", "POST /deployments", ofResources)),
		"no ephemeral variables, which a deployment of Resources needs")
}

func TestWhoeverWroteAValueThatAnotherSetHadHiddenIsAnAuthor(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": declarations})
	s.admin.Must("POST /grants", object{"principal": "user:approver", "role": "admin", "scope": object{"kind": "tenant"}})
	holding := func(name string, values object) object {
		return object{"name": name, "usable_by": []string{"everyone"}, "variables": values}
	}
	s.approver.Must("POST /variable-sets", holding("earlier", object{"size": 1}))
	s.admin.Must("POST /variable-sets", holding("later", object{"size": 2}))
	s.deployer.Deploy("app", s.definition(nil, object{"variable_sets": []string{"earlier", "later"}}))
	s.admin.Must("PUT /variable-sets/later", object{"usable_by": []string{"everyone"}})
	assert.ElementsMatch(t, []string{"admin", "approver", "deployer"}, authorsOf(s.PlayPlan("app", devtest.Creating("a"))))
}

func TestACloneCanMakeASecretOfAPlainVariable(t *testing.T) {
	s := onTofu(t, withSimulatedRunners)
	s.repo.Commit(files{"main.tf": declarations})
	s.deployer.Deploy("app", s.definition(nil, object{"variables": object{"region": "north"}}))
	clone := devtest.Answer[deployment.Deployment](s.deployer, "POST /deployments/app/clone",
		object{"name": "copy", "secret_variables": object{"region": "south"}})
	assert.Empty(t, clone.Definition.Variables)
	assert.Contains(t, clone.Definition.SecretVariables, "region")
}
