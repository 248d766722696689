package tfconfig_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

func TestReadsAreWorkedOutInBothSyntaxes(t *testing.T) {
	for _, c := range []struct {
		expr, reads string
		computed    bool
	}{
		{`file("${path.module}/../a.txt")`, "a.txt", false},
		{`filebase64sha256("a.txt")`, "root/a.txt", false},
		{`core::file(abspath("${path.cwd}/../a.txt"))`, "a.txt", false},
		{`file("${path.root}/${path.module}/a.txt")`, "m/a.txt", false},
		{`try(yamldecode(file("${local.conf}/${local.name}.yaml")), {})`, "elsewhere/web.yaml", false},
		{`fileset(path.module, "../conf/**/*.yaml")`, "conf", false},
		{`fileset("../conf", "{a,b}.yaml")`, "conf", false},
		{`templatefile("${path.module}/plain.tpl", { a = file("b") })`, "m/plain.tpl root/b", false},
		{`"${path.module}/../src"`, "src", false},
		{`"../conf"`, "conf", false},
		{`[file("/etc/motd"), file("~/${var.a}"), "../missing", "", split(".", var.a), "${var.a}.."]`, "", false},
		{`file("${path.module}/../conf/web-${each.key}.yaml")`, "conf", true},
		{`file(var.a)`, "root", true},
		{`file(local.loop)`, "root", true},
		{`fileset(path.module, "*/../../a")`, "m", true},
		{`format("%s/../a", path.module)`, "m", true},
		{`dirname("${path.module}/../src")`, "src", true},
		{`"sh ${path.module}/../run.sh"`, "run.sh", true},
		{`"${path.module}-copy/a"`, "", true},
		{`"../apps/${var.a}"`, "", true},
		{`templatefile("${path.module}/reads.tpl", {})`, "m/reads.tpl", true},
	} {
		quoted, err := json.Marshal("${" + c.expr + "}")
		require.NoError(t, err)
		for name, code := range map[string]string{
			"m/main.tf":      "\nresource \"a_b\" \"c\" {\nnested { a = " + c.expr + " }\n}",
			"m/main.tf.json": "\n" + `{"resource": {"a_b": {"c": {` + "\n" + `"nested": [{"a": ` + string(quoted) + `}]}}}}`,
		} {
			survey := files{
				"root/main.tf": `module "m" { source = "../m" }`, name: code, "conf/web.yaml": "",
				"m/a.tf":      "locals {\nconf = \"../elsewhere\"\nloop = local.loop\n}",
				"m/b.tf.json": `{"locals": {"name": "web"}}`,
				"m/plain.tpl": "file(a) ${profile(a)}", "m/reads.tpl": "${ file (a) }",
			}.survey(t, "root")
			assert.ElementsMatch(t, strings.Fields(c.reads), survey.Reads(), code)
			if c.computed {
				assert.Equal(t, []string{name + ":3"}, survey.ComputedReads(), code)
			} else {
				assert.Empty(t, survey.ComputedReads(), code)
			}
		}
	}
}

func TestProgramsAndComputedSourcesCanReadAnything(t *testing.T) {
	survey := files{"main.tf": `data "external" "a" {}
		resource "terraform_data" "a" {
			provisioner "local-exec" {}
		}
		module "a" { source = var.a }`}.survey(t, "")
	assert.Equal(t, []string{"main.tf:1", "main.tf:3", "main.tf:5"}, survey.ComputedReads())
	require.Len(t, survey.Obstacles, 1)
	assert.Equal(t, "computed_source", survey.Obstacles[0].Code)
}

func TestLocalsThatDoubleOrChainWithoutEndAreComputed(t *testing.T) {
	for _, step := range []string{`"${local.l%[2]d}${local.l%[2]d}"`, "local.l%[2]d"} {
		var code strings.Builder
		for i := range 500 {
			fmt.Fprintf(&code, "l%[1]d = "+step+"\n", i, i+1)
		}
		survey := files{"main.tf": "locals {\na = file(local.l0)\nl500 = \"x\"\n" + code.String() + "}"}.survey(t, "")
		assert.Equal(t, []string{"main.tf:2"}, survey.ComputedReads())
	}
}

func (f files) gather(t *testing.T, dir string) []string {
	t.Helper()
	gathered, err := tfconfig.Gather(f.tree(t), f.survey(t, dir).Modules)
	require.NoError(t, err)
	return gathered.Names()
}

func TestANarrowArchiveHoldsWhatIsReadFromTheModuleButNotFromTheRoot(t *testing.T) {
	assert.Equal(t, []string{"conf/a.yaml", "m/main.tf"}, files{
		"m/main.tf":   `locals { a = ["..", file("../other"), file("${path.module}/../conf/${var.a}")] }`,
		"conf/a.yaml": "", "other": "",
	}.gather(t, "m"))
}

func TestACallThroughALinkContinuesFromTheRealDirectory(t *testing.T) {
	f := files{
		"m/main.tf": `module "a" { source = "../links/a" }`, "links/a": "-> ../shared/a",
		"shared/b/main.tf": "", "shared/c": "",
		"shared/a/main.tf": `module "b" { source = "../b" }` + "\n" + `locals { c = file("${path.module}/../c") }`,
	}
	dir := t.TempDir()
	require.NoError(t, f.all().Write(dir))
	for _, tree := range []tfconfig.Tree{f.tree(t), tfconfig.Dir(dir)} {
		survey, err := tfconfig.SurveyModule(tree, "m", protocol.Engine{Name: protocol.Terraform})
		require.NoError(t, err)
		require.Len(t, survey.Modules, 3)
		assert.Equal(t, []string{"shared/b/main.tf"}, survey.Modules[2].Files)
	}
	assert.Equal(t, []string{
		"links/a/main.tf", "links/b/main.tf", "links/c", "m/main.tf", "shared/a/main.tf", "shared/b/main.tf", "shared/c",
	}, f.gather(t, "m"))
	assert.Contains(t, f.gather(t, "links/a"), "links/b/main.tf")

	f["links/b/main.tf"] = ""
	_, err := tfconfig.Gather(f.tree(t), f.survey(t, "m").Modules)
	assert.ErrorContains(t, err, `a call of "shared/b" would lead to "links/b"`)

	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(dir, "out")))
	_, err = tfconfig.Dir(dir).List("out")
	assert.ErrorContains(t, err, "leads outside")
}

func TestAnUnfetchedSubmoduleMattersWhereTheCodeCanReachIt(t *testing.T) {
	for code, matters := range map[string]bool{
		`locals { a = file("../vendor/other") }`:    false,
		`locals { a = file("../vendor/lib2/a") }`:   false,
		`module "a" { source = "../vendor/lib/a" }`: true,
		`locals { a = fileset("../vendor", "**") }`: true,
		`locals { a = fileset("../conf", "**") }`:   true,
		`locals { a = "../vendor/lib/chart" }`:      true,
		`locals { a = file(var.a) }`:                true,
	} {
		obstacles := files{"m/main.tf": code, "vendor/other": "", "conf/link": "-> ../vendor/lib/conf"}.survey(t, "m").
			Unreachable(map[string]string{"vendor/lib": "Why."})
		assert.Equal(t, matters, len(obstacles) == 1 && obstacles[0].Message == "Why.", code)
	}
}
