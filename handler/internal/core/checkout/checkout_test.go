package checkout_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/module/moduletest"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	acme     = "acme"
	lockFile = "infra/.terraform.lock.hcl"
	random   = `resource "random_id" "x" { byte_length = 1 }` + "\n"
)

type files = map[string]string

type fixture struct {
	*checkout.Service
	t      *testing.T
	blobs  store.Blobs
	repo   *testenv.Repo
	spec   checkout.Spec
	engine protocol.Engine
}

func newFixture(t *testing.T) fixture {
	f := fixture{t: t, repo: testenv.NewRepo(t), engine: moduletest.Engines(t)[0], blobs: storetest.New(t).Blobs}
	f.Service = checkout.NewService(f.blobs, moduletest.Host(), "plangate.example.com")
	f.spec = checkout.Spec{
		Repository: source.Repository{URL: f.repo.Dir}, Path: "./infra/", VariableFiles: []string{`..\env\prod.tfvars`},
	}
	return f
}

// push commits files on top of the earlier ones.
func (f fixture) push(changed files) checkout.Checkout {
	f.t.Helper()
	commit := f.repo.Commit(changed)
	fetched, err := f.Fetch(f.t.Context(), acme, f.spec, commit, f.engine)
	require.NoError(f.t, err)
	require.Equal(f.t, commit, fetched.Commit)
	c, err := fetched.Save(f.t.Context())
	require.NoError(f.t, err)
	return c
}

func (f fixture) saved(c checkout.Checkout) archive.Files {
	f.t.Helper()
	data, err := artifact.NewFolder(f.blobs, acme, "packages").Load(f.t.Context(), c.Archive)
	require.NoError(f.t, err)
	held, err := archive.Read(data)
	require.NoError(f.t, err)
	return held
}

func call(name, from, version string) string {
	if version != "" {
		version = "version = " + version
	}
	return fmt.Sprintf("module %q {\nsource = %q\n%s\n}\n", name, from, version)
}

func utf16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestTheDigestChangesWithWhatTheRootModuleCanUseAndNothingElse(t *testing.T) {
	f := newFixture(t)
	used := files{
		"infra/main.tf": call("a", "../modules/a", "") + `locals { a = [file("../data/a.txt"), ` +
			`file("${path.root}/../data/b.txt"), fileset(path.module, "../pages/*.txt"), file("/etc/motd")] }`,
		"modules/a/main.tf": call("b", "../b", "") + `locals { a = file("${path.module}/../../data/c.txt") }`,
		"modules/b/main.tf": "", "env/prod.tfvars": "", "infra/notes.txt": "",
		".opentofu-version": "latest", "data/a.txt": "", "data/b.txt": "", "data/c.txt": "", "pages/any.txt": "",
	}
	last := f.push(used)
	require.Empty(t, last.Faults)
	unused := files{"README.md": "x", "env/dev.tfvars": "{", "modules/c/main.tf": "{", "data/d.txt": "", "etc/motd": ""}
	assert.Equal(t, last.Digest, f.push(unused).Digest)
	for name, text := range used {
		next := f.push(files{name: text + "\n"})
		assert.NotEqual(t, last.Digest, next.Digest, name)
		last = next
	}
	require.NoError(t, os.Chmod(filepath.Join(f.repo.Dir, "data", "a.txt"), 0o755))
	assert.NotEqual(t, last.Digest, f.push(nil).Digest)
}

func TestWhatCountsFollowsReadsAndLinks(t *testing.T) {
	f := newFixture(t)
	f.repo.Commit(files{"infra/main.tf": "", "linked/a.txt": "", "chart/a.yaml": "", "other/a.txt": ""})
	require.NoError(t, os.Symlink("../linked", filepath.Join(f.repo.Dir, "infra", "link")))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(f.repo.Dir, "infra", "dangling")))
	for i, c := range []struct {
		code, file string
		counts     bool
	}{
		{"", "other/a.txt", false},
		{"", "linked/a.txt", true},
		{"", "chart/a.yaml", true},
		{`locals { a = fileexists("../new.txt") }`, "new.txt", true},
		{`locals { a = fileset(path.module, "../conf/*.yaml") }`, "conf/new.yaml", true},
		{`locals { a = file(var.name) }`, "other/a.txt", true},
		{call("x", "./${var.x}", ""), "other/a.txt", true},
	} {
		before := f.push(files{"infra/main.tf": c.code, "env/prod.tfvars": `chart = "../chart"`})
		assert.Empty(t, before.Faults)
		assert.Equal(t, c.counts, before.Digest != f.push(files{c.file: fmt.Sprint(i)}).Digest, c)
	}
}

