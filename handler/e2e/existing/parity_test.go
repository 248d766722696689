package existing

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// style is one way of writing a root module. It commits such a module to the scene's repository.
type style func(t *testing.T, s *scene) layout

// layout says how a root module is run, by Plangate and by hand.
type layout struct {
	source, definition object
	dir                string
	planArguments      []string
	env                []string
	// changes is the number of changes that the plan must have, so that two empty plans do not pass as equal.
	changes int
}

const whereAmI = `resource "terraform_data" "place" { input = path.module }` + "\n"

var styles = map[string]style{
	"ranges at any depth and no lock": func(_ *testing.T, s *scene) layout {
		for _, number := range []string{"1.0.0", "1.4.0", "2.0.0"} {
			s.registry.Publish("acme/word/any", number, moduleWithWord(number))
		}
		s.registry.Publish("acme/outer/any", "3.1.0", files{
			"main.tf":       whereAmI + call("inner", "./inner", ""),
			"inner/main.tf": whereAmI + call("word", "acme/word/any", "~> 1.0"),
			"extra/main.tf": whereAmI + `resource "random_id" "this" { byte_length = 4 }`,
		})
		s.repo.Commit(files{
			"main.tf": call("exact", "acme/word/any", "1.0.0") + call("latest", "acme/word/any", "") +
				call("outer", "acme/outer/any", ">= 3") + call("part", "acme/outer/any//extra", ">= 3"),
			"tests/a.tftest.hcl":  "run \"a\" {\n  module {\n    source = \"./tests/setup\"\n  }\n}\n",
			"tests/setup/main.tf": "# Nothing.\n",
		})
		return layout{changes: 7}
	},
	"git tags and branches": func(t *testing.T, s *scene) layout {
		upstream := s.repository(files{
			"sub/main.tf": whereAmI + call("up", "../", ""), "main.tf": moduleWithWord("tag")["main.tf"],
		})
		upstream.Git("tag", "v1")
		upstream.Commit(moduleWithWord("branch"))
		nearby, afar := "git::file://"+upstream.Dir, serveGit(t, upstream)
		s.repo.Commit(files{"main.tf": call("tag", nearby+"?ref=v1", "") + call("head", nearby, "") +
			call("sub", nearby+"//sub?ref=main", "") + call("far", afar+"//sub?ref=v1", "") + call("far2", afar+"?ref=v1", "")})
		return layout{changes: 7}
	},
	"a submodule": func(t *testing.T, s *scene) layout {
		shared := s.repository(moduleWithWord("pinned"))
		hostapitest.AddSubmodule(t, s.repo, "vendor/shared", shared.Dir, shared.Git("rev-parse", "HEAD"))
		shared.Commit(moduleWithWord("later"))
		s.repo.Commit(files{"infra/main.tf": call("shared", "../vendor/shared", "")})
		return layout{source: object{"path": "infra"}, dir: "infra", changes: 1}
	},
	"files outside the root": func(t *testing.T, s *scene) layout {
		s.repo.Commit(files{
			"conf/web.yaml": "size: 1\n", "conf/db.yaml": "size: 2\n", "docs/README.md": "Read me.\n",
			"common/place/main.tf": whereAmI + `resource "terraform_data" "beside" { input = file("${path.module}/../a.txt") }`,
			"common/a.txt":         "beside the real directory",
			"envs/prod/main.tf": call("linked", "./linked", "") + `
variable "up" { default = "../.." }
resource "terraform_data" "conf" {
  for_each = fileset(path.module, "../../conf/*.yaml")
  input    = yamldecode(file(each.key))
}
resource "terraform_data" "docs" { input = [for f in fileset(join("/", [path.root, var.up, "docs"]), "**") : f] }
`})
		require.NoError(t, os.Symlink("../../common/place", filepath.Join(s.repo.Dir, "envs/prod/linked")))
		require.NoError(t, os.Symlink("/nowhere", filepath.Join(s.repo.Dir, "dangling")))
		s.repo.Commit(nil)
		return layout{source: object{"path": "envs/prod"}, dir: "envs/prod", changes: 5}
	},
	"variables from everywhere": func(_ *testing.T, s *scene) layout {
		var code string
		for _, name := range strings.Split("a b c d e f", " ") {
			code += fmt.Sprintf("variable %q { default = \"default\" }\n", name)
		}
		s.repo.Commit(files{
			"main.tf": code + `variable "zones" { type = list(number) }
resource "terraform_data" "this" { input = [var.a, var.b, var.c, var.d, var.e, var.f, var.zones] }`,
			"x.auto.tfvars": "b = \"auto\"\nc = \"auto\"\n", "prod.tfvars": "c = \"file\"\nd = \"file\"\n",
		})
		for name, variables := range map[string]object{
			"first": {"d": "first", "e": "first", "unused": 1}, "second": {"e": "second", "f": "second"},
		} {
			s.admin.Must("POST /variable-sets", object{"name": name, "variables": variables})
		}
		return layout{
			source: object{"variable_files": []string{"prod.tfvars"}},
			definition: object{
				"variable_sets": []string{"first", "second"}, "variables": object{"f": "own", "zones": "[1, 2]"},
			},
			planArguments: strings.Fields("-var-file=prod.tfvars -var=d=first -var=e=second -var=f=own -var=zones=[1,2]"),
			changes:       1,
		}
	},
	"a workspace": func(_ *testing.T, s *scene) layout {
		s.repo.Commit(files{"main.tf": `resource "terraform_data" "this" { input = terraform.workspace }`})
		return layout{source: object{"workspace": "blue"}, env: []string{"TF_WORKSPACE=blue"}, changes: 1}
	},
}

