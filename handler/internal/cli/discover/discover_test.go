package discover

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type files = map[string]string

const (
	thing   = "resource \"terraform_data\" \"this\" {}\n"
	partial = "terraform {\n  backend \"azurerm\" {}\n}\n" + thing
	// known gives everything that a clone cannot say.
	known = "--environment dev --runner ci --owner o --project p --cloud-connection azure --engine terraform=1.15.5 " +
		"--state-container acme/tfstate=main --repository https://example.com/infra --branch main "
)

func settings(key string) string {
	return fmt.Sprintf("storage_account_name = \"acme\"\ncontainer_name = \"tfstate\"\nkey = %q\n", key)
}

func rootWith(key string) string {
	return "terraform {\n  backend \"azurerm\" {\n" + settings(key) + "}\n}\n" + thing
}

// write makes a clone of files. Content that starts with "-> " makes a link.
func write(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o750))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
	return dir
}

type answer struct {
	file, report string
	deployments  map[string]deployment.Definition
}

func try(dir, flags string) (answer, error) {
	var out, report strings.Builder
	cmd := Command()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&report)
	cmd.SetArgs(append(strings.Fields(flags), dir))
	err := cmd.Execute()
	return answer{file: out.String(), report: report.String()}, err
}

// run also checks that the file has only the API's fields.
func run(t *testing.T, dir, flags string) answer {
	t.Helper()
	a, err := try(dir, flags)
	require.NoError(t, err)
	var file struct{ Deployments map[string]any }
	require.NoError(t, yaml.Unmarshal([]byte(a.file), &file))
	data, err := json.Marshal(file.Deployments)
	require.NoError(t, err)
	require.NoError(t, textfile.UnmarshalStrict(data, &a.deployments))
	return a
}

// summary gives each deployment's path, state key, workspace and variable files.
func (a answer) summary() map[string]string {
	lines := map[string]string{}
	for name, d := range a.deployments {
		facts := append([]string{d.Source.Path, d.State.Key, d.Source.Workspace}, d.Source.VariableFiles...)
		lines[name] = strings.Join(strings.Fields(strings.Join(facts, " ")), " ")
	}
	return lines
}

func TestEachLayoutGivesItsDeploymentsWithTheirStates(t *testing.T) {
	const sized = "variable \"size\" {}\n"
	for name, test := range map[string]struct {
		files files
		flags string
		want  map[string]string
	}{
		"a directory for each environment": {
			files: files{"envs/prod/main.tf": rootWith("p"), "envs/test/main.tf": rootWith("t")},
			want:  map[string]string{"prod": "envs/prod p", "test": "envs/test t"},
		},
		"a folder of files for each environment": {
			files: files{
				"src/net/main.tf": partial + sized, "src/net/env/dev/backend.ini": "subscription=DEV\n",
				"src/net/env/dev/backend.tfvars": settings("d"), "src/net/env/dev/terraform.tfvars": "size = 1",
				"src/net/env/prod/backend.tfvars": settings("p"), "src/net/env/prod/terraform.tfvars": "size = 2",
			},
			want: map[string]string{
				"net-dev": "src/net d env/dev/terraform.tfvars", "net-prod": "src/net p env/prod/terraform.tfvars",
			},
		},
		"files that are paired by name, and shared ones": {
			files: files{
				"main.tf": partial + sized, "backend.hcl": settings("overridden"), "vars/common.tfvars": "size = 1",
				"dev.azurerm.tfbackend": `key = "d"`, "vars/dev.tfvars.json": "{}", "vars/example.tfvars": "",
				"config/backend-prod.conf": `key = "p"`, "vars/prod.tfvars": "", "nginx.conf": "server {",
			},
			want: map[string]string{
				"dev": "d vars/common.tfvars vars/dev.tfvars.json", "prod": "p vars/common.tfvars vars/prod.tfvars",
			},
		},
		"files beside the only root module": {
			files: files{
				"net/code/main.tf": partial + sized, "net/environments/dev.tfvars": "size = 1",
				"net/environments/dev_backend.tfvars": settings("d"), "other/main.tf": rootWith("o"),
			},
			want: map[string]string{"net-code-dev": "net/code d ../environments/dev.tfvars", "other": "other o"},
		},
		"workspaces": {
			files: files{
				"a/main.tf": rootWith("a"), "a/Blue.tfvars": "", "a/default.tfvars": "",
				"b/main.tf": rootWith("b"), "b/prod.tfvars": "",
			},
			flags: "--workspaces",
			want: map[string]string{
				"a-blue": "a a Blue Blue.tfvars", "a-default": "a a default.tfvars", "b-prod": "b b prod.tfvars",
			},
		},
		"another program's settings": {
			files: files{"main.tf": rootWith("k"), "vault/read.hcl": `path = "secret/x"`},
			want:  map[string]string{"root": "k"},
		},
		"a backend file with only a key": {
			files: files{"main.tf": rootWith("k"), "dev.hcl": `key = "d.tfstate"`, "backends/prod.hcl": `key = "p"`},
			want:  map[string]string{"dev": "d.tfstate", "prod": "p"},
		},
		"patterns in atlantis.yaml": {
			files: files{
				"e1/a/main.tf": rootWith("1"), "e2/b/main.tf": rootWith("2"), "e3/a/main.tf": rootWith("3"),
				"atlantis.yaml": `projects: [{dir: "e[!3-9]/{a,b}", workspace: w}]`,
			},
			want: map[string]string{"e1-a-w": "e1/a 1 w", "e2-b-w": "e2/b 2 w", "e3-a": "e3/a 3"},
		},
		"files that Windows saved": {
			files: files{
				"main.tf": "\ufeff" + partial, "dev.tfbackend": "\ufeff" + strings.ReplaceAll(settings("d"), "\n", "\r\n"),
			},
			want: map[string]string{"dev": "d"},
		},
		"text that YAML would take for something else": {
			files: files{"007/main.tf": rootWith("1.10"), "null/main.tf": rootWith("true")},
			want:  map[string]string{"007": "007 1.10", "null": "null true"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := run(t, write(t, test.files), known+test.flags)
			assert.Equal(t, test.want, a.summary())
			assert.Contains(t, a.report, fmt.Sprintf("%d ready, 0 with needs, 0 left out", len(test.want)))
		})
	}
}