func TestAnOlderCheckoutsArchiveStillLoadsForItsTenantAlone(t *testing.T) {
	f := newFixture(t)
	digest, err := artifact.NewFolder(f.blobs, acme, "checkouts").Save(t.Context(), []byte("narrow"))
	require.NoError(t, err)
	data, err := f.Archive(t.Context(), acme, digest)
	require.NoError(t, err)
	assert.Equal(t, "narrow", string(data))
	_, err = f.Archive(t.Context(), "other", digest)
	assert.True(t, problem.Is(err, problem.NotFound), "another tenant got %v", err)
}

// counter counts the downloads from a host and the writes to a store.
type counter struct {
	source.Host
	store.Blobs
	downloads, writes int
}

func (c *counter) Archive(ctx context.Context, tenant string, r source.Repository, id string) (archive.Files, error) {
	c.downloads++
	return c.Host.Archive(ctx, tenant, r, id)
}

func (c *counter) Put(ctx context.Context, name string, data []byte) error {
	c.writes++
	return c.Blobs.Put(ctx, name, data)
}

func TestOneCommitIsDownloadedAndStoredOnceForATenantAndAShortTime(t *testing.T) {
	f := newFixture(t)
	commit := f.repo.Commit(files{"infra/main.tf": ""})
	synctest.Test(t, func(t *testing.T) {
		counted := &counter{Host: moduletest.Host(), Blobs: f.blobs}
		service := checkout.NewService(counted, counted, "plangate.example.com")
		fetch := func(tenant string) checkout.Fetched {
			fetched, err := service.Fetch(t.Context(), tenant, f.spec, commit, f.engine)
			require.NoError(t, err)
			return fetched
		}
		assert.Empty(t, fetch(acme).Archive)
		assert.Zero(t, counted.writes)
		for range 3 {
			_, err := fetch(acme).Save(t.Context())
			require.NoError(t, err)
		}
		assert.Equal(t, []int{1, 1}, []int{counted.downloads, counted.writes})
		fetch("other")
		assert.Equal(t, 2, counted.downloads)
		time.Sleep(2 * time.Minute)
		fetch("other")
		assert.Equal(t, 3, counted.downloads)
	})
}

func TestASubmoduleThatCannotBeFetchedIsAFaultOnlyIfTheCodeMayNeedIt(t *testing.T) {
	f := newFixture(t)
	id := f.repo.Commit(files{
		"env/prod.tfvars": "", ".gitmodules": "[submodule \"v\"]\npath = vendor\nurl = ../missing\n",
	})
	require.NoError(t, os.Mkdir(filepath.Join(f.repo.Dir, "vendor"), 0o755))
	f.repo.Git("update-index", "--add", "--cacheinfo", "160000,"+id+",vendor")
	assert.Empty(t, f.push(files{"infra/main.tf": ""}).Faults)
	c := f.push(files{"infra/main.tf": `locals { a = fileset("../vendor", "*") }`})
	require.Len(t, c.Faults, 1)
	assert.Contains(t, c.Faults[0].Message, `The submodule "vendor" could not be fetched`)
}

func TestALockMayBeMissingIncompleteOrTheOtherEngines(t *testing.T) {
	f := newFixture(t)
	assert.Empty(t, f.push(files{"infra/main.tf": random + call("a", "a/b/c", `"~> 1.0"`), "env/prod.tfvars": ""}).Faults)
	for _, lock := range []string{
		testenv.LockFile(t, "local"), testenv.Engines(t)[1].LockFile(t, "random"),
		`provider "registry.opentofu.org/hashicorp/random" { version = "3.0.0" }`,
	} {
		assert.Empty(t, f.push(files{lockFile: lock}).Faults)
	}
}