func TestThePlanEqualsTheBareEngines(t *testing.T) {
	t.Parallel()
	for name, write := range styles {
		t.Run(name, func(t *testing.T) {
			onEachEngine(t, func(t *testing.T, s *scene) { s.requireEqualPlans(write(t, s)) })
		})
	}
}

func (s *scene) requireEqualPlans(l layout) operation.Detail {
	s.T.Helper()
	s.admin.Deploy("app", s.definition(l.source, l.definition))
	planned := s.admin.Plan("app")

	dir := filepath.Join(s.clone(), l.dir)
	s.runEngine(dir, l.env, "init")
	s.runEngine(dir, l.env, append([]string{"plan", "-out=saved"}, l.planArguments...)...)
	bare, err := plan.Read(bytes.NewReader(s.runEngine(dir, l.env, "show", "-json", "saved")))
	require.NoError(s.T, err)
	require.Len(s.T, bare.Changes(), l.changes)
	require.JSONEq(s.T, marshal(s.T, bare.Changes()), marshal(s.T, s.admin.Read(planned).Changes))
	return planned
}

func TestAnSSHSourceOnAConnectedHostNeedsNoKeyOnTheRunner(t *testing.T) {
	t.Parallel()
	for _, engine := range testenv.Engines(t) {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			host := githubtest.New(t, githubtest.Options{})
			noSSH := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(noSSH, "ssh"), []byte("#!/bin/sh\nexit 255\n"), 0o700))
			s := newScene(t, engine, func(o *devtest.Options) {
				o.Transport = host.Transport()
				o.RunnerEnv = append(o.RunnerEnv, "PATH="+noSSH+string(os.PathListSeparator)+os.Getenv("PATH"))
			})
			private := s.repository(moduleWithWord("private"))
			private.Git("tag", "v1")
			address, err := url.Parse(host.AddRepository("acme/private", private).CloneURL)
			require.NoError(t, err)
			ssh := "git@" + address.Host + ":acme/private.git"
			// A package that the engine downloads calls it too, so the engine tries ssh before the service is asked.
			s.registry.Publish("acme/outer/any", "1.0.0", files{"main.tf": call("private", ssh+"?ref=v1", "")})
			s.repo.Commit(files{"main.tf": call("private", ssh+"?ref=v1", "") + call("outer", "acme/outer/any", "")})
			material := host.TokenMaterial()
			s.admin.Must("POST /connections", object{
				"name": "host", "kind": "github", "settings": material.Settings,
				"secrets": object{"token": material.Secrets["token"].Reveal()},
			})

			s.requireEqualPlans(layout{
				source: object{
					"repository": object{"url": host.AddRepository("acme/infra", s.repo).CloneURL, "connection": "host"},
				},
				env: []string{
					"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + private.Dir + ".insteadOf",
					"GIT_CONFIG_VALUE_0=ssh://git@" + address.Host + "/acme/private.git",
				},
				changes: 2,
			})
		})
	}
}

