package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const rootModule = `
variable "name" { type = string }
variable "size" { type = number }
variable "zones" { type = list(string) }
variable "region" { type = string }
variable "token" { default = "" }
variable "password" {
  type      = string
  sensitive = true
}
output "summary" { value = "${terraform.workspace} ${var.name} ${var.size} ${join("+", var.zones)} ${var.region}" }
output "password_is_whole" { value = nonsensitive(length(var.password) == 21) }
`

// createFrom returns the start of the command that makes the repository deployment "site" from code.
func createFrom(t *testing.T, environment, code string) string {
	repo := testenv.NewRepo(t)
	repo.Commit(map[string]string{"main.tf": code})
	return "deployment create site --runner local --owner shop --project web --branch main --environment " +
		environment + " --repository " + repo.Dir + " "
}

func TestVariablesSetsAndAWorkspaceReachTheEngineAndAnEmptyPlanCountsAsApplied(t *testing.T) {
	t.Parallel()
	w := devtest.New(t, devtest.Options{Engine: protocol.Terraform})
	s := shellOf(t, w, "admin")
	s.run("variable-set create base --var region=north --var unused=1")
	s.piping("correct horse battery\n").run("variable-set create south --var region=south --secret password")
	write(t, s.home, "site.tfvars", "name = \"file\"\nsize = 12345678901234567890\n")
	s.run(createFrom(t, "dev", rootModule) + `--workspace blue --variable-set base --variable-set south ` +
		`--var-file site.tfvars --var name=007 --var 'zones=["a", "b"]'`)
	applied := s.run("apply site --fresh")
	assert.Equal(t, "password_is_whole = true\nsummary = \"blue 007 12345678901234567890 a+b south\"\n",
		s.run(applied.next(t)).out)

	s.run("deployment update site --environment test")
	planned := s.run("plan site")
	assert.Contains(t, planned.out, "it counts as applied.")
	assert.NotRegexp(t, "plangate (approve|apply)", planned.err)
	assert.Contains(t, s.run("review site").out, "it counts as applied.")
	assert.Contains(t, s.run("apply site --yes").out, "site #3: applied.")
}

func TestAnEditOfVariablesKeepsTheRestAndTakesNoSecretAsAnArgument(t *testing.T) {
	w := newShop(t)
	s := shellOf(t, w, "admin")
	definition := func(line string) object {
		d, _ := s.piping("hunter2-piped").json(line)["definition"].(object)
		return d
	}
	for _, name := range []string{"a", "b", "c"} {
		s.piping("hunter2-" + name).run("variable-set create " + name + " --var region=" + name + " --secret token")
	}
	set := s.json("variable-set update a --var size=3 --unset region --environments dev")
	assert.Equal(t, []any{object{"size": "3"}, object{"token": nil}}, []any{set["variables"], set["secret_variables"]})
	assert.Regexp(t, `variables.size +"3"\nsecret_variables.token +\(secret\)\n`, s.run("variable-set show a").out)

	created := s.piping("hunter2-token").run(createFrom(t, "dev", rootModule) +
		"--var name=x --var size=1 --var password=exposed-value --secret token --variable-set a,b --workspace blue")
	assert.Contains(t, created.err, "Warning: password is sensitive")
	var many strings.Builder
	for i := range 60 {
		fmt.Fprintf(&many, "extra%d = 1\n", i)
	}
	write(t, s.home, "many.tfvars", many.String())
	for line, want := range map[string]string{
		"deployment update site --var password=hunter2":    "Use --secret password",
		"deployment update site --var token=hunter2":       "Use --secret token",
		"deployment update site --secret token=hunter2":    "takes only a name",
		"deployment clone site copy --var token=hunter2":   "Use --secret token",
		"variable-set update a --var token=hunter2":        "Use --secret token",
		"deployment clone site copy":                       "--secret password: give",
		"deployment update site --var zones=a,b":           "variables.zones: ",
		"deployment update site --var-file many.tfvars":    "and 10 more",
		"deployment update site --unset zones":             `"zones" is not set`,
		"deployment update site --remove-variable-set c":   `does not use "c"`,
		"deployment update shop --var name=x":              "only a repository deployment",
		"deployment update site --workspace 'two words'":   "--workspace: give its name",
		"deployment update site --variable-set misspelled": "misspelled",
	} {
		got := s.exits(2, line)
		assert.Contains(t, got.err, want)
		assert.NotContains(t, got.err, "hunter2")
	}

	assert.Contains(t, s.run("deployment update site --var-file -").err, "Warning: - sets no variable.")
	write(t, s.home, "more.json", `{"size": 2, "token": "hunter2-file"}`)
	d := definition("deployment update site --var-file more.json --unset password --variable-set c,a")
	assert.Equal(t, object{"name": "x", "size": json.Number("2")}, d["variables"])
	assert.Equal(t, object{"token": nil}, d["secret_variables"])
	assert.Equal(t, []any{"a", "b", "c"}, d["variable_sets"])
	assert.Subset(t, d["source"], object{"workspace": "blue"})
	assert.Equal(t, []any{"b", "c"}, definition("deployment update site --remove-variable-set a")["variable_sets"])
	s.exits(1, "variable-set delete b")
	s.run("variable-set delete a")
	assert.Regexp(t, `(?s)secret_variables.token +\(secret\)\n.*  - password: string \(required, secret\)\n`,
		s.run("deployment show site").out)

	write(t, s.home, "site.json", s.run("deployment export site").out)
	for _, copying := range []string{"deployment clone site copy", "deployment import --file site.json --name twin"} {
		d := definition(copying + " --workspace green --var name=y --secret token --variable-set c")
		assert.Equal(t, object{"name": "y", "size": json.Number("2")}, d["variables"])
		assert.Equal(t, object{"token": nil}, d["secret_variables"])
		assert.Equal(t, []any{"c"}, d["variable_sets"])
		assert.Subset(t, d["source"], object{"workspace": "green"})
	}
}