func TestACheckoutSaysWhatTheRootModuleDeclares(t *testing.T) {
	c := newFixture(t).push(files{
		"infra/main.tf": call("a", "../a", "") + `data "tls_certificate" "a" {}
			terraform {
				backend "azurerm" { key = "prod" }
			}
			variable "a" {
				description = "Long."
				default     = "private"
			}
			provider "azurerm" {}
			provider "azurerm" {
				alias     = "hub"
				tenant_id = "t"
			}`,
		"infra/override.tf": "provider \"azurerm\" {\nalias = \"hub\"\nclient_id = \"c\"\n}",
		"a/main.tf":         random, "infra/errored.tfstate": "{}", ".terraform-version": "1.9.0",
	})
	assert.Equal(t, []inputs.Variable{{Name: "a", Type: "any", Nullable: true}}, c.Variables)
	assert.Equal(t, map[string]string{"key": "prod"}, c.Backend.Settings)
	assert.Equal(t, []checkout.ProviderAlias{
		{Name: "azurerm", Alias: "hub", Source: "hashicorp/azurerm", Arguments: []string{"client_id", "tenant_id"}},
	}, c.ProviderAliases)
	assert.Equal(t, []string{"random_id"}, c.ResourceTypes)
	assert.Equal(t, "infra/errored.tfstate", c.StateCopy)
	require.Len(t, c.Warnings, 1)
	assert.Contains(t, c.Warnings[0], `.terraform-version asks for terraform "1.9.0", but the deployment runs opentofu`)
}

func TestTruncatedFaultsSayHowManyMoreThereAre(t *testing.T) {
	code := strings.Repeat("wrong {}\n", 15)
	for i := range 15 {
		code += call(fmt.Sprint("m", i), "./missing", "")
	}
	c := newFixture(t).push(files{"infra/main.tf": code, "env/prod.tfvars": ""})
	require.Len(t, c.Faults, 21)
	assert.Equal(t, "There are 10 more faults.", c.Faults[20].String())
}

func TestWhatOnlyLiesBesideARootModuleCountsOnceItsCodeCouldReadIt(t *testing.T) {
	f := newFixture(t)
	f.spec.Path, f.spec.VariableFiles = "", []string{"prod.tfvars"}
	for i, c := range []struct {
		code, file string
		counts     bool
	}{
		{"# See README.md and dev.tfvars.", "README.md", false},
		{`locals { a = file("${path.module}/a.txt") }`, "envs/dev.tfvars", false},
		{"", ".github/workflows/ci.yml", false},
		{"", "prod.tfvars", true},
		{"", "a.auto.tfvars", true},
		{`locals { a = file("README.md") }`, "README.md", true},
		{`locals { a = fileset("envs", "*") }`, "envs/dev.tfvars", true},
		{`locals { a = file("${path.module}/${var.name}") }`, "README.md", true},
		{`locals { a = path.root }`, "README.md", true},
	} {
		before := f.push(files{"main.tf": c.code, "prod.tfvars": ""})
		assert.Equal(t, c.counts, before.Digest != f.push(files{c.file: fmt.Sprint("# ", i)}).Digest, c)
	}
}

func TestTheEnginesPlanTheArchiveOfARootModuleSavedOnWindows(t *testing.T) {
	f := newFixture(t)
	for i, engine := range testenv.Engines(t) {
		f.engine = moduletest.Engines(t)[i]
		c := f.push(files{
			"infra/main.tf": utf16("terraform {\r\nbackend \"local\" {}\r\n}\r\nprovider \"random\" {}\r\n" +
				call("a", "../a", "") + "variable \"a\" {}\nvariable \"b\" {}\n" + `output "said" { value = "${var.a}${var.b}" }`),
			"a/main.tf": random, lockFile: utf16(engine.LockFile(t, "random")),
			"env/prod.tfvars": utf16("a = \"from-\"\r\n"), "infra/b.auto.tfvars.json": "\ufeff" + `{"b": "windows"}`,
		})
		require.Empty(t, c.Faults)
		dir := t.TempDir()
		require.NoError(t, f.saved(c).Write(dir))
		run := func(args ...string) string {
			cmd := exec.CommandContext(t.Context(), engine.Path, args...)
			cmd.Dir, cmd.Env = filepath.Join(dir, "infra"), testenv.EngineEnv(t)
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			return string(out)
		}
		run("init", "-lockfile=readonly")
		assert.Contains(t, run("plan", "-var-file="+f.spec.Clean().VariableFiles[0]), "from-windows")
	}
}

