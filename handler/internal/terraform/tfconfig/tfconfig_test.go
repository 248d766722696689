package tfconfig_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// files maps paths to contents. A content that starts with "-> " is a link.
type files map[string]string

func (f files) all() archive.Files {
	all := archive.Files{}
	for name, text := range f {
		text, isLink := strings.CutPrefix(text, "-> ")
		all[name] = archive.File{Data: []byte(text), Link: isLink}
	}
	return all
}

func (f files) survey(t *testing.T, dir string) tfconfig.Survey {
	t.Helper()
	survey, err := tfconfig.SurveyModule(f.tree(t), dir, protocol.Engine{Name: protocol.OpenTofu})
	require.NoError(t, err)
	require.Empty(t, survey.Faults)
	return survey
}

func (f files) tree(t *testing.T) *archive.Tree {
	t.Helper()
	tree, err := archive.NewTree(f.all())
	require.NoError(t, err)
	return tree
}

func (f files) load(t *testing.T, engine string) tfconfig.Module {
	t.Helper()
	m, faults, err := tfconfig.Read(f.tree(t), "", engine)
	require.NoError(t, err)
	require.Empty(t, faults)
	return m
}

func TestJSONReadsLikeNativeSyntax(t *testing.T) {
	native := files{"main.tf": `
		terraform {
			required_version = ">= 1.9"
			required_providers {
				azapi = { source = "Azure/azapi", version = "~> 2.0", configuration_aliases = [azapi.hub] }
			}
		}
		variable "size" {
			description = <<-EOT
				The size.
			EOT
			type    = object({ n = optional(number, 2) })
			default = {}
			validation {
				condition     = var.size.n > 1
				error_message = "Say \"more\" than ${var.size.n}."
			}
		}
		resource "random_pet" "a" {}
		data "x_y" "b" { provider = azapi.hub }
		output "id" {
			value     = 1
			sensitive = true
		}`}
	inJSON := files{"main.tf.json": `{
		"//": "A comment.",
		"terraform": {"required_version": ">= 1.9", "required_providers":
			{"azapi": {"source": "Azure/azapi", "version": "~> 2.0", "configuration_aliases": ["azapi.hub"]}}},
		"variable": {"size": {"description": "The size.", "type": "object({ n = optional(number, 2) })", "default": {},
			"validation": [{"condition": "${var.size.n > 1}", "error_message": "Say \"more\" than ${var.size.n}."}]}},
		"resource": {"random_pet": {"a": {}}},
		"data": {"x_y": {"b": {"provider": "azapi.hub"}}},
		"output": {"id": {"value": 1, "sensitive": true}}}`}

	for _, f := range []files{native, inJSON} {
		m := f.load(t, protocol.Terraform)
		assert.Equal(t, []tfconfig.EngineVersion{{Constraint: ">= 1.9", Shared: true}}, m.EngineVersions)
		assert.Equal(t, map[string]tfconfig.Provider{
			"azapi":  {Source: "azure/azapi", Constraint: "~> 2.0", Aliases: []string{"azapi.hub"}},
			"random": {Source: "hashicorp/random"},
		}, m.Providers)
		assert.Equal(t, []tfconfig.Output{{Name: "id", Sensitive: true}}, m.Outputs)
		assert.Equal(t, "The size.", m.Variables[0].Description)
		assert.JSONEq(t, `{"n": 2}`, string(m.Variables[0].Default))
		assert.Equal(t, problem.Fields{{Name: "size", Message: `Say "more" than ….`}},
			inputs.Check(m.Variables, map[string]any{"size": map[string]any{"n": json.Number("1")}}))
	}
}

func TestOverrideFilesAreAppliedLastInOrder(t *testing.T) {
	m := files{
		"a_override.tf": `variable "v" { default = "1" }
			terraform {
				required_version = ">= 1.2"
				required_providers { random = { source = "other/random" } }
			}
			module "m" { source = "./elsewhere" }
			resource "random_pet" "p" {
				provisioner "local-exec" {}
			}`,
		"main.tf": `variable "v" { type = string }
			terraform {
				required_version = "< 1"
				required_providers {
					random = "~> 3.0"
					tls    = "~> 4.0"
				}
			}
			module "m" { source = "./nearby" }
			resource "random_pet" "p" {}`,
		"override.tf.json": `{"variable": {"v": {"type": "number", "sensitive": false}}}`,
	}.load(t, protocol.Terraform)

	assert.Equal(t, []inputs.Variable{{Name: "v", Type: "number", Default: []byte("1"), Nullable: true}}, m.Variables)
	assert.Equal(t, []tfconfig.EngineVersion{{Constraint: ">= 1.2", Shared: true}}, m.EngineVersions)
	assert.Equal(t, map[string]tfconfig.Provider{
		"random": {Source: "other/random"}, "tls": {Source: "hashicorp/tls", Constraint: "~> 4.0"},
	}, m.Providers)
	assert.Equal(t, "./elsewhere", m.Calls[0].Source)
	assert.Equal(t, "local-exec", m.Resources[0].Provisioners[0].Label)
}

