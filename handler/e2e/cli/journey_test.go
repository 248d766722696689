package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const databaseModule = `
variable "name" { type = string }
variable "size" { type = number }
variable "zones" {
  type    = list(string)
  default = []
}
variable "password" {
  type      = string
  sensitive = true
}
resource "terraform_data" "database" {
  input            = { size = var.size, zones = var.zones, password = var.password }
  triggers_replace = var.name
}
output "summary" { value = "${var.name} ${var.size} ${join("+", var.zones)}" }
output "password_is_whole" { value = nonsensitive(length(var.password) == 21) }
`

func TestTheJourneyFromAnEmptyTenantToAnAppliedResourceByCommandLineAlone(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu})
	repo := testenv.NewRepo(t)
	repo.Commit(map[string]string{"main.tf": databaseModule})
	repo.Git("tag", "v1.0.0")

	// Each signs in with a token of their own, as the console would give them.
	signIn := func(identity string) shell {
		token := shellOf(t, w, identity).run("token create --description laptop").out
		s := newShell(t)
		assert.Contains(t, s.piping(token).run("login "+w.URL).err, w.URL+"/ui/settings/tokens")
		return s
	}
	author := signIn("admin")
	assert.Contains(t, shellOf(t, w, "newcomer").run("whoami").out, "You have no role yet. Ask admin")
	author.run("environment create live --approvals 1")
	author.run("grant create user:newcomer approver --environment live")
	reviewer := signIn("newcomer")

	author.run("module create database --repository " + repo.Dir)
	added := author.run("module version add database --ref v1.0.0")
	assert.Contains(t, added.out, "list(string)")
	author.run(added.next(t))
	policy := t.TempDir()
	write(t, policy, "main.rego",
		"package main\n\ndeny contains \"a database changes\" if count(input.resource_changes) > 0\n")
	author.run("guardrail create databases " + policy + " --level review --environments live")

	author.run("deployment create shop --environment live --runner local --owner shop --project web")
	write(t, author.home, "db.tfvars", "\ufeffname = \"orders\"\r\nsize = 1\r\n")
	step := author.piping("correct horse battery\n").run(`resource add shop db --module database --var-file db.tfvars ` +
		`--var size=12345678901234567890 --var 'zones=["a", "b"]' --secret password`)

	step = author.run(step.next(t))
	assert.Contains(t, step.out, "shop #1: Needs review of 1 finding. Plan: 1 to create.")
	assert.Contains(t, step.out, "Changes to db")
	assert.NotContains(t, step.out+step.err, "horse")
	assert.Contains(t, author.exits(3, "apply shop 1").err, "needs 1 approval")
	reviewer.exits(4, "plan shop")

	approve := step.next(t)
	finding := regexp.MustCompile(`--acknowledge \S+`).FindString(reviewer.exits(2, approve+" --yes").err)
	author.exits(4, approve+" --yes "+finding)
	step = author.run(reviewer.run(approve + " --yes " + finding).next(t))
	assert.Contains(t, step.out, "shop #2: applied.")
	assert.Equal(t, "db.password_is_whole = true\ndb.summary = \"orders 12345678901234567890 a+b\"\n",
		reviewer.run(step.next(t)).out)

	write(t, reviewer.home, "keys.json", reviewer.run("evidence keys").out)
	write(t, reviewer.home, "bundle.json", reviewer.run("evidence bundle shop 2").out)
	assert.Contains(t, reviewer.run("evidence verify --keys keys.json bundle.json").out, "Verified")

	// An edit keeps the other inputs and the secret, and the review starts with what it would destroy.
	review := author.run(author.run("resource update shop db --var name=sales").next(t)).out
	assert.Regexp(t, `^shop #3: .*1 to replace.\n\nWhat can hurt \(1\)\n`, review)
	assert.Contains(t, review, `triggers_replace: "orders" -> "sales" (forces the replacement)`)
	assert.NotContains(t, review, "password: ")
	reviewer.run(`reject shop 3 --comment "It loses the orders"`)
	assert.Contains(t, author.exits(3, "apply shop 3").err, "It loses the orders")
}

func TestLoginKeepsATokenPrivatelyAndOnlyForItsService(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{})
	token, s := w.Client("viewer").Token.Reveal(), newShell(t)
	s.exits(4, "whoami")
	s.piping("wrong").exits(4, "login "+w.URL)
	s.exits(4, "whoami")

	leaving := s.onTerminal("login " + w.URL)
	leaving.answer("Token (hidden): ", "\x03")
	leaving.exits(130)

	typing := s.onTerminal("login " + w.URL + "/ui/deployments")
	typing.answer("Token (hidden): ", token+"\r")
	assert.NotContains(t, typing.exits(0).out, token)
	path := regexp.MustCompile(`kept in (.*)\.`).FindStringSubmatch(typing.out.String())[1]
	for file, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm())
	}
	bare := strings.TrimPrefix(w.URL, "http://")
	assert.Equal(t, "viewer", s.with("PLANGATE_URL=" + bare + "/").json("whoami")["subject"])
	assert.Equal(t, "admin", s.with("PLANGATE_TOKEN=test-token").json("whoami")["subject"])

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was called") }))
	defer other.Close()
	s.with("PLANGATE_URL="+other.URL).exits(4, "whoami")
	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	s.piping(token).exits(1, "login "+redirecting.URL)
	// If the address were not refused, the request would end at this test's own proxy.
	assert.Contains(t, s.with("HTTP_PROXY="+other.URL).piping(token).exits(2, "login http://plangate.test").err,
		"https://")

	s.run("logout")
	assert.NoFileExists(t, path)
}
