package secrets

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const twoSecrets = `
variable "size" { default = 1 }
variable "first" { default = null }
variable "second" {
  default   = null
  sensitive = true
}
`

// nextRun starts a plan and returns its runner, so that a test can see what the runner was given.
func (s scene) nextRun() *devtest.Runner {
	s.T.Helper()
	s.admin.Start("app", aPlan)
	r := s.NextRunner().Claimed()
	r.Finish(protocol.Result{Outcome: protocol.Failed})
	return r
}

func (s scene) fromRepository() object {
	repo := testenv.NewRepo(s.T)
	repo.Commit(files{"main.tf": twoSecrets})
	return with(devtest.Definition("dev"), "source", object{"repository": object{"url": repo.Dir}, "branch": "main"})
}

func TestASecretThatIsLeftOutStaysUntilItIsRemovedByName(t *testing.T) {
	both := object{"first": "one-one", "second": "two-two"}
	variables := func(r *devtest.Runner) []string { return r.Job.Source.SecretTexts() }
	for name, place := range map[string]struct {
		call, secrets, remove string
		// setUp stores both secrets, and returns a request that mentions neither.
		setUp func(s scene) func() object
		given func(*devtest.Runner) []string
	}{
		"a Resource": {
			"PUT /deployments/app/resources/db", "secret_inputs", "remove_secret_inputs",
			func(s scene) func() object {
				s.admin.Publish("db", files{"main.tf": twoSecrets})
				s.admin.Deploy("app", devtest.Definition("dev"), with(devtest.Resource("db", "db", nil), "secret_inputs", both))
				return func() object { return devtest.Resource("db", "db", object{"size": 2}) }
			},
			func(r *devtest.Runner) []string { return r.Job.Root.SecretTexts() },
		},
		"a deployment": {
			"PUT /deployments/app", "secret_variables", "remove_secret_variables",
			func(s scene) func() object {
				definition := s.fromRepository()
				s.admin.Deploy("app", with(definition, "secret_variables", both))
				return func() object { return with(devtest.Definition("dev"), "source", definition["source"]) }
			},
			variables,
		},
		"a variable set": {
			"PUT /variable-sets/shared", "secret_variables", "remove_secret_variables",
			func(s scene) func() object {
				s.admin.Must("POST /variable-sets", object{"name": "shared", "secret_variables": both})
				s.admin.Deploy("app", with(s.fromRepository(), "variable_sets", []string{"shared"}))
				return func() object { return object{"variables": object{"size": 2}} }
			},
			variables,
		},
		"a connection": {
			"POST /connections/api/versions", "secrets", "remove_secrets",
			func(s scene) func() object {
				s.admin.Must("POST /connections", object{"name": "api", "kind": "env", "secrets": both})
				s.admin.Deploy("app", with(s.fromRepository(), "connections", object{"main": object{"connection": "api"}}))
				return func() object { return object{"settings": object{"REGION": "north"}} }
			},
			func(r *devtest.Runner) []string { return r.Credentials.Secrets },
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, devtest.Options{})
			request := place.setUp(s)
			s.admin.Must(place.call, with(request(), place.secrets, object{"first": "new-new"}))
			assert.ElementsMatch(t, []string{"new-new", "two-two"}, place.given(s.nextRun()))

			refusal := s.admin.Refused("invalid_input", place.call, with(request(), place.remove, []string{"frist"}))
			assert.Contains(t, refusal.Detail, "frist")
			s.admin.Refused("invalid_input", place.call,
				with(with(request(), place.remove, []string{"first"}), place.secrets, object{"first": "or-not"}))

			answer := devtest.Answer[json.RawMessage](s.admin, place.call, with(request(), place.remove, []string{"second"}))
			assert.NotContains(t, string(answer), "second\":null")
			assert.NotContains(t, string(answer), place.remove)
			s.admin.Must(place.call, with(request(), place.secrets, object{"first": "last-last"}))
			assert.Equal(t, []string{"last-last"}, place.given(s.nextRun()))
		})
	}
}

func TestAResourceKeepsASecretThatANewVersionLacksUntilItIsRemoved(t *testing.T) {
	s := newScene(t, devtest.Options{})
	repo := s.admin.Publish("db", files{"main.tf": twoSecrets})
	s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("db", "db", object{"second": "two-two"}))
	const call = "PUT /deployments/app/resources/db"
	s.admin.Must(call, devtest.Resource("db", "db", object{"size": 2}))
	assert.Equal(t, []string{"two-two"}, s.nextRun().Job.Root.SecretTexts())

	s.admin.Release("db", "2.0.0", repo.Commit(files{"main.tf": `variable "size" { default = 1 }`}))
	moved := with(devtest.Resource("db", "db", nil), "version", "2.0.0")
	assert.Contains(t, s.admin.Refused("invalid_input", call, moved).Detail, "remove_secret_inputs")
	s.admin.Must(call, with(moved, "remove_secret_inputs", []string{"second"}))
}

func TestAKeptSecretGoesToNoOtherHostAndWithNoOtherKey(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.admin.Must("POST /connections", object{
		"name": "git", "kind": "git", "settings": object{"url": "https://git.test", "username": "a"},
		"secrets": object{"password": "one-one"}, "expires_at": "2040-01-01T00:00:00Z",
	})
	renamed := devtest.Answer[connection.Connection](s.admin, "POST /connections/git/versions",
		object{"settings": object{"url": "https://git.test", "username": "b"}})
	assert.Equal(t, []string{"password"}, renamed.SecretNames)
	assert.Equal(t, 2040, renamed.ExpiresAt.Year(), "the secret that stays still expires")
	refusal := s.admin.Refused("invalid_input", "POST /connections/git/versions",
		object{"settings": object{"url": "https://other.test", "username": "b"}})
	assert.Equal(t, "secrets.password", refusal.Fields[0].Name)

	s.admin.Must("POST /connections", object{
		"name": "aws", "kind": "aws", "settings": object{"account_id": "123456789012"},
		"secrets": object{"access_key_id": "old", "secret_access_key": "old", "session_token": "old"},
	})
	keys := object{"secrets": object{"access_key_id": "new", "secret_access_key": "new"}}
	refusal = s.admin.Refused("invalid_input", "POST /connections/aws/versions", keys)
	assert.Equal(t, "secrets.session_token", refusal.Fields[0].Name)
	s.admin.Must("POST /connections/aws/versions", with(keys, "remove_secrets", []string{"session_token"}))
}

func TestAnotherWayToSignInTakesThePlaceOfTheStoredOne(t *testing.T) {
	const guid = "00000000-0000-0000-0000-000000000000"
	s := newScene(t, devtest.Options{})
	s.admin.Must("POST /connections", object{
		"name": "ado", "kind": "azure-devops", "settings": object{"url": "https://ado.test"},
		"secrets": object{"token": "one-one"},
	})
	rotated := devtest.Answer[connection.Connection](s.admin, "POST /connections/ado/versions", object{
		"settings": object{"url": "https://ado.test", "tenant_id": guid, "client_id": guid},
		"secrets":  object{"client_secret": "two-two"},
	})
	assert.Equal(t, []string{"client_secret"}, rotated.SecretNames)
}