func TestEachEngineReadsItsOwnFiles(t *testing.T) {
	f := files{
		"a.tf": "", "a.tofu": "", "a.tf.json": "{}", "b.tf.json": "{}", "b.tofu.json": "{}", "c.tofu": "",
		".hidden.tf": "{", "a.tf~": "{", "a.tfvars": "{", "a.tftest.hcl": "{", "dir.tf/x": "", "data.json": "{",
	}
	assert.Equal(t, []string{"a.tf", "a.tf.json", "b.tf.json"}, f.load(t, protocol.Terraform).Files)
	assert.Equal(t, []string{"a.tf.json", "a.tofu", "b.tofu.json", "c.tofu"}, f.load(t, protocol.OpenTofu).Files)
}

func TestADirectoryCannotHideAFileFromReview(t *testing.T) {
	m := files{"a.tf": `provider "random" {}`, "a.tofu/x": ""}.load(t, protocol.OpenTofu)
	assert.Equal(t, []tfconfig.Block{{Type: "provider", Label: "random", At: "a.tf:1"}}, m.RootBlocks)
}

func TestAFaultNamesItsFileAndItsCause(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.tf", "\nvariable \"x\" {", "a.tf:2: Unclosed configuration block"},
		{"a.tf", `resources "a" "b" {}`, `Did you mean "resource"?`},
		{"a.tf", "variable \"x\" {}\nvariable \"x\" {}", `a.tf:2: variable "x" is already declared at a.tf:1`},
		{"a.tf", `variable "x" { type = "string" }`, `The type of "x" is not valid`},
		{"a.tf", "variable \"x\" {\ntype = number\ndefault = \"many\"\n}", `a.tf:3: The default of "x" does not fit`},
		{"a.tf", "variable \"x\" {\nnullable = false\ndefault = null\n}", "nullable = false and a null default"},
		{"a.tf", `variable "x" { default = var.y }`, "Variables not allowed"},
		{"a.tf", `variable "x" { default = 1 / 0 }`, `The default of "x"`},
		{"a.tf", `output "a b" { value = 1 }`, `"a b" is not a valid name`},
		{"a.tf", `terraform { required_version = "new" }`, `"new" is not a version constraint`},
		{"a.tf", "terraform {\nrequired_providers { a = { source = \"a b\" } }\n}", "no valid name or source"},
		{"a.tf", "locals { a = \"caf\xe9 noir\" }", "a.tf: the file is not UTF-8"},
		{"a.tf", `variable "x" { default = 1e999999999 }`, "out of range"},
		{"a.tf", `variable "x" { type = object({a = optional(number, "1e99999999")}) }`, "at most 150 digits"},
		{"a.tf", `variable "x" { description = [for a in [1] : a] }`, "write the value out"},
		{"a.tf", `variable "x" { type = object({a = optional(any, [for a in [1] : a])}) }`, "write the value out"},
		{"a.tf.json", `{"variable": {"x": {"default": [` + strings.Repeat("1,", 2000) + `1]}}}`, "at most 2000"},
		{"a.tf", "locals { a = " + strings.Repeat("(", 100_000), "64 levels"},
		{"a.tf", "locals { a = " + strings.Repeat("!", 1000), "500 operators"},
		{"a.tf", "locals { a = " + strings.Repeat("f(1, 2) + ", 1000), "500 operators"},
		{"a.tf", "locals { a = ((" + strings.Repeat(strings.Repeat("a ? b : ", 300)+")", 2), "500 operators"},
		{"a.tf", "locals { a = a" + strings.Repeat("[*]", 1000), "500 operators"},
		{"a.tf", `locals { a = "` + strings.Repeat("%{if a}", 1000), "500 operators"},
		{"a.tf", `variable "x" { description = "${"1e99999999" * 1}!" }`, "write the result out"},
		{"a.tf", `variable "x" { sensitive = ` + strings.Repeat("1e-4 * ", 100) + "1 }", "write the result out"},
		{"a.tf", strings.Repeat("\n", tfconfig.MaxFileSize+1), "larger than 4 MiB"},
		{"a.tf.json", strings.Repeat("[", 100_000), "64 levels"},
		{"a.tf.json", `{"variable": {"x": {"default": 1e999999999}}}`, "out of range"},
		{"a.tf.json", "\n{\n\"variable\": {},\n// Why.\n\"output\": {}}", "a.tf.json:4: This is not valid JSON"},
		{"a.tf.json", `{"variable": {`, "a.tf.json:1:"},
		{"override.tf", `variable "x" {}`, `There is no variable "x" to override`},
	} {
		_, faults, err := tfconfig.Read(files{c.name: c.text}.tree(t), "", protocol.OpenTofu)
		require.NoError(t, err)
		err = faults.Err()
		assert.Equal(t, "invalid_module", problem.Code(err), "%.80s", c.text)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestALongButOrdinaryModuleIsWithinTheLimits(t *testing.T) {
	var source strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&source, "variable \"v%d\" {\ndefault = [-1, 60 * 60]\n}\n", i)
	}
	source.WriteString("locals { a = [" + strings.Repeat("var.a[0] + 1, ", 1000) + "] }")
	m := files{"main.tf": source.String()}.load(t, protocol.OpenTofu)
	assert.Equal(t, "[-1,3600]", string(m.Variables[999].Default))
}