func TestOnlyRootModulesBecomeDeploymentsAndTheRestIsNamed(t *testing.T) {
	a := run(t, write(t, files{
		"app/main.tf":                         rootWith("app") + "module \"m\" { source = \"../lib\" }\n",
		"app/provider.tf":                     "-> ../shared/provider.tf",
		"app/.terraform/modules/x/main.tf":    rootWith("cached"),
		"shared/provider.tf":                  "provider \"azurerm\" {}\n",
		"lib/main.tf":                         partial,
		"lib/examples/simple/main.tf":         rootWith("example"),
		"lib/test/main.tf":                    thing + "provider \"azurerm\" {}\n",
		"modules/old/main.tf":                 thing,
		"live/terragrunt.hcl":                 "",
		"loose/main.tf":                       thing,
		"somewhere/prod.tfvars":               "x = 1",
		"lib/examples/simple/fixtures.tfvars": "x = 1",
	}), known)
	assert.Equal(t, map[string]string{"app": "app app"}, a.summary())
	for _, part := range []string{
		"Examples and tests (2):\n  lib/examples/simple\n  lib/test\n", "nothing here calls (1):\n  modules/old\n",
		"link to (1):\n  shared\n", "Terragrunt, which is not supported (1):\n  live\n", "no caller (1):\n  loose\n",
		"no deployment uses (1):\n  somewhere/prod.tfvars\n", "Found 1 root module and 1 child module.",
	} {
		assert.Contains(t, a.report, part)
	}
}

