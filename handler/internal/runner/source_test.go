package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func pack(t testing.TB, texts map[string]string) []byte {
	files := archive.Files{}
	for name, text := range texts {
		files[name] = archive.File{Data: []byte(text)}
	}
	data, err := archive.Pack(files)
	require.NoError(t, err)
	return data
}

// fromRepository returns an operation on the root module in infra.
func (d *deployment) fromRepository(kind protocol.Kind, files map[string]string) *operation {
	data := pack(d.t, files)
	d.archives[archive.Digest(data)] = data
	op := d.operation(kind, rootmodule.Spec{})
	op.job.Source = &protocol.Source{Archive: archive.Digest(data), Path: "infra"}
	return op
}

func TestARepositoryIsAppliedWithItsVariablesToPlangatesBackendAlone(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		elsewhere := `terraform {
		  backend "local" { workspace_dir = "` + d.path("elsewhere") + `" }
		}`
		powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().
			String("size = \"größer\"\r\nfleeting = 1\r\ntags = {}\r\n")
		require.NoError(t, err)
		op := d.fromRepository(protocol.Apply, map[string]string{
			"infra/main.tf": `
				terraform {
				  cloud { hostname = "cloud.test" }
				}
				variable "size" {}
				variable "tags" {}
				variable "fleeting" { ephemeral = true }
				module "common" { source = "../common" }
				resource "terraform_data" "own" {}
				output "seen" { value = [var.size, var.tags, terraform.workspace] }
				output "db__key" {
				  value     = "` + marker + `-output"
				  sensitive = true
				}`,
			"infra/zzz_override.tf": elsewhere, "infra/ü_override.tofu": elsewhere, "infra/plangate_override.tofu": "",
			"infra/.terraform/environment": "other", "infra/errored.tfstate": "{}",
			"infra/base.tfvars": "\ufeffsize = \"small\"\r\n", "environments/prod.tfvars": powerShell,
			"common/main.tf": plainModule,
		})
		op.job.Replace = []string{"terraform_data.own"}
		op.job.Source.VariableFiles = []string{"base.tfvars", "../environments/prod.tfvars"}
		op.job.Source.Variables = map[string]json.RawMessage{"tags": []byte(`{"a": "${b}"}`), "undeclared": []byte("1")}
		require.NoError(t, op.run(t.Context()))
		assert.JSONEq(t, `{"": {"seen": {"value": ["größer", {"a": "${b}"}, "default"]}, "db__key": {"sensitive": true}}}`,
			compactJSON(op.result.Outputs))
		assert.Contains(t, content(t, d.path("state")), "module.common")
		assert.NotContains(t, op.log, "undeclared")
	})
}

func TestARepositoryThatCannotBePlannedSaysWhy(t *testing.T) {
	d := anyDeployment(t)
	for want, c := range map[string]struct{ file, text, path, varFile string }{
		`no root module in "docs"`:           {file: "docs/README.md", path: "docs"},
		`no root module in "../infra"`:       {path: "../infra"},
		`"../../x": it is not in the repo`:   {varFile: "../../x"},
		`"a.tfvars": the file is binary`:     {file: "infra/a.tfvars", text: "\x00\x00\x00\x01", varFile: "a.tfvars"},
		"holds terraform.tfstate":            {file: "infra/terraform.tfstate", text: "{}"},
		"module gone could not be installed": {file: "infra/a.tf", text: `module "gone" { source = "./gone" }`},
	} {
		op := d.fromRepository(protocol.Plan, map[string]string{"infra/main.tf": plainModule, cmp.Or(c.file, "x"): c.text})
		op.job.Source.Path, op.job.Source.VariableFiles = cmp.Or(c.path, "infra"), strings.Fields(c.varFile)
		require.Error(t, op.run(t.Context()))
		assert.Contains(t, op.result.Error, want)
	}
}