func TestALockFileIsReadStrictly(t *testing.T) {
	load := func(text string) ([]tfconfig.Lock, error) {
		return tfconfig.LoadLocks(files{"m/" + tfconfig.LockFile: text}.tree(t), "m")
	}
	entry := "provider \"example.test/Azure/azapi\" {\r\nversion = \"2.1.0\"\r\nhashes = [\"h1:a+/=\"]\r\n}\r\n"
	locks, err := load("\ufeff" + entry)
	require.NoError(t, err)
	assert.Equal(t, []tfconfig.Lock{
		{Source: "example.test/azure/azapi", Version: "2.1.0", Hashes: []string{"h1:a+/="}},
	}, locks)

	for _, text := range []string{
		entry + entry, "<<<<<<< HEAD\n" + entry, strings.Replace(entry, "2.1.0", "~> 2.1", 1),
		strings.Replace(entry, "example.test/", "", 1), strings.Replace(entry, "h1:", `\"`, 1),
	} {
		_, err := load(text)
		assert.ErrorContains(t, err, "m/.terraform.lock.hcl:", text)
	}
}

func TestConstraintsMeanWhatTheyMeanToTheEngines(t *testing.T) {
	for constraint, want := range map[string]bool{
		"": true, "~> 3": false, "~> 3, > 1": false, "~> 4": true, "~> 4.0": true, "~> 4.0.0": false, "4.1": true,
		">= 3.0, != 4.1.0": false,
	} {
		assert.Equal(t, want, tfconfig.AllowsProvider(constraint, "4.1.0"), constraint)
	}
	assert.True(t, tfconfig.AllowsEngine(">= 1.9, < 2", "1.12.0-rc1"))
	assert.False(t, tfconfig.AllowsEngine("~> 1.9.0", "1.11.5"))
}

func TestEachReleaseObeysTheConstraintsThatItReads(t *testing.T) {
	const (
		required = `terraform { required_version = ">= 1.14" }`
		language = "language {\ncompatible_with {\nopentofu = \">= 1.13\"\nother = 1\n}\n}"
	)
	for _, c := range []struct {
		files files
		want  string
	}{
		{files{"a.tf": required}, "opentofu 1.12.0, opentofu 1.13.0, terraform 1.15.0"},
		{files{"a.tf": required, "b.tofu": required}, "terraform 1.15.0"},
		{files{"a.tf": required, "b.tofu": language}, "opentofu 1.13.0, terraform 1.15.0"},
		{files{"a.tf": "language {}"}, "opentofu 1.12.0, opentofu 1.13.0"},
		{files{"a.tf.json": `{"language": {"compatible_with": {"opentofu": "< 1.13"}}}`}, "opentofu 1.12.0"},
	} {
		var fit []string
		for _, release := range []string{
			"opentofu 1.11.5", "opentofu 1.12.0", "opentofu 1.13.0", "terraform 1.13.0", "terraform 1.15.0",
		} {
			var engine protocol.Engine
			engine.Name, engine.Version, _ = strings.Cut(release, " ")
			survey, err := tfconfig.SurveyModule(c.files.tree(t), "", engine)
			require.NoError(t, err)
			require.Empty(t, survey.Faults)
			if len(survey.EngineNeeds().Check(engine)) == 0 {
				fit = append(fit, release)
			}
		}
		assert.Equal(t, c.want, strings.Join(fit, ", "), c.files)
	}
}

func TestFaultsThatAreCutSayHowManyMoreThereAre(t *testing.T) {
	broken := strings.Repeat("wrong {}\n", 12)
	f := files{"main.tf": broken + `module "a" { source = "./a" }`, "a/main.tf": broken}
	survey, err := tfconfig.SurveyModule(f.tree(t), "", protocol.Engine{Name: protocol.OpenTofu})
	require.NoError(t, err)
	assert.Len(t, survey.Faults, 11)
	assert.ErrorContains(t, survey.Faults.Err(), "\nThere are 14 more faults.")
}

