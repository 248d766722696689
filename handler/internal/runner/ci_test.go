package runner

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestEachCIIsToldToMaskEverySecretLineByLine(t *testing.T) {
	for azureDevOps, want := range map[bool][2]string{
		false: {"::add-mask::", "%25"}, true: {"##vso[task.setsecret]", "%AZP25"},
	} {
		d := newDeployment(t, testenv.Engines(t)[0])
		d.azureDevOps = azureDevOps
		d.credentials.Secrets = []string{"{\r\n" + marker + "-one%0A\r\n" + marker + "-two\r\n}"}
		op := d.operation("::error::unknown", rootmodule.Spec{})
		op.job.Source = &protocol.Source{Secrets: map[string]json.RawMessage{"a": []byte(`["` + marker + `-variable"]`)}}
		op.job.Title = "##vso[task.complete]\n::stop-commands::x"
		require.Error(t, op.run(t.Context()))
		for _, secret := range []string{"-one" + want[1] + "0A", "-two", "-variable", "-bearer"} {
			assert.Contains(t, op.masked, want[0]+marker+secret)
		}
		assert.NotContains(t, op.masked, want[0]+"{")
		assert.NotRegexp(t, `(?m)^::|##vso\[`, op.log)
		assert.Contains(t, op.result.Error, "does not know jobs of the kind")
	}
}

func TestOutsideACINoSecretIsPrintedForMasking(t *testing.T) {
	d := anyDeployment(t)
	d.env, d.credentials.Secrets = []string{"GITHUB_ACTIONS="}, []string{marker + "-secret"}
	op := d.operation("unknown", rootmodule.Spec{})
	require.Error(t, op.run(t.Context()))
	assert.Empty(t, op.masked)
}

func TestAnEntraTokenComesFromAVariableOrAfreshFromACommand(t *testing.T) {
	d := anyDeployment(t)
	for _, setting := range []string{"TOKEN=signed", "TOKEN_COMMAND=echo >> " + d.path("calls") + "; echo signed"} {
		d.azureDevOps, d.env = true, []string{"SYSTEM_OIDCREQUESTURI=", "SYSTEM_ACCESSTOKEN=", "PLANGATE_ENTRA_" + setting}
		op := d.operation("unknown", rootmodule.Spec{})
		require.Error(t, op.run(t.Context()))
		assert.NotNil(t, op.result)
	}
	assert.GreaterOrEqual(t, len(content(t, d.path("calls"))), 2, "one for the claim, and one for the result")

	err := Run(t.Context(), []string{"TF_BUILD=True"}, io.Discard)
	assert.ErrorContains(t, err, "SYSTEM_ACCESSTOKEN: is not set. Pass $(System.OidcRequestUri)")
}

// release returns a zip file with a script that runs the real engine. Packing the engine itself would take seconds.
func release(t *testing.T, engine testenv.Engine, program string) []byte {
	var packed bytes.Buffer
	files := zip.NewWriter(&packed)
	file, err := files.Create(program)
	require.NoError(t, err)
	_, err = io.WriteString(file, "#!/bin/sh\nexec '"+engine.Path+`' "$@"`)
	require.NoError(t, err)
	require.NoError(t, files.Close())
	return packed.Bytes()
}

func TestAnEngineThatIsNotInstalledIsDownloadedByChecksum(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		const platform = runtime.GOOS + "_" + runtime.GOARCH
		program, host, folder, installed := "terraform", "releases.hashicorp.com", "/terraform/", d.path("missing")
		if d.engine.Name == protocol.OpenTofu {
			program, host, folder = "tofu", "github.com", "/opentofu/opentofu/releases/download/v"
			installed = testenv.Tool(t, "terraform")
		}
		data, file := release(t, d.engine, program), "/"+program+"_"+d.engine.Version+"_"+platform+".zip"
		files := http.NewServeMux()
		files.Handle(host+folder+d.engine.Version+file, http.RedirectHandler("https://mirror.test/a"+file, http.StatusFound))
		files.HandleFunc("mirror.test/a"+file, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) })
		d.cloud.Mount(host, files)
		d.cloud.Mount("mirror.test", files)
		d.engine.Path = installed

		right := map[string]string{platform: archive.Digest(data)}
		for want, download := range map[string]protocol.Download{
			"The verdict":                 {Checksums: right},
			"was reviewed, so it is not":  {Checksums: map[string]string{platform: "0"}, Mirror: "https://mirror.test/a/"},
			"404 Not Found":               {Checksums: right, Mirror: "https://mirror.test/b"},
			"not an https:// address":     {Checksums: right, Mirror: "http://mirror.test/a"},
			"no checksum for " + platform: {},
		} {
			op := d.operation(protocol.Plan, d.plain())
			op.job.Download = &download
			assert.Equal(t, want == "The verdict", op.run(t.Context()) == nil)
			assert.Contains(t, op.log, want)
		}
	})
}

// process returns a command that starts the real plangate binary, as a CI would.
func (o *operation) process() *exec.Cmd {
	server := httptest.NewServer(o.routes())
	o.t.Cleanup(server.Close)
	cmd := exec.CommandContext(o.t.Context(), testenv.Binary(o.t), "runner")
	cmd.Env = append(o.environ(server.URL), "PLANGATE_"+strings.ToUpper(o.engine.Name)+"_PATH="+o.engine.Path)
	return cmd
}

func TestTheSignalsOfACanceledRunLeaveTheStateSavedAndUnlocked(t *testing.T) {
	d := anyDeployment(t)
	op := d.operation(protocol.Apply, d.fragile("touch "+d.path("started")+"; exec sleep 120"))
	runner := op.process()
	require.NoError(t, runner.Start())
	require.Eventually(t, func() bool {
		_, err := os.Stat(d.path("started"))
		return err == nil
	}, 2*time.Minute, 20*time.Millisecond)
	require.NoError(t, runner.Process.Signal(os.Interrupt))
	require.NoError(t, runner.Process.Signal(syscall.SIGTERM))
	require.Error(t, runner.Wait())

	op.mu.Lock()
	defer op.mu.Unlock()
	assert.Equal(t, "create finished", op.outcomes()["a.terraform_data.first"])
	assert.Equal(t, protocol.Canceled, op.result.Outcome)
	assert.Contains(t, content(t, d.path("state")), `"first"`)
	assert.NoFileExists(t, d.path(".state.lock.info"))
}
