package screen

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
)

const ownServer = "https://own.octopus.app"

func check(source string) (Config, error) {
	return Check(source, profile.Octopus(), func(value string) bool { return value == ownServer })
}

func output(expression string) string { return "output \"a\" {\n  value = " + expression + "\n}\n" }

func inResource(body string) string {
	return "resource \"octopusdeploy_project\" \"a\" {\n" + body + "\n}\n"
}

func inProvider(body string) string { return "provider \"octopusdeploy\" {\n" + body + "\n}\n" }

func inTerraform(body string) string { return "terraform {\n" + body + "\n}\n" }

// refusals maps each configuration to the start of its expected error.
var refusals = map[string]string{
	output(`file("/a")`):                             "line 2: The function file reads",
	output(`core::file("/a")`):                       "line 2: The function core::file reads",
	output(`(core :: filebase64 /* */ ("/a"))`):      "line 2: The function core::filebase64 reads",
	output("(file\n(\"/a\"))"):                       "line 2: The function file reads",
	output(`try(upper("${fileexists("/a")}"), "")`):  "line 2: The function fileexists reads",
	output(`{ (filemd5("/a")) = 1 }`):                "line 2: The function filemd5 reads",
	output(`{ "${filesha1("/a")}" = 1 }`):            "line 2: The function filesha1 reads",
	output(`[for f in [1] : f if fileset("/", "")]`): "line 2: The function fileset reads",
	output(`{ for f in [1] : file(f) => f }`):        "line 2: The function file reads",
	output(`local.a[*].b[file("/a")]`):               "line 2: The function file reads",
	output(`"%{ if file("/a") == "" }x%{ endif }"`):  "line 2: The function file reads",
	output("<<E\n${templatefile(\"/a\", {})}\nE"):    "line 3: The function templatefile reads",
	output(`templatestring(local.a, {})`):            "line 2: The function templatestring runs text",
	output(`pathexpand("~")`):                        "line 2: The function pathexpand looks",
	output(`provider::terraform::encode_expr(1)`):    "line 2: The function provider::terraform::encode_expr runs",
	output(`readsomething("/a")`):                    "line 2: The function readsomething is not one",
	inResource(`lifecycle {
		precondition { condition = file("/a") }
	}`): "line 3: The function file reads",

	`module "a" { source = "./a" }`:                    "line 1: A module block",
	inResource(`provisioner "local-exec" {}`):          "line 2: A provisioner",
	inResource(`connection {}`):                        "line 2: A provisioner",
	inResource(`dynamic "provisioner" {}`):             "line 2: A provisioner",
	"removed {\nprovisioner \"local-exec\" {}\n}":      "line 2: A provisioner",
	inTerraform(`encryption {}`):                       "line 2: State encryption",
	inTerraform(`state_store "a" {}`):                  `line 2: A "state_store" block`,
	inTerraform(`experiments = [a]`):                   `line 2: The setting "experiments"`,
	inTerraform(`required_providers { shell = "1" }`):  `line 2: The provider "shell"`,
	`action "octopusdeploy_a" "a" {}`:                  `line 1: A "action" block`,
	`octopus_server = "https://other.invalid"`:         `line 1: The argument "octopus_server"`,
	`provider "external" {}`:                           `line 1: The provider "external"`,
	`resource "terraform_data" "a" {}`:                 `line 1: The type "terraform_data"`,
	`resource "octopusdeployx_a" "a" {}`:               `line 1: The type "octopusdeployx_a"`,
	`data terraform_remote_state a {}`:                 `line 1: The type "terraform_remote_state"`,
	`ephemeral "random_password" "a" {}`:               `line 1: The type "random_password"`,
	"check \"a\" {\ndata \"http\" \"a\" {}\n}":         `line 2: The type "http"`,
	"import {\nto = terraform_data.a[var.b]\n}":        `line 2: The type "terraform_data"`,
	inResource(`provider = terraform`):                 `line 2: The provider "terraform"`,
	inResource(`provider = "aws.b"`):                   `line 2: The provider "aws"`,
	inProvider(`address = "https://other.invalid"`):    "line 2: The provider's address",
	inProvider(`address = "${var.octopus_server}.io"`): "line 2: The provider's address",
	inProvider(`address = var.octopus_space_id`):       "line 2: The provider's address",
	inProvider(`address = true ? "a" : ""`):            "line 2: The provider's address",
	inProvider(`api_key = "API-SOMEONEELSE"`):          "line 2: The provider's api_key",
	inProvider(`_ { address = "a" }`):                  `line 2: A "_" block`,

	inProvider(`address = var.a`) + `variable "a" { default = "https://other.invalid" }`: "line 2: The provider's address",
	inProvider(`address = local.a`) + `locals { a = local.a }`:                           "line 2: The provider's address",
}

