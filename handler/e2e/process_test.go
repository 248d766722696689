package e2e

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// startDev runs the real `plangate dev`, and returns its admin and a function that stops it and returns its output.
func startDev(t *testing.T, data string, env ...string) (devtest.Person, func() []byte) {
	t.Helper()
	url, stop := start(t, devCommand(t, "127.0.0.1:0", data, env...), "Listening on ")
	return bearing(t, url, devToken), stop
}

const devToken = "a-test-token"

func devCommand(t *testing.T, listen, data string, env ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), testenv.Binary(t), "dev", "--listen", listen, "--data", data)
	command.Env = append(append(devtest.RunnerEnv(t), "PLANGATE_DEV_TOKEN="+devToken), env...)
	return command
}

// start runs a server until it prints a line with a prefix, and returns the rest of that line.
func start(t *testing.T, command *exec.Cmd, prefix string) (string, func() []byte) {
	t.Helper()
	var printed, logged bytes.Buffer
	command.Stderr = &logged
	out, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	reader := bufio.NewReader(io.TeeReader(out, &printed))
	for {
		line, err := reader.ReadString('\n')
		if err != nil {
			require.FailNow(t, "the server ended", "%v\n%s%s", command.Wait(), &printed, &logged)
		}
		if _, rest, ok := strings.Cut(strings.TrimSpace(line), prefix); ok {
			drained := make(chan struct{})
			go func() {
				defer close(drained)
				_, _ = io.Copy(io.Discard, reader)
			}()
			return rest, func() []byte {
				require.NoError(t, command.Process.Signal(os.Interrupt))
				<-drained
				require.NoError(t, command.Wait(), logged.String())
				return append(printed.Bytes(), logged.Bytes()...)
			}
		}
	}
}

// serveEnv returns the settings of `plangate serve` but for its store. The user "first" is the admin of "main".
func serveEnv(issuers *authtest.Server) []string {
	return []string{
		"PLANGATE_URL=http://127.0.0.1:1", "PLANGATE_VAULT_KEY=" + vaultKey, "PLANGATE_AUDIENCES=plangate",
		`PLANGATE_OIDC_ISSUERS=[{"url": "` + issuers.URL + `", "tenant": "main"}]`, "PLANGATE_ADMINS=user:first",
	}
}

// startServe runs `plangate serve`, and returns its admin and a function that stops it and returns its output.
func startServe(t *testing.T, command *exec.Cmd, issuers *authtest.Server) (devtest.Person, func() []byte) {
	t.Helper()
	token := issuers.Issuer(issuers.URL).Token(authtest.Claims{"sub": "first", "aud": "plangate"})
	rest, stop := start(t, command, `"address":"`)
	address, _, _ := strings.Cut(rest, `"`)
	return bearing(t, "http://"+address, token), stop
}