func TestADeploymentIsLeftOutUnlessItsStateIsCertainAndItCanBePlanned(t *testing.T) {
	block := func(text string) files { return files{"main.tf": "terraform {\n" + text + "\n}\n" + thing} }
	for want, content := range map[string]files{
		"does not give the state's key":         {"main.tf": partial, "prod.tfvars": ""},
		"key as plain text (main.tf:2)":         block("backend \"azurerm\" { key = var.key }"),
		"what your pipeline passes":             {"main.tf": rootWith("__key__")},
		"does not give the state's account":     block("backend \"azurerm\" { key = \"k\" }"),
		"cannot adopt a state with the key":     {"main.tf": rootWith("a//b")},
		"is in HCP Terraform":                   block("cloud {}"),
		"Terraform Enterprise (main.tf:2)":      block("backend \"remote\" {}"),
		"backend of the type s3":                block("backend \"s3\" { key = \"k\" }"),
		"names no remote state":                 {"main.tf": thing + "provider \"azurerm\" {}"},
		"A local state is beside the code":      {"main.tf": rootWith("k"), "terraform.tfstate": "{}"},
		"2 deployments would share this state":  {"main.tf": rootWith("k"), "dev.tfvars": "", "prod.tfvars": ""},
		"uses terraform.workspace":              {"main.tf": rootWith("k") + "locals { w = terraform.workspace }"},
		"set key differently":                   {"main.tf": partial, "a.hcl": settings("1"), "a.conf": settings("2")},
		"dev.tfbackend:1":                       {"main.tf": rootWith("k"), "dev.tfbackend": "key = "},
		"main.tf:1":                             {"main.tf": "resource {"},
		"a directory without configuration":     {"main.tf": rootWith("k") + "module \"m\" { source = \"./gone\" }"},
		"no such version fits: .terraform-vers": {"main.tf": rootWith("k"), ".terraform-version": "0.14.0"},
		"which is not a version":                {"main.tf": rootWith("k"), ".terraform-version": "newest"},
		"by a path into .terraform": {
			"main.tf": rootWith("k") + `module "m" { source = "./.terraform/modules/x" }`,
		},
		"Set state.key to what":        {"main.tf": rootWith("#{key}#")},
		"leads outside the repository": {"main.tf": "-> ../../main.tf"},
	} {
		t.Run(want, func(t *testing.T) {
			a := run(t, write(t, content), known)
			assert.Empty(t, a.deployments)
			assert.Contains(t, a.report, want)
			assert.Contains(t, a.file, want)
			assert.Contains(t, a.file, "  #   runner: ci\n")
		})
	}
}

func TestAStateIsNotGuessedAndASecretIsNotTakenForOne(t *testing.T) {
	passing := func(argument string) files {
		return files{"main.tf": rootWith("k"), "atlantis.yaml": fmt.Sprintf("projects: [{dir: ., name: n, workflow: w}]\n"+
			"workflows: {w: {plan: {steps: [{init: {extra_args: [%q]}}, plan]}}}", argument)}
	}
	for name, test := range map[string]struct {
		files       files
		flags, want string
	}{
		"a child module uses the workspace": {want: "uses terraform.workspace", files: files{
			"main.tf": rootWith("k") + `module "a" { source = "./a" }`, "a/main.tf": `module "b" { source = "../b" }`,
			"b/main.tf": "locals { w = tofu.workspace }\nmodule \"a\" { source = \"../a\" }",
		}},
		"only OpenTofu reads the backend": {
			want:  "main.tofu:2, which terraform does not read",
			files: files{"main.tf": rootWith("1"), "main.tofu": rootWith("2")},
		},
		"a token in the key": {want: "key as plain text", files: files{"main.tf": rootWith("__env__.tfstate")}},
		"a word for a key":   {want: "key as plain text", files: files{"main.tf": rootWith("REPLACE_ME")}},
		"a workspace that no file is named after": {
			flags: "--workspaces", want: "which workspace eu.prod.tfvars is for",
			files: files{"main.tf": rootWith("k"), "eu.prod.tfvars": "", "env-dev.tfvars": ""},
		},
		"the default container is another one": {
			flags: "--state-container main", want: "main is acme/tfstate, and the code names another",
			files: files{"main.tf": partial, "backend.hcl": "key = \"k\"\ncontainer_name = \"other\""},
		},
		"another program's key": {
			want: "app.conf may be a backend file", files: files{"main.tf": rootWith("k"), "app.conf": `key = "hunter2"`},
		},
		"a variable that is called key": {want: "backend.tfvars may be a backend file", files: files{
			"main.tf": rootWith("k") + `variable "key" {}`, "backend.tfvars": `key = "hunter2"`,
		}},
		"Atlantis gives the engine no PROJECT_NAME": {
			want: "key as plain text", files: passing("-backend-config=key=$PROJECT_NAME"),
		},
		"a command in an argument": {want: "cannot be read with certainty", files: passing("-var=a=$(echo -hunter2)")},
		"a space in an argument":   {want: "cannot be read with certainty", files: passing("-var=a=my hunter2")},
	} {
		t.Run(name, func(t *testing.T) {
			a := run(t, write(t, test.files), known+test.flags)
			assert.Empty(t, a.deployments)
			assert.Contains(t, a.report, test.want)
			assert.NotContains(t, a.report+a.file, "hunter2")
		})
	}
}

