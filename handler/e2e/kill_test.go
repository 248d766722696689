package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// halfApplied starts an apply that has made one object and waits in the second until dir has the file "go".
func halfApplied(t *testing.T, admin devtest.Person, dir string) operation.Detail {
	admin.Publish("slow", map[string]string{"main.tf": `
variable "dir" { type = string }
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  input = terraform_data.first.id
  provisioner "local-exec" {
    command     = "echo run >> runs; for i in $(seq 1200); do test -e go && exit; sleep 0.1; done"
    working_dir = var.dir
  }
}
`})
	admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("r", "slow", object{"dir": dir}))
	apply := admin.Start("app", devtest.ApplyOf(admin.Plan("app")))
	awaitFile(t, filepath.Join(dir, "runs"))
	return apply
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := os.Stat(path)
		return err == nil
	}, 2*time.Minute, 50*time.Millisecond)
}

func TestARunnerKilledInMidApplyLeavesUnknownAndAUsableState(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program := filepath.Join(dir, "plangate")
	require.NoError(t,
		os.WriteFile(program, []byte("#!/bin/sh\necho $$ > "+dir+"/pid\nexec "+testenv.Binary(t)+` "$@"`), 0o700))
	w := devtest.New(t, devtest.Options{Engine: protocol.OpenTofu, Program: program})
	admin := w.As("admin")
	apply := halfApplied(t, admin, dir)

	pid, err := strconv.Atoi(strings.TrimSpace(read(t, filepath.Join(dir, "pid"))))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	start := w.Clock.Now()
	w.Pass(5 * time.Minute)
	w.Clock.Set(start)

	assert.Equal(t, operation.Unknown, admin.Reread(apply).Status)
	assert.Equal(t, plan.Summary{Replace: 1}, admin.Plan("app").Plan.Summary, "the first object is in the state")
	assert.Equal(t, "run\n", read(t, filepath.Join(dir, "runs")))
}

func TestAServiceKilledInMidApplyLosesNothingAndNeverAppliesAgain(t *testing.T) {
	t.Parallel()
	dir, data := t.TempDir(), t.TempDir()
	service := devCommand(t, "127.0.0.1:0", data)
	url, _ := start(t, service, "Listening on ")
	apply := halfApplied(t, bearing(t, url, devToken), dir)
	require.NoError(t, service.Process.Kill())
	require.Error(t, service.Wait())

	// The runner carries on, and repeats its callbacks until there is a service again.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	_, stop := start(t, devCommand(t, strings.TrimPrefix(url, "http://"), data), "Listening on ")
	defer stop()
	admin := bearing(t, url, devToken)
	assert.Len(t, admin.Await(apply, operation.Applied).Changes, 2)
	assert.False(t, admin.Plan("app").Plan.HasChanges)
	assert.Equal(t, "run\n", read(t, filepath.Join(dir, "runs")))
}