func TestNeitherAReleaseNorAMovedTagChangesAnythingUntilAnUpgradeIsApplied(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("first"))
		upstream := s.repository(moduleWithWord("first"))
		upstream.Git("tag", "v1")
		code := call("ranged", "acme/word/any", "~> 1.0") + call("near", "git::file://"+upstream.Dir+"?ref=v1", "") +
			call("far", serveGit(t, upstream)+"?ref=v1", "") + `resource "random_id" "this" { byte_length = 4 }` + "\n" +
			output("words", "[module.ranged.word, module.near.word, module.far.word]")
		s.repo.Commit(files{"main.tf": code})
		planned := s.requireEqualPlans(layout{changes: 4})
		s.approver.Approve(planned)

		s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("replaced"))
		s.registry.Publish("acme/word/any", "1.1.0", moduleWithWord("second"))
		s.registry.CopyProvider("random", "3.99.0")
		upstream.Commit(moduleWithWord("second"))
		upstream.Git("tag", "--force", "v1")
		asked := s.registry.Requests()
		assert.Equal(t, planned.Plan.Fingerprint, s.run(aPlan, operation.Planned).Plan.Fingerprint)
		s.deployer.Apply(planned, operation.Applied)
		assert.Equal(t, []any{"first", "first", "first"}, s.outputs("")["words"])
		assert.Equal(t, asked, s.registry.Requests(), "the registry is asked nothing")

		upgrade := s.run(anUpgrade, operation.Planned)
		assert.Equal(t, 3, upgrade.Plan.Summary.Update)
		assert.Equal(t, []string{"deployer"}, authorsOf(upgrade))
		require.Len(t, upgrade.Resolution.Changes, 4)
		assert.Subset(t, upgrade.Resolution.Changes,
			[]string{"random " + testenv.Version(t, "random") + " → 3.99.0", "module ranged: 1.0.0 → 1.1.0"})

		// Renaming a module call does not upgrade the module either.
		s.repo.Commit(files{"main.tf": strings.NewReplacer(`"far"`, `"away"`, "module.far", "module.away").Replace(code) +
			"moved {\n  from = module.far\n  to   = module.away\n}\n"})
		assert.Zero(t, s.run(aPlan, operation.Planned).Plan.Summary.Update, "an upgrade that was only planned is forgotten")

		s.approveAndApply(s.run(anUpgrade, operation.Planned))
		assert.Equal(t, []any{"second", "second", "second"}, s.outputs("")["words"])
		assert.Equal(t, "3.99.0", s.app().Resolution.Providers[0].Version)
	})
}

func TestAPackageThatIsNotWhatWasResolvedFailsClosed(t *testing.T) {
	s := onTofu(t)
	s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("first"))

	s.repo.Commit(files{"main.tf": call("word", "acme/word/any", "")})
	s.admin.Deploy("app", s.definition(nil, nil))
	planned := s.run(aPlan, operation.Planned)
	s.approver.Approve(planned)

	other, err := archive.Snapshot(archive.Files{"main.tf": {Data: []byte(moduleWithWord("other")["main.tf"])}})
	require.NoError(t, err)
	name := store.BlobName(devauth.Tenant, "packages", s.app().Resolution.Modules[0].Digest)
	require.NoError(t, s.Store.Blobs.Put(t.Context(), name, other))

	assert.Contains(t, s.deployer.Apply(planned, operation.Failed).Message, "has been altered")
	assert.Nil(t, s.app().LastApply)
}

func TestALockForTheOtherEngineKeepsItsVersions(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		engines := testenv.Engines(t)
		other := engines[1-slices.Index(engines, s.engine)]
		s.registry.CopyProvider("random", "3.99.0")
		code := files{
			"main.tf": `resource "random_id" "this" { byte_length = 4 }`, tfconfig.LockFile: other.LockFile(t, "random"),
		}
		s.repo.Commit(code)
		s.admin.Deploy("app", s.definition(nil, nil))
		s.admin.Publish("id", code)
		s.admin.Deploy("of-resources", devtest.Definition("test"), devtest.Resource("id", "id", nil))

		for _, name := range []string{"app", "of-resources"} {
			providers := s.admin.Read(s.admin.Plan(name)).Resolution.Providers
			require.Len(t, providers, 1)
			assert.Equal(t, s.engine.Registry+"/hashicorp/random", providers[0].Source)
			assert.Equal(t, testenv.Version(t, "random"), providers[0].Version)
			assert.NotEmpty(t, providers[0].Hashes)
		}
	})
}

func TestOpenTofuComputesASourceFromVariablesAndThatIsPinnedToo(t *testing.T) {
	s := onTofu(t)
	s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("first"))
	s.repo.Commit(files{"main.tf": `
variable "name" {}
variable "range" { default = "~> 1.0" }
module "word" {
  source  = "acme/${var.name}/any"
  version = var.range
}
` + output("word", "module.word.word")})
	s.admin.Deploy("app", s.definition(nil, object{"variables": object{"name": "word"}}))
	planned := s.run(aPlan, operation.Planned)
	s.registry.Publish("acme/word/any", "1.1.0", moduleWithWord("second"))
	s.approveAndApply(planned)
	assert.Equal(t, "first", s.outputs("")["word"])

	s.admin.Must("PUT /deployments/app", s.definition(nil, object{"variables": object{"name": "word", "range": ">= 1.1"}}))
	assert.Equal(t, []string{"module word: 1.0.0 → 1.1.0"}, s.run(aPlan, operation.Planned).Resolution.Changes)
}