func TestACallIntoTheEnginesCacheIsReportedWithItsReplacement(t *testing.T) {
	a := run(t, write(t, files{"main.tf": rootWith("k") + `variable "size" {}
module "all" { source = "git::https://me:hunter2@example.com/m.git?ref=v1" }
module "net" { source = "./.terraform/modules/all/net/" }`}), known)
	assert.Contains(t, a.report, `At main.tf:11, write source = "git::https://example.com/m.git//net?ref=v1".`)
	assert.Contains(t, a.report, "no value: size")
	assert.NotContains(t, a.report, "commit the files")
}

func TestAVariableFileWithoutABackendFileDoesNotFallBackOnTheBlocksKey(t *testing.T) {
	a := run(t, write(t, files{
		"main.tf": rootWith("k"), "prod.tfvars": "", "prod.tfbackend": `key = "p"`, "extra.tfvars": "",
	}), known)
	assert.Equal(t, map[string]string{"prod": "p prod.tfvars"}, a.summary())
	assert.Contains(t, a.report, "this one has none")
}

func TestWhatIsNeededIsSaidAndNoValueIsWritten(t *testing.T) {
	dir := write(t, files{
		".terraform-version": "1.9.8\n", "terraform.tfvars": `given = "hunter2"`,
		"backend.tfvars": settings("k") + `access_key = "hunter2"`,
		"main.tf": partial + `
variable "given" {}
variable "optional" { default = 1 }
variable "plangate_tags" {}
variable "size" {}
variable "password" { sensitive = true }`,
	})
	a := run(t, dir, "")
	assert.Equal(t, `needs     root (., terraform 1.9.8, acme/tfstate/k)
          - Register and protect the container acme/tfstate, and give --state-container acme/tfstate=NAME.
          - Have an admin list terraform 1.9.8, and give --engine terraform=1.9.8.
          - These variables have no value: size, password (secret).

Found 1 root module and 0 child modules. 1 deployment: 0 ready, 1 with needs, 0 left out as comments.
Every deployment also needs what the clone does not say: --environment, --runner, --owner, --project, `+
		"--cloud-connection, --repository, --branch.\n", a.report)
	assert.NotContains(t, a.file, "hunter2")
	assert.Equal(t, deployment.Stage("plan"), a.deployments["root"].Source.Pipeline)

	a = run(t, dir, known+"--engine terraform=1.9.8")
	assert.Equal(t, protocol.Engine{Name: "terraform", Version: "1.9.8"}, a.deployments["root"].Engine)
	assert.Equal(t, deployment.State{Container: "main", Key: "k"}, a.deployments["root"].State)
}

func TestAWordChoosesAFlagsValueAndAnAmbiguousOneChoosesNone(t *testing.T) {
	a := run(t, write(t, files{
		"prod/main.tf": rootWith("1"), "non-prod/main.tf": rootWith("2"), "products/main.tf": rootWith("3"),
		"prod/qa/main.tf": rootWith("4"), "qa/main.tf": partial, "qa/prod.tfbackend": `key = "5"`,
	}), known+"--environment prod=live --environment non-prod=test --environment qa=test --state-container prod=other")
	environments := map[string]string{}
	for name, d := range a.deployments {
		environments[name] = d.Environment + " " + d.State.Container
	}
	assert.Len(t, environments, 5)
	assert.ElementsMatch(t, []string{"live main", "test main", "dev main", " main", "live other"},
		slices.Collect(maps.Values(environments)))
	assert.Contains(t, a.report, "More than one --environment fits: live, test.")
}