func TestTheBackendIsReadAfterOverridesAndWithoutSecrets(t *testing.T) {
	f := files{"main.tf": "terraform {\ncloud { organization = \"acme\" }\n}"}
	assert.Equal(t, &tfconfig.Backend{Type: "cloud", Settings: map[string]string{"organization": "acme"}, At: "main.tf:2"},
		f.load(t, protocol.OpenTofu).Backend)
	f["override.tf.json"] = `{"terraform": {"backend": {"azurerm":
		{"key": "${var.key}", "container_name": "state", "access_key": "secret"}}}}`
	assert.Equal(t, &tfconfig.Backend{
		Type: "azurerm", Settings: map[string]string{"container_name": "state"}, Computed: []string{"key"},
		At: "override.tf.json:2",
	}, f.load(t, protocol.OpenTofu).Backend)
}

func TestProviderBlocksCountAsRequirements(t *testing.T) {
	m := files{
		"a.tf": "provider \"tls\" {}\n" +
			"provider \"az\" {\nalias = \"hub\"\nversion = \"< 3\"\nuse_cli = true\nfeatures {}\n}",
		"z.tf":             "terraform {\nrequired_providers { az = { source = \"a/b\", version = \"> 1\" } }\n}",
		"override.tf.json": `{"provider": {"az": {"alias": "hub", "version": "< 4", "tenant_id": "t"}}}`,
	}.load(t, protocol.Terraform)
	assert.Equal(t, map[string]tfconfig.Provider{
		"tls": {Source: "hashicorp/tls"}, "az": {Source: "a/b", Constraint: "< 4, > 1"},
	}, m.Providers)
	assert.Equal(t, []tfconfig.ProviderConfig{
		{Name: "tls"}, {Name: "az", Alias: "hub", Arguments: []string{"use_cli"}},
		{Name: "az", Alias: "hub", Arguments: []string{"tenant_id"}, Override: true},
	}, m.ProviderConfigs)
}

func TestLocksOfTheOtherEngineKeepTheirVersions(t *testing.T) {
	const theirs, ours = "registry.terraform.io/", "registry.opentofu.org/"
	lock := func(source, version string, hashes ...string) tfconfig.Lock {
		return tfconfig.Lock{Source: source, Version: version, Constraints: ">= 1.0", Hashes: append([]string{}, hashes...)}
	}
	usable := tfconfig.ForEngine([]tfconfig.Lock{
		lock(theirs+"a/moved", "1.0.0", "h1:a"), lock(theirs+"a/named", "2.0.0", "h1:b"),
		lock(theirs+"a/both", "3.0.0", "h1:c"), lock(ours+"a/both", "4.0.0", "h1:d"),
	}, protocol.Engine{Name: protocol.OpenTofu}, func(source string) bool { return source == theirs+"a/named" })
	assert.Equal(t, []tfconfig.Lock{
		lock(ours+"a/both", "4.0.0", "h1:d"), lock(ours+"a/moved", "1.0.0"), lock(theirs+"a/named", "2.0.0", "h1:b"),
	}, usable)
	parsed, faults := tfconfig.ParseLocks(tfconfig.LockFile, tfconfig.FormatLocks(usable))
	require.Empty(t, faults)
	assert.Equal(t, usable, parsed)
}

func TestAWholeCommitChangesOnlyWhatTheEnginesCouldNotRead(t *testing.T) {
	const utf16, marked = "\xff\xfe#\x00", "\ufeff{}"
	f := files{
		"a.tf": utf16, "a.tfvars.json": marked, tfconfig.LockFile: utf16, "link.tf": "-> shared", "shared": utf16,
		"marked.tf": marked, "data.json": marked, "script.ps1": utf16, "binary.tf": "\xff",
	}
	given := f.all()
	data, err := tfconfig.SnapshotForEngine(given)
	require.NoError(t, err)
	assert.Equal(t, f.all(), given)
	whole, err := archive.Read(data)
	require.NoError(t, err)
	f["a.tf"], f["a.tfvars.json"], f[tfconfig.LockFile], f["shared"] = "#", "{}", "#", "#"
	assert.Equal(t, f.all(), whole)
}

func TestWhatTheEnginesAcceptIsNoFault(t *testing.T) {
	m := files{"main.tf": "# caf\xe9 noir\n" + `variable "x" { default = [for a in [1] : a] }`}.load(t, protocol.OpenTofu)
	assert.Equal(t, []inputs.Variable{{Name: "x", Type: "any", Nullable: true}}, m.Variables)
}