func TestWhatRunsCodeOrReachesElsewhereIsRefusedWithLineAndReason(t *testing.T) {
	for source, fault := range refusals {
		_, err := check(source)
		assert.Equal(t, "configuration_refused", problem.Code(err), source)
		assert.ErrorContains(t, err, "\n"+fault, source)
	}
}

func project(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../testdata/project.tf")
	require.NoError(t, err)
	return string(text)
}

var ordinary = []string{
	output(`"file(\"/a\") and $${file(\"/a\")}" # file("/a")`),
	output(`{ file = local.file, module = var.provisioner }`),
	output(`core::upper(jsonencode([for file in ["a"] : file]))`),
	`variable "a" { type = map(object({ a = optional(list(string)), b = set(tuple([any])) })) }`,
	inResource("provider = octopusdeploy.b[each.key]\nstep {\nmodule {}\nconnection {}\n}"),
	inProvider("alias = \"b\"\nspace_id = lower(\"Spaces-1\")"),
	"import {\nto = octopusdeploy_project.a[0]\nid = \"Projects-1\"\n}\nmoved {}",
	"check \"a\" {\ndata \"octopusdeploy_feeds\" \"a\" {}\nassert {}\n}",
	output("<<E\n" + strings.Repeat("${var.a[0] - 1}\n", 5000) + "E"),
	strings.Repeat(output("[-1]"), 5000),
}

func TestOrdinaryConfigurationsReachTheEngineUnchanged(t *testing.T) {
	for _, source := range ordinary {
		config, err := check(source)
		assert.NoError(t, err)
		assert.Equal(t, source, string(config.Text))
	}
}

func TestTheEngineNeverSeesWhatTheServiceDecides(t *testing.T) {
	for _, source := range []string{
		project(t),
		inProvider("address = \"\"\napi_key = null\naccess_token = (var.octopus_apikey)\nversion = \"0.43.0\""),
		inProvider("address = <<E\n" + ownServer + "\nE"),
		inProvider(`address = var.a`) + `variable "a" { description = "x" }` + "\n" + `variable "a" { default = "" }`,
		inTerraform(`cloud { token = "elsewhere" }`),
	} {
		config, err := check(source)
		require.NoError(t, err, source)
		assert.NotRegexp(t, `address|api_key|access_token|version = "0.43.0"\n|backend|elsewhere`, string(config.Text))
		assert.Equal(t, strings.Count(source, "\n"), bytes.Count(config.Text, []byte("\n")))
		_, err = check(string(config.Text))
		assert.NoError(t, err)
	}
}

func TestEveryFaultIsListedInOrderUpToALimit(t *testing.T) {
	_, err := check(output(`file("/a")`) + strings.Repeat("module \"a\" {}\n", 30))
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, 22)
	assert.Contains(t, lines[1], "line 2: ")
	assert.Contains(t, lines[2], "line 4: ")
	assert.Equal(t, "There are 11 more.", lines[21])
}

