package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	petModule = `resource "random_pet" "name" {}`
	// networkModule calls a module of the public registry by a range.
	networkModule = `
module "plan" {
  source  = "acme/addresses/any"
  version = "~> 1.0"
}
output "subnets" { value = { "db=1" = { id = module.plan.first } } }
`
)

// register makes a module whose repository has the tag v1.0.0.
func register(s shell, name string, files map[string]string) {
	repo := testenv.NewRepo(s.t)
	repo.Commit(files)
	repo.Git("tag", "v1.0.0")
	s.run("module create " + name + " --repository " + repo.Dir)
}

func TestAVersionIsResolvedApprovedAndMovedToANewerResolution(t *testing.T) {
	t.Parallel()
	registry := testenv.NewRegistry(t)
	publish := func(version string) {
		registry.Publish("acme/addresses/any", version,
			map[string]string{"main.tf": `output "first" { value = "from ` + version + `" }`})
	}
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu, RunnerEnv: registry.Env()})
	s := shellOf(t, w, "admin")
	register(s, "network", map[string]string{"main.tf": networkModule})

	failed := s.exits(1, "module version add network --ref v1.0.0")
	assert.Regexp(t, `(?s)The resolution failed.*acme/addresses/any`, failed.err)
	assert.Contains(t, s.run("module version show network 1.0.0").out, "Resolution 1: failed")
	publish("1.0.0")
	resolved := s.run(failed.next(t))
	assert.Regexp(t, `Remote modules \(1\)\n  - plan: \S*acme/addresses/any 1.0.0\n`, resolved.out)
	s.run(resolved.next(t))

	w.As("admin").Publish("note", map[string]string{"main.tf": noteModule})
	s.run("deployment create shop --environment dev --runner local --owner shop --project web")
	s.run("resource add shop net --module network")
	s.run(`resource add shop note --module note --ref 'text=net.subnets["db=1"].id'`)
	assert.Contains(t, s.run("apply shop --fresh").out, `input: "from 1.0.0"`)

	publish("1.1.0")
	const moves = "Providers and modules that move (1)\n"
	proposed := s.run("module version resolve network 1.0.0")
	assert.Contains(t, proposed.out, moves+"  - module plan: 1.0.0 → 1.1.0\n")
	assert.Equal(t, "module version approve-resolution network 1.0.0 3", proposed.next(t))
	s.run(s.run("module version show network 1.0.0").next(t))
	review := s.run("plan shop --upgrade").out
	assert.Contains(t, review, moves)
	assert.Contains(t, review, `input: "from 1.0.0" -> "from 1.1.0"`)
}

func TestAResolutionNeedNotBeWaitedForAndALockFileNeedsNoRunner(t *testing.T) {
	w := newShop(t)
	s := shellOf(t, w, "admin")
	register(s, "pet", map[string]string{"main.tf": petModule})
	s.run("runner create second --kind local")
	const add = "module version add pet --ref v1.0.0"
	undecided := s.exits(1, add)
	assert.Contains(t, undecided.err, "name one of local, second")
	assert.Equal(t, "module version resolve pet 1.0.0 --runner RUNNER", undecided.next(t))
	assert.Contains(t, s.exits(2, add+" --runner third").err, "--runner: ")

	s.run("tenant update --default-runner second")
	assert.Contains(t, s.run(s.run(add+" --detach").next(t)).out, `The runner "second" is resolving it.`)
	interrupted, overtaken := s.start(add), s.start(add)
	interrupted.await("is resolving it")
	overtaken.await("is resolving it")
	assert.NoError(t, interrupted.Process.Signal(os.Interrupt))
	assert.Contains(t, interrupted.exits(130).err, "plangate module version show pet 1.0.0")

	const resolve = "module version resolve pet 1.0.0 --lock-file -"
	assert.Contains(t, s.exits(2, resolve).err, "is empty")
	assert.Contains(t, s.piping(petModule).exits(2, resolve).err, "--lock-file: this locks no provider")
	locked := s.piping("\ufeff" + strings.ReplaceAll(testenv.LockFile(t, "random"), "\n", "\r\n")).run(resolve)
	assert.Contains(t, locked.out, "Providers (1)\n  - random "+testenv.Version(t, "random")+"\n")
	assert.Contains(t, overtaken.exits(1).err, "resolved it again meanwhile")
	s.run(locked.next(t))
}

func TestALargeVersionIsShownInBriefWithDetailOnRequest(t *testing.T) {
	w := newShop(t)
	s := shellOf(t, w, "admin")
	var code strings.Builder
	for i := range 100 {
		fmt.Fprintf(&code,
			"variable \"a%02d\" {\n  default = %d\n  description = %q\n}\noutput \"o%02[1]d\" { value = 1 }\n",
			i, i, strings.Repeat("A long story.\n", 100))
	}
	register(s, "large", map[string]string{"main.tf": code.String() + `
variable "zone" {
  type        = object({ name = string, replicas = optional(number, 3) })
  description = "Where it runs."
  validation {
    condition     = var.zone.replicas > 0
    error_message = "Give it a replica."
  }
}
resource "terraform_data" "setup" {
  provisioner "local-exec" { command = "true" }
}
`})
	const show = "module version show large 1.0.0"
	for _, line := range []string{"module version add large --ref v1.0.0", show} {
		got := s.run(line).out
		assert.Less(t, len(got), 8<<10)
		assert.Regexp(t, `Runs code \(1\)\n  - provisioner: local-exec`, got)
		assert.Regexp(t, `Inputs \(101\)\n.*\n  zone +object.*… +\(required\) +Where it runs.\n  a00 `, got)
		assert.Contains(t, got, "\n  and 61 more\n")
		assert.Contains(t, got, "  - o39\n  and 60 more\n")
	}
	assert.Contains(t, s.run(show+" --all").out, "  - o99\n")
	assert.Len(t, s.json(show)["variables"], 101)
	assert.Regexp(t, `(?s)replicas = optional\(number, 3\).*Where it runs.*replicas > 0.*Give it a replica`,
		s.run(show+" --input zone").out)
	assert.Equal(t, 100, strings.Count(s.run(show+" --input a99").out, "A long story."))
	assert.Contains(t, s.exits(2, show+" --input zones").err, `no input "zones"`)
	assert.Equal(t, 2, strings.Count(s.run("module version approve large 1.0.0").out, "\n"))
}
