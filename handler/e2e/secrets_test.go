package e2e

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	connectionMarker = "MARKER-of-the-connection-7f3a"
	inputMarker      = "MARKER-of-the-input-91bc"
)

// leakyModule does what it can to spread both secrets, short of storing the connection's.
const leakyModule = `
variable "password" { type = string }
variable "proof" { type = string }
resource "terraform_data" "copy" { input = { url = "postgres://app:${var.password}@db" } }
resource "terraform_data" "echo" {
  input = terraform_data.copy.output.url
  provisioner "local-exec" { command = "printf %s \"$API_TOKEN\" | cksum > ${var.proof}; echo $API_TOKEN" }
}
resource "terraform_data" "fail" {
  input = terraform_data.echo.id
  provisioner "local-exec" { command = "echo $API_TOKEN; test -e ${var.proof}.seen || ! touch ${var.proof}.seen" }
}
output "url" { value = terraform_data.copy.output.url }
`

// spy stands in front of the engine, and keeps its arguments, those of the runner, and each saved plan.
const spy = `#!/bin/sh
echo "$@" >> %[1]s/arguments
ps -ww -o args= -p $PPID >> %[1]s/arguments
for last; do :; done
if [ "$1" = apply ]; then cp "$last" %[1]s/saved-$$.zip; fi
exec %[2]s "$@"
`

func TestMarkerSecretsAreFoundNowhere(t *testing.T) {
	t.Parallel()
	data, memory, spied, proof := t.TempDir(), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "proof")
	engine := filepath.Join(t.TempDir(), "tofu")
	require.NoError(t, os.WriteFile(engine, fmt.Appendf(nil, spy, spied, testenv.Tool(t, "tofu")), 0o700))
	admin, stop := startDev(t, data, "PLANGATE_OPENTOFU_PATH="+engine, "PLANGATE_MEMORY_DIR="+memory,
		"PLANGATE_LOG_LEVEL=debug")
	var answers bytes.Buffer
	ask := func(call string, body any) { answers.Write(devtest.Answer[json.RawMessage](admin, call, body)) }

	admin.Publish("leaky", map[string]string{"main.tf": leakyModule})
	ask("POST /connections", object{"name": "api", "kind": "env", "secrets": object{"API_TOKEN": connectionMarker}})
	admin.Deploy("app", with(devtest.Definition("dev"), "connections", object{"main": object{"connection": "api"}}))
	ask("POST "+resources,
		with(devtest.Resource("db", "leaky", object{"proof": proof}), "secret_inputs", object{"password": inputMarker}))
	assert.Contains(t, admin.Apply(admin.Plan("app"), operation.Failed).Message, "[redacted]",
		"the error quoted the secret")
	last := admin.Apply(admin.Approve(admin.Plan("app")), operation.Applied)
	for n := 1; n <= last.Number; n++ {
		for _, part := range []string{"", "/plan", "/evidence"} {
			ask(fmt.Sprintf("GET /deployments/app/operations/%d%s", n, part), nil)
		}
	}
	for _, path := range strings.Fields(`connections connections/api evidence deployments deployments/app
		deployments/app/resources/db deployments/app/revisions/2 deployments/app/outputs deployments/app/evidence`) {
		ask("GET /"+path, nil)
	}
	logs := stop()

	sum := exec.CommandContext(t.Context(), "cksum")
	sum.Stdin = strings.NewReader(connectionMarker)
	want, err := sum.Output()
	require.NoError(t, err)
	require.Equal(t, string(want), read(t, proof), "the connection's secret reached the engine")

	places := map[string][]byte{"answers": answers.Bytes(), "logs": logs}
	for _, dir := range []string{data, memory, spied} {
		collect(t, dir, places)
	}
	var saved, states int
	for name, content := range places {
		assert.False(t, holds(content, connectionMarker), "the connection's secret is in %s", name)
		switch {
		case strings.Contains(name, "saved-"):
			saved++
		case strings.HasPrefix(name, filepath.Join(data, "state")):
			states += bytes.Count(content, []byte(inputMarker))
		default:
			assert.False(t, holds(content, inputMarker), "the secret input is in %s", name)
		}
	}
	assert.Positive(t, saved, "saved plans were searched")
	assert.Positive(t, states, "a secret input that is not ephemeral is in the state, so the search can find one")
	assert.Contains(t, read(t, filepath.Join(spied, "arguments")), "plangate runner")
	assert.Contains(t, string(logs), "msg=request")
}

// holds looks for a marker as it is, and in base64 at each of the three alignments.
func holds(content []byte, marker string) bool {
	for shift := range 3 {
		part := marker[shift:]
		if bytes.Contains(content, []byte(base64.StdEncoding.EncodeToString([]byte(part[:len(part)/3*3])))) {
			return true
		}
	}
	return bytes.Contains(content, []byte(marker))
}

// collect adds every file below a directory, with gzip and zip files unpacked.
func collect(t *testing.T, dir string, places map[string][]byte) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content := []byte(read(t, path))
		places[path] = content
		if plain, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			places[path+" unpacked"], err = io.ReadAll(plain)
			return err
		}
		if files, err := zip.NewReader(bytes.NewReader(content), int64(len(content))); err == nil {
			for _, file := range files.File {
				places[path+"/"+file.Name], _ = fs.ReadFile(files, file.Name)
			}
		}
		return nil
	}))
}