func TestASyntaxErrorGivesItsLineButNotTheText(t *testing.T) {
	_, err := check("\ufeff\r\n" + inResource(`password = "hunter2" extra`))
	assert.Equal(t, "invalid_configuration", problem.Code(err))
	assert.ErrorContains(t, err, "line 3: Missing newline after argument")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestWhatWouldExhaustTheParserIsRefusedFirst(t *testing.T) {
	for _, link := range []string{"(", "[", "{a=", `"${`, "!", "-", "1+", "a?b:", "a[*].", "a.*.", "f(", "a[a]."} {
		_, err := check(output(strings.Repeat(link, 2*maxDepth)))
		assert.ErrorContains(t, err, "line 2: This expression is nested or chained", link)
	}
	for _, source := range []string{
		output(`"` + strings.Repeat("%{if a}%{for k, v in a}", maxDepth)),
		output(strings.Repeat("(]", 2*maxDepth)),
	} {
		_, err := check(source)
		assert.ErrorContains(t, err, "line 2: This expression is nested or chained")
	}
	_, err := check(output("<<E\n" + strings.Repeat("$a\n", 25_000) + "E"))
	assert.ErrorContains(t, err, "The strings up to here have too many lines")
	_, err = check(output(strings.Repeat("1", maxDigits+1)))
	assert.ErrorContains(t, err, "line 2: This number has more than 1000 digits")
}

// Only the meter runs, because parsing these scripts takes seconds.
func TestAFewLargeScriptsAreWithinTheLimits(t *testing.T) {
	script := output("<<E\n" + strings.Repeat("    $result = Invoke-Api -Url $baseUrl -Key $apiKey\n", 1700) + "E")
	tokens, diagnostics := hclsyntax.LexConfig([]byte(script), "", hcl.InitialPos)
	require.Empty(t, diagnostics)
	m := meter{open: []bracket{{closer: neverCloses}}}
	exceeds := func(token hclsyntax.Token) bool { return m.add(token) != "" }
	assert.False(t, slices.ContainsFunc(slices.Repeat(tokens, 5), exceeds))
}

func TestLikelySecretsAreFoundWithoutAPlan(t *testing.T) {
	config, err := check(inResource("name = \"web\"\nauth { client_secret = \"${\"one\"}\" }") + `
		variable "a" {
		  sensitive = true
		  default   = { a = ["two"] }
		}
		variable "b" {
		  sensitive = false
		  default   = "plain"
		}
		variable "db_password" { default = "three" }
		variable "c" { default = "four" }
		locals {
		  encoded = "${var.c}${local.encoded}"
		  token   = var.b == "only chooses" ? base64decode(local.encoded) : var.db_password
		  login   = { user = "plain", password = trimspace("five") }
		}`)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"one", "two", "three", "four", "five"}, config.Secrets)
}

func TestTextIsTracedToTheAttributesThatItCanReach(t *testing.T) {
	config, err := check(`
		variable "a" { default = "from a variable" }
		locals {
		  a    = "${var.a}!"
		  loop = local.loop
		}` + "\n" + inResource(`
		for_each = toset(["from each"])
		chosen   = length(data.a.b) != 0 && var.a == "x" ? [for v in data.a.b : v.id if v.name == "y"]["z"] : a.b[0].id
		joined   = join("-", [local.a, a.b.id, local.loop])
		many     = concat(["1", "2", "3", "4", "5", "6"])
		objects  = [{ name = "n", "key" = each.key }]
		dynamic "step" {
		  for_each = ["from a block"]
		  iterator = it
		  content { key = it.value }
		}`))
	require.NoError(t, err)
	found := map[string][]string{}
	for _, literals := range config.Literals["octopusdeploy_project.a"] {
		found[strings.Join(literals.Path, ".")] = literals.Texts
	}
	assert.Equal(t, map[string][]string{
		"for_each":     {"from each"},
		"joined":       {"-", "from a variable", "!"},
		"many":         {"1", "2", "3", "4", otherText},
		"objects.name": {"n"},
		"objects.key":  {"from each"},
		"step.key":     {"from a block"},
	}, found)
}

// FuzzCheck inspects the tokens of each accepted configuration. That method is independent of the screen's walk of the
// syntax tree.
func FuzzCheck(f *testing.F) {
	f.Add(project(f))
	for source := range refusals {
		f.Add(source)
	}
	for _, source := range ordinary[:8] {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		config, err := check(source)
		if err != nil {
			_, explained := problem.As(err)
			require.True(t, explained, err)
			return
		}
		file, diagnostics := hclsyntax.ParseConfig(config.Text, "", hcl.InitialPos)
		require.False(t, diagnostics.HasErrors(), diagnostics.Error())
		assert.NotRegexp(t, ` (file\w*|templatefile|templatestring) \(`, code(config.Text))
		body, _ := file.Body.(*hclsyntax.Body)
		for _, block := range body.Blocks {
			assert.NotEqual(t, "module", block.Type)
			if block.Type == "provider" {
				assert.NotContains(t, block.Body.Attributes, "address")
			}
		}
	})
}

// code returns the tokens that are neither text nor comments, a space before each.
func code(text []byte) string {
	var joined strings.Builder
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit, hclsyntax.TokenComment:
		default:
			fmt.Fprintf(&joined, " %s", token.Bytes)
		}
	}
	return joined.String()
}