func TestNamesAreValidAndDifferent(t *testing.T) {
	long := strings.Repeat("long/", 20)
	a := run(t, write(t, files{
		"a_b/main.tf": rootWith("1"), "a/b/main.tf": rootWith("2"), long + "main.tf": rootWith("3"),
		"сеть/main.tf": rootWith("4"), "odd\u2028\u202e/main.tf": partial,
	}), known)
	assert.Len(t, a.deployments, 4)
	for name := range a.deployments {
		assert.Regexp(t, `^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, name)
	}
	assert.NotContains(t, a.report, "\u202e")
}

func TestAtlantisProjectsGiveNamesWorkspacesEnginesAndFiles(t *testing.T) {
	a := run(t, write(t, files{
		"net/main.tf": rootWith("net"), "net/env/blue.tfvars": "", "net/unused.tfvars": "",
		"app/main.tf": partial + "variable \"token\" {}", "app/prod.hcl": settings("old"), "app/prod.tfvars": "",
		"teams/a/main.tf": rootWith("a"), "server/main.tf": rootWith("s"), "script/main.tf": rootWith("t"),
		"unlisted/main.tf": rootWith("u"), "release/main.tf": rootWith("r"),
		"atlantis.yaml": `
version: 3
projects:
- &net {dir: ./net/, workspace: blue, terraform_version: v1.9.8, branch: /main/}
- {<<: *net, workspace: default, terraform_distribution: opentofu, terraform_version: 1.11.5}
- {name: App/Prod, dir: app, workspace: prod, workflow: files, depends_on: [net]}
- {dir: "teams/*", workspace: x}
- {dir: server, workflow: elsewhere}
- {dir: script, workflow: script}
- {dir: release, branch: /^release/}
- {dir: gone}
workflows:
  files:
    plan:
      steps:
      - run: rm -rf .terraform # hunter2
      - init:
          extra_args: [-backend-config=prod.hcl, '-backend-config="key=app-${WORKSPACE}"', -upgrade]
      - plan:
          extra_args: [-var-file, $WORKSPACE.tfvars, "-var 'token=hunter2 x'", -target=a.b]
  script:
    plan:
      steps: [{env: {name: TF_CLI_ARGS_init, value: hunter2}}, init, plan]
`,
	}), known)
	assert.Equal(t, map[string]string{
		"net-blue": "net net blue env/blue.tfvars", "net": "net net", "app-prod": "app app-prod prod prod.tfvars",
		"teams-a-x": "teams/a a x", "unlisted": "unlisted u",
	}, a.summary())
	assert.Equal(t, protocol.Engine{Name: "terraform", Version: "1.9.8"}, a.deployments["net-blue"].Engine)
	assert.Equal(t, protocol.Engine{Name: "opentofu", Version: "1.11.5"}, a.deployments["net"].Engine)
	for _, part := range []string{
		`"elsewhere" is on the Atlantis server`, `"script" sets up the engine`, `"files" has custom steps`,
		"sets the variable token", "passes -target", "in an order", "only for the branches /^release/",
		"without configuration (1):\n  gone\n", "uses (1):\n  net/unused.tfvars\n",
	} {
		assert.Contains(t, a.report, part)
	}
	assert.NotContains(t, a.report+a.file, "hunter2")
}

func TestTheRepositoryAndTheBranchComeFromGitWithoutCredentials(t *testing.T) {
	repo := testenv.NewRepo(t)
	repo.Commit(files{"infra/main.tf": rootWith("k")})
	repo.Git("remote", "add", "origin", "placeholder")
	for remote, want := range map[string]string{
		"https://me:hunter2@git.example.com/a/b.git": "https://git.example.com/a/b.git",
		"git@github.com:acme/infra.git":              "https://github.com/acme/infra",
		"git@ssh.dev.azure.com:v3/acme/core/infra":   "https://dev.azure.com/acme/core/_git/infra",
		"ssh://git@git.example.com/a/b":              "",
	} {
		repo.Git("remote", "set-url", "origin", remote)
		source := run(t, repo.Dir, "").deployments["infra"].Source
		assert.Equal(t, []string{want, "main"}, []string{source.Repository.URL, source.Branch})
	}
	repo.Git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
	assert.Equal(t, "trunk", run(t, repo.Dir, "").deployments["infra"].Source.Branch)
	_, err := try(filepath.Join(repo.Dir, "infra"), "")
	assert.ErrorContains(t, err, "is inside a clone")
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	good := write(t, files{"main.tf": rootWith("k")})
	withAtlantis := func(text string) string { return write(t, files{"main.tf": thing, "atlantis.yaml": text}) }
	written := filepath.Join(t.TempDir(), "plangate.yaml")
	assert.Empty(t, run(t, good, "--file "+written).file)
	assert.FileExists(t, written)
	for want, call := range map[string][2]string{
		"is not a directory":               {filepath.Join(good, "main.tf"), ""},
		"has no Terraform":                 {t.TempDir(), ""},
		"exists. Remove it":                {good, "--file " + written},
		"Give validate, plan or apply":     {good, "--pipeline all"},
		"credentials belong":               {good, "--repository https://me:x@example.com/a"},
		"an exact version":                 {good, "--engine terraform"},
		`already have "a"`:                 {good, "--runner a --runner b"},
		"give VALUE or WORD=VALUE":         {good, "--runner prod="},
		"atlantis.yaml cannot be read: ya": {withAtlantis("projects: {"), ""},
		"project 1 needs a dir":            {withAtlantis("projects: [{dir: ..}]"), ""},
	} {
		_, err := try(call[0], call[1])
		assert.ErrorContains(t, err, want)
	}
}