func TestPrivateModulesComeFromTheServiceAndTheirHostsAreNeverAsked(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		const library, git = "plangate.test/library/plain/any", "git::https://git.test/team/plain.git?ref=v1"
		call := d.call("", plainModule, "{}")
		d.supplied = map[string]resolution.Module{
			library: {Library: "plain", Version: "1.2.0", Digest: call.Archive, Dir: call.Path},
			git:     {Commit: strings.Repeat("a", 40), Digest: call.Archive, Dir: call.Path},
		}
		calls := `
			module "library" {
			  source  = "` + library + `"
			  version = "~> 1.0"
			}
			module "git" { source = "` + git + `" }`
		op := d.fromRepository(protocol.Apply, map[string]string{
			"infra/modules.tf": calls, "infra/" + rootmodule.LockFile: d.engine.LockFile(t, "null"),
			"infra/main.tf": `resource "null_resource" "looks" {
			  provisioner "local-exec" { command = "(env; grep -rh MARK[E]R-[rgw] . ~; true) > ` + d.path("seen") + `" }
			}`,
		})
		require.NoError(t, op.run(t.Context()))
		assert.Equal(t, new(3), op.result.Managed)
		assert.Equal(t, []string{
			"module git is new: " + git + " commit aaaaaaaaaaaa", "module library is new: " + library + " 1.2.0",
		}, resolution.Resolution{Modules: op.report.Resolution.Modules}.Changes(resolution.Resolution{}))
		assert.Contains(t, content(t, d.path("seen")), "HOME=")
		assert.NotRegexp(t, marker+"|ID_TOKEN_REQUEST", content(t, d.path("seen")))
		assert.Empty(t, d.cloud.Refused())
	})
}

const tidyModule = `terraform {
  required_version = ">= 1.10"
  backend "azurerm" {}
}
`

func (o *operation) findings() (found []string) {
	for _, f := range o.result.Findings {
		found = append(found, fmt.Sprintf("%s %s %s:%d", f.Tool, f.Severity, f.File, f.Line))
	}
	return found
}

func TestValidationFindsFaultsByFileAndLine(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		d.env = []string{"PLANGATE_TFLINT_PATH=" + testenv.Tool(t, "tflint")}
		for _, c := range []struct {
			files map[string]string
			want  []string
		}{
			{map[string]string{"infra/a.tf": "\nvariable \"unused\" {\n  type = string\n}\n", "infra/.tflint.hcl": "config {}"},
				[]string{"tflint warning infra/a.tf:2"}},
			{map[string]string{
				"infra/a.tf": "module \"a\" {\n     source = \"../common\"\n}\n", "common/b.tf": "\n\nlocals { a = var.b }\n",
			}, []string{"validate error common/b.tf:3", "fmt error infra/a.tf:2"}},
			{map[string]string{"infra/a.tf": "\nlocals {\n"}, []string{"validate error infra/a.tf:2"}},
		} {
			c.files["infra/main.tf"] = tidyModule
			op := d.fromRepository(protocol.Validate, c.files)
			err := op.run(t.Context())
			assert.Equal(t, c.want, op.findings())
			assert.Equal(t, strings.Contains(c.want[0], "error"), err != nil)
			assert.Empty(t, op.report.Plan)
		}
		assert.Empty(t, d.cloud.Refused())
	})
}

func TestValidationSaysSoIfItCannotLintAndHandsOverNoCloudCredential(t *testing.T) {
	d := anyDeployment(t)
	spy := d.path("engine")
	script := "#!/bin/sh\nenv >> " + d.path("seen") + "\nexec " + d.engine.Path + ` "$@"`
	require.NoError(t, os.WriteFile(spy, []byte(script), 0o700))
	d.engine.Path, d.env = spy, []string{"PLANGATE_TFLINT_PATH=" + d.path("missing")}
	d.credentials.Env = map[string]string{"ARM_USE_OIDC": "true", "ARM_CLIENT_SECRET": marker}
	op := d.fromRepository(protocol.Validate, map[string]string{"infra/main.tf": tidyModule})
	require.NoError(t, op.run(t.Context()))
	assert.Equal(t, []string{"tflint warning :0"}, op.findings())
	assert.NotRegexp(t, "ARM_|ID_TOKEN", content(t, d.path("seen")))
}

func TestFindingsPastTheLimitAreCountedAndErrorsComeFirst(t *testing.T) {
	r := newRun(settings{client: &callback.Client{}}, io.Discard)
	findings := slices.Repeat([]protocol.Finding{{Severity: protocol.SeverityWarning}}, 2*maxFindings)
	kept := r.reportFindings(append(findings, protocol.Finding{Severity: protocol.SeverityError}))
	require.Len(t, kept, maxFindings)
	assert.True(t, isError(kept[0]))
	assert.Equal(t, "202 more findings are in the run's log.", kept[maxFindings-1].Message)
}
