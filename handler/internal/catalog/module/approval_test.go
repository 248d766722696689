package module_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

const pet = `resource "random_pet" "a" {}`

func call(source, version string) string {
	if version != "" {
		version = fmt.Sprintf("version = %q", version)
	}
	return fmt.Sprintf("module \"m\" {\nsource = %q\n%s\n}\n", source, version)
}

func TestAVersionThatCannotBeApprovedSaysWhyAndHowToFixIt(t *testing.T) {
	const noRunner = "there is none to use"
	const backend = "terraform {\nbackend \"local\" {}\n}"
	f, locked := newFixture(t), lockedRandom("3.9.0")
	for i, c := range []struct {
		code, want string
		files      files
	}{
		{"lock_missing", noRunner, files{"main.tf": pet}},
		{"lock_missing", noRunner, files{"main.tf": call("./a", ""), "a/main.tf": pet}},
		{"lock_checksums", noRunner, files{"main.tf": pet, lockFile: lock(terraform, "random", "3.9.0", `"h1:a"`)}},
		{"lock_checksums", noRunner, files{"main.tf": pet, lockFile: lock(tofu, "random", "3.9.0", "")}},
		{"lock_constraint", "3.9.0, but the module needs ~> 2", files{
			"main.tf": requires("random", "~> 2"), lockFile: lock(tofu, "random", "3.9.0", `"h1:a"`),
		}},
		{"engine", "rules out opentofu 1.11.5", files{"main.tf": `terraform { required_version = "~> 1.5.0" }`}},
		{"root_block", `main.tf:2: the module sets the backend "local"`, files{"main.tf": backend}},
		{"root_block", "cloud block", files{"main.tf.json": `{"terraform": {"cloud": {}}}`}},
		{"root_block", "z_override.tf:2", files{"main.tf": "", "z_override.tf": backend}},
		{"root_block", "configuration_aliases", files{
			"main.tf": "", "main.tofu": `provider "random" {}`, lockFile: locked,
		}},
		{"root_block", "main.tf:1", files{"main.tf": `provider "random" {}`, "main.tofu": "", lockFile: locked}},
		{"root_block", "a/p.tofu.json:1", files{
			"main.tf": call("./a", ""), "a/main.tf": "", "a/p.tofu.json": `{"provider": {"random": {}}}`, lockFile: locked,
		}},
		{"module_source", "outside the repository", files{"main.tf": call("../a", "")}},
		{"module_source", "without configuration files", files{"main.tf": call("./A", ""), "a/main.tf": ""}},
		{"module_source", "leads back", files{"main.tf": call("./a", ""), "a/main.tf": call("../", "")}},
		{"module_source", "is computed", files{"main.tf": `module "m" { source = var.source }`}},
		{"module_source", "is computed", files{"main.tf.json": `{"module": {"m": {"source": "./${var.a}"}}}`}},
		{"module_source", noRunner, files{"main.tf": call("Azure/naming/azurerm", "~> 0.4.0")}},
		{"module_source", noRunner, files{"main.tf": call("git::https://example.test/r?ref=v1.0.0", "")}},
		{"module_source", noRunner, files{"main.tf": call("github.com/o/r/x", "1.0.0")}},
		{"module_source", noRunner, files{"main.tf": call("/srv/a", "")}},
		{"module_source", noRunner, files{"main.tf": call(address("other"), "~> 1.0")}},
		{"module_source", "which is not there", files{"main.tf": call(address("other"), "1.0.0")}},
		{"module_source", noRunner, files{
			"main.tf": call("./a", ""), "a/main.tf": "", "override.tf": call("https://example.test/a.zip", ""),
		}},
	} {
		name := fmt.Sprint("m", i)
		v := f.Add(name, "1.0.0", c.files)
		require.Len(t, v.Blockers, 1, c.files)
		assert.Equal(t, c.code, v.Blockers[0].Code, c.files)
		_, err := f.Approve(t.Context(), second, name, "1.0.0", module.Verdict{})
		assert.Equal(t, "version_blocked", problem.Code(err))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestModulesFromElsewhereAreShownAndBringTheirLockedProviders(t *testing.T) {
	commit := strings.Repeat("a", 40)
	f := newFixtureWithRunner(t)
	f.Add("net", "1.0.0", files{
		"main.tf":   call("Azure/naming/azurerm", "= 0.4.2") + `module "a" { source = "./a" }`,
		"a/main.tf": call("git::https://me:hunter2@example.test/r//sub?ref="+commit+"&sshkey=hunter2", ""),
		lockFile:    lock(tofu, "random", "3.9.0", `"h1:a"`) + lock(terraform, "random", "3.9.0", `"h1:b"`),
	})
	resolved := withNaming(random("3.9.0", "h1:a"))
	resolved.Modules[0].RunsCode = []resolution.Code{{Kind: "program", Name: "data.external.e", At: "main.tf:3"}}
	f.finish(1, resolved, "")
	v := f.approve(second)
	assert.Equal(t, []module.Code{
		{Kind: "remote_module", Name: "Azure/naming/azurerm = 0.4.2", At: "main.tf:1"},
		{Kind: "remote_module", Name: "git::https://example.test/r//sub?ref=" + commit, At: "a/main.tf:1"},
		{Kind: "program", Name: "data.external.e", At: "module m, main.tf:3"},
	}, v.Review.RunsCode)

	providers, err := module.SelectProviders(tofu, []module.Version{v})
	require.NoError(t, err)
	assert.Equal(t, []rootmodule.Provider{
		{Source: "registry.opentofu.org/hashicorp/random", Version: "3.9.0", Hashes: []string{"h1:a"}},
	}, providers)
	providers, err = module.SelectProviders(terraform, []module.Version{v})
	require.NoError(t, err)
	assert.Equal(t, []rootmodule.Provider{
		{Source: "registry.terraform.io/hashicorp/random", Version: "3.9.0", Hashes: []string{"h1:b"}},
	}, providers, "the other engine keeps its checksums")
}

func TestAVersionForOneOfThePinnedEnginesIsApprovedAndRefusedOnTheOther(t *testing.T) {
	f := newFixture(t, tofu, terraform)
	for i, c := range []struct {
		runs, refused protocol.Engine
		want          string
		files         files
	}{
		{terraform, tofu, "rules out opentofu 1.11.5", files{"main.tf": `terraform { required_version = ">= 1.14" }`}},
		{tofu, terraform, ".tofu files", files{"main.tofu": ""}},
		{tofu, terraform, ".tofu files", files{"main.tf": `variable "a" {}`, "main.tofu": `variable "b" {}`}},
		{tofu, terraform, ".tofu files", files{"main.tf": call("./a", ""), "a/main.tofu": ""}},
	} {
		v := f.Publish(fmt.Sprint("m", i), "1.0.0", c.files)
		require.NoError(t, errorOf(module.SelectProviders(c.runs, []module.Version{v})))
		_, err := module.SelectProviders(c.refused, []module.Version{v})
		assert.Equal(t, "engine_mismatch", problem.Code(err))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestADeploymentGetsTheHighestLockThatFitsEveryModule(t *testing.T) {
	f := newFixture(t)
	publish := func(name, constraint, locked string) module.Version {
		return f.Publish(name, "1.0.0", files{
			"main.tf": requires("azurerm", constraint), lockFile: lock(tofu, "azurerm", locked, `"h1:`+name+`"`),
		})
	}
	open, newer := publish("open", ">= 3.0", "4.9.0"), publish("network", ">= 4.0", "4.10.0")
	older, twin := publish("database", "~> 3.110", "3.117.0"), publish("twin", "< 5.0", "3.117.0")
	choose := func(versions ...module.Version) []any {
		providers, err := module.SelectProviders(tofu, versions)
		require.NoError(t, err)
		require.Len(t, providers, 1)
		return []any{providers[0].Version, providers[0].Hashes}
	}
	assert.Equal(t, []any{"4.10.0", []string{"h1:network"}}, choose(open, newer, twin))
	assert.Equal(t, []any{"3.117.0", []string{"h1:database", "h1:twin"}}, choose(open, older, twin))

	_, err := module.SelectProviders(tofu, []module.Version{older, newer, older})
	assert.EqualError(t, err, `Module "network" 1.0.0 needs hashicorp/azurerm >= 4.0 and is locked to 4.10.0.
Module "database" 1.0.0 needs hashicorp/azurerm ~> 3.110 and is locked to 3.117.0.
A deployment can use one version of a provider. Choose a version of "database" that allows 4.10.0.`)
}

func TestOnlyAVersionThatWasApprovedCanRunEvenToDestroy(t *testing.T) {
	f := newFixture(t)
	pending := f.Add("net", "2.0.0", files{"main.tf": ""})
	f.Publish("net", "1.0.0", nil)
	turnedDown, err := f.Revoke(t.Context(), owner, "net", "2.0.0", "")
	require.NoError(t, err)
	withdrawn, err := f.Revoke(t.Context(), owner, "net", "1.0.0", "")
	require.NoError(t, err)

	for _, v := range []module.Version{pending, turnedDown} {
		assert.Equal(t, "module_not_approved", problem.Code(errorOf(module.SelectProviders(tofu, []module.Version{v}))))
	}
	assert.NoError(t, errorOf(module.SelectProviders(tofu, []module.Version{withdrawn})))
}

func TestTheApproverSeesWhatChangedSinceTheLastApprovedVersion(t *testing.T) {
	f := newFixture(t)
	f.Publish("net", "1.0.0", files{lockFile: lock(tofu, "random", "3.8.0", `"h1:a", "h1:b"`), "main.tf": `
		variable "gone" {}
		variable "size" { default = 1 }
		variable "disk" { type = object({ a = string }) }
		variable "same" { type = list( string ) }
		output "id" { value = 1 }
		resource "random_pet" "a" {}`,
	})
	f.Add("net", "1.1.0", files{
		lockFile: lock(tofu, "random", "3.9.0", `"h1:c", "h1:d"`) + lock(tofu, "external", "2.0.0", `"h1:e"`),
		"main.tf": `terraform {
			required_providers { helper = { source = "hashicorp/external" } }
		}
		variable "zone" {}
		variable "size" { default = 2 }
		variable "disk" { type = object({ a = string, b = optional(bool) }) }
		variable "same" { type = list(string) }
		resource "random_id" "a" {
			provisioner "local-exec" { command = "true" }
		}
		check "c" {
			data "external" "e" { provider = helper }
		}`,
	})
	review := f.Add("net", "1.1.1", nil).Review

	var changes []string
	for _, c := range review.Changes {
		changes = append(changes, fmt.Sprint(c.Kind, " ", c.Name, " ", c.Action, " ", c.Breaking))
	}
	assert.Equal(t, []string{
		"input disk changed false", "input gone removed true", "input size changed false", "input zone added true",
		"output id removed true",
		"provider registry.opentofu.org/hashicorp/external added false",
		"provider registry.opentofu.org/hashicorp/random changed false",
		"resource_type data.external added false", "resource_type random_id added false",
		"resource_type random_pet removed true",
		"code data.external.e added false", "code local-exec in random_id.a added false",
		"file .terraform.lock.hcl changed false", "file main.tf changed false",
	}, changes)
	assert.Equal(t, "its default was 1 and is 2", review.Changes[2].Detail)
	assert.Equal(t, []module.Code{
		{Kind: "provisioner", Name: "local-exec in random_id.a", At: "main.tf:9"},
		{Kind: "program", Name: "data.external.e", At: "main.tf:12"},
	}, review.RunsCode)
	require.Len(t, review.Warnings, 2)
	assert.Contains(t, review.Warnings[0], "hashicorp/external has the checksum of one platform only")
	assert.Contains(t, review.Warnings[1], "can break users of 1.0.0, and its number does not say so")

	major := f.Publish("net", "2.0.0", nil).Review
	assert.Equal(t, []any{true, true, 1}, []any{major.Breaking, major.SignalsBreak, len(major.Warnings)})
	require.NoError(t, errorOf(f.Approve(t.Context(), second, "net", "1.1.1", module.Verdict{})))
	later, err := f.GetVersion(t.Context(), owner, "net", "2.0.0")
	require.NoError(t, err)
	assert.Equal(t, major, later.Review, "what was approved stays on record")
}

func TestOnlyAMapOfStringsTakesTags(t *testing.T) {
	f := newFixture(t)
	for i, c := range []struct {
		source string
		want   bool
	}{
		{`variable "tags" { type = map(string) }`, true}, {`variable "tags" { type = map }`, true},
		{`variable "tags" {}`, true}, {`variable "tags" { type = list(string) }`, false},
		{`variable "tags" { type = object({ a = string }) }`, false}, {`variable "labels" {}`, false},
	} {
		assert.Equal(t, c.want, f.Add("net", fmt.Sprint("1.0.", i), files{"main.tf": c.source}).TakesTags(), c.source)
	}
}