func TestABrokenCommitHasFaultsWithTheFixAndStillAnArchive(t *testing.T) {
	f := newFixture(t)
	valid := files{"infra/main.tf": "", "infra/b.tf": call("a", "../a", ""), "a/main.tf": "", "env/prod.tfvars": ""}
	const tooOld = `provider "random" { version = "< 1" }`
	terraformLock := testenv.Engines(t)[1].LockFile(t, "random")
	for want, broken := range map[string]files{
		`^infra/main.tf:2: Unclosed`:               {"infra/main.tf": "\nlocals {"},
		`^a/main.tf:1: Unsupported block type`:     {"a/main.tf": "resourc {}"},
		`^env/prod.tfvars:2: .*expression`:         {"env/prod.tfvars": "\na ="},
		`^infra/terraform.tfvars:1: Unexpected`:    {"infra/terraform.tfvars": "a {}"},
		`^infra/.terraform.lock.hcl:1: `:           {"a/main.tf": random, lockFile: "<<<<<<< HEAD"},
		`locks .*/random .* needs < 1`:             {"a/main.tf": tooOld, lockFile: terraformLock},
		`working directory of git`:                 {"a/main.tf": call("x", "./.terraform", ""), "a/.terraform/a.tf": ""},
		`is outside the repository`:                {"a/main.tf": call("x", "../../x", "")},
		`without configuration files`:              {"a/main.tf": call("x", "../missing", "")},
		`asks for "< 1", which rules out opentofu`: {"a/main.tf": `terraform { required_version = "< 1" }`},
	} {
		f.repo.Git("rm", "-rqf", "--ignore-unmatch", ".")
		all := maps.Clone(valid)
		maps.Copy(all, broken)
		c := f.push(all)
		if assert.Len(t, c.Faults, 1, want) {
			assert.Regexp(t, want, c.Faults[0].String())
		}
		assert.Equal(t, all["a/main.tf"], string(f.saved(c)["a/main.tf"].Data), want)
	}
}

func TestAMissingRootModuleOrVariableFileIsAFault(t *testing.T) {
	c := newFixture(t).push(files{"main.tf": ""})
	require.Len(t, c.Faults, 2)
	assert.Contains(t, c.Faults[0].Message, `no configuration for opentofu in "/infra"`)
	assert.Equal(t, "env/prod.tfvars", c.Faults[1].File)
}

func TestCallsToTheLibraryAreSeparatedFromAllOthers(t *testing.T) {
	f, ref := newFixture(t), "?ref="+strings.Repeat("a", 40)
	c := f.push(files{
		"env/prod.tfvars": "",
		"infra/main.tf": call("a", "../a", "") + call("b", "plangate.example.com/library/network/any", `"1.2.0"`) +
			call("c", "Plangate.Example.com:443/acme/Network/azurerm//sub", `"= v1.2.0"`) +
			call("d", "plangate.example.com.example.org/library/network/any", `"1.2.0"`) +
			call("f", "plangate.example.com/library/network/any", `"~> 1.2"`) +
			call("e", "plangate.example.com:8443/library/network/any", `"1.2.0"`),
		"a/main.tf": call("a", "plangate.example.com/library/db/any", `"2.0.0-rc.1"`) + call("b", "a/b/c", `"1.0.0"`) +
			call("c", "git::https://user:token@git.example.com/m.git"+ref+"&sshkey=secret", ""),
	})
	assert.Empty(t, c.Faults)
	assert.Equal(t, []module.Pin{{Module: "db", Version: "2.0.0-rc.1"}, {Module: "network", Version: "1.2.0"}},
		c.Library)
	assert.Equal(t, []checkout.Range{{Module: "network", Constraint: "~> 1.2"}}, c.Ranges)
	assert.Equal(t, []string{
		"a/b/c", "git::https://git.example.com/m.git" + ref,
		"plangate.example.com.example.org/library/network/any", "plangate.example.com:8443/library/network/any",
	}, c.Remote)

	var many strings.Builder
	for i := range 301 {
		many.WriteString(call(fmt.Sprint("m", i), fmt.Sprintf("a/m%d/c", i), `"1.0.0"`))
	}
	c = f.push(files{"infra/main.tf": many.String()})
	require.Len(t, c.Faults, 1)
	assert.Contains(t, c.Faults[0].Message, "more than 300 different modules")
}

func TestASpecMayNotLeadOutsideTheRepository(t *testing.T) {
	f := newFixture(t)
	f.spec.VariableFiles = []string{"../a.tfvars", "../../a.tfvars", "/a.tfvars", `C:\a.tfvars`, "", ".."}
	var faults problem.Fields
	f.spec.Check("source", &faults)
	require.Len(t, faults, 5)
	assert.Equal(t, "source.variable_files[1]", faults[0].Name)

	f.spec.VariableFiles = nil
	_, err := f.Fetch(t.Context(), acme, f.spec, "main", f.engine)
	assert.Equal(t, "unknown_ref", problem.Code(err))
	f.spec.Path = "../infra"
	_, err = f.Fetch(t.Context(), acme, f.spec, f.repo.Commit(files{"main.tf": ""}), f.engine)
	assert.ErrorContains(t, err, "path: give a directory inside the repository")
}
