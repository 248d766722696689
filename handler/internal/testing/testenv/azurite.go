package testenv

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// azuriteAccount holds the published name and key of every storage emulator.
	azuriteAccount = "DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;" +
		"AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==;"
	azuriteStartTimeout = 2 * time.Minute
	azuriteAttempts     = 3
	// exitWithStdin ends Azurite even if the test's process dies without its clean-ups, as it does on a timeout.
	exitWithStdin = "NODE_OPTIONS=--import=data:text/javascript,process.stdin.on('end',process.exit).resume()"
)

var azuriteServices = []string{"Blob", "Queue", "Table"}

// Azurite starts an empty, in-memory Azurite on loopback and returns its connection string. It stops with the test.
// A start takes seconds, so share one between subtests.
func Azurite(t testing.TB) string {
	t.Helper()
	// Another process may take a free port before Azurite binds it.
	for attempt := 1; ; attempt++ {
		connection, err := startAzurite(t)
		if err == nil || attempt == azuriteAttempts {
			require.NoError(t, err)
			return connection
		}
	}
}

func startAzurite(t testing.TB) (string, error) {
	t.Helper()
	connection := azuriteAccount
	args := []string{"--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"}
	for i, port := range freePorts(t, len(azuriteServices)) {
		flag := "--" + strings.ToLower(azuriteServices[i])
		args = append(args, flag+"Host", "127.0.0.1", flag+"Port", strconv.Itoa(port))
		connection += fmt.Sprintf("%sEndpoint=http://127.0.0.1:%d/devstoreaccount1;", azuriteServices[i], port)
	}

	// Not the test's context, which ends before the clean-ups that may still use the storage.
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, Tool(t, "azurite"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(slices.Clone(startEnv), func(v string) bool { return strings.HasPrefix(v, "AZURITE_") })
	cmd.Env = append(cmd.Env, exitWithStdin)
	t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
	})
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start(), "Azurite needs Node.js")

	defer time.AfterFunc(azuriteStartTimeout, kill).Stop()
	return connection, awaitListening(output)
}

// awaitListening reads Azurite's output until every service listens.
func awaitListening(output io.Reader) error {
	var said strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if strings.Count(said.String(), "successfully listening") == len(azuriteServices) {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return nil
		}
	}
	return fmt.Errorf("azurite stopped before it listened:\n%s", &said)
}

func freePorts(t testing.TB, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close() // Held until all are chosen, so that they differ.
		address, ok := listener.Addr().(*net.TCPAddr)
		require.True(t, ok)
		ports[i] = address.Port
	}
	return ports
}
