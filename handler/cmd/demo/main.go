// Demo starts plangate dev in a temporary directory, and runs the demo scenario against it. Run it with `make demo`,
// which first builds the service and installs OpenTofu with its providers.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/cmd/demo/scenario"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	started := time.Now()
	tools, err := filepath.Abs(".tools")
	if err != nil {
		return err
	}
	// Without this CLI configuration, the engine would download providers from the public registry.
	if _, err := os.Stat(filepath.Join(tools, "terraformrc")); err != nil {
		return fmt.Errorf("run `make demo` in the repository's root: %w", err)
	}
	dir, err := os.MkdirTemp("", "plangate-demo-")
	if err != nil {
		return err
	}
	token := secret.New(rand.Text())
	url, stopService, err := startService(ctx, tools, filepath.Join(dir, "data"), token)
	if err != nil {
		return err
	}
	fmt.Printf("plangate dev is at %s. Every step below is a call to its API, and every run is real OpenTofu.\n", url)

	clients := map[string]client.Client{}
	for _, login := range devauth.NewIdentities(token).List() {
		clients[login.Identity.Subject] = client.Client{URL: url, Token: login.Token}
	}
	clientFor := func(identity string) client.Client { return clients[identity] }
	demo := scenario.Scenario{As: clientFor, Dir: dir, Out: os.Stdout}
	err = demo.Run(ctx)
	stopService()
	if err != nil {
		return fmt.Errorf("%w\nIts files are kept in %s", err, dir)
	}
	fmt.Printf("\nDone in %.0f s. What was applied is what was reviewed. To try it yourself: make dev\n",
		time.Since(started).Seconds())
	return os.RemoveAll(dir)
}

// startService runs the built binary, and returns once it listens.
func startService(ctx context.Context, tools, data string, token secret.Value) (url string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	service := exec.CommandContext(ctx, filepath.Join("bin", "plangate"), "dev", "--listen", "127.0.0.1:0", "--data", data)
	service.Env = []string{
		"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), "PLANGATE_DEV_TOKEN=" + token.Reveal(),
		"PLANGATE_OPENTOFU_PATH=" + filepath.Join(tools, "bin", "tofu"),
		"TF_CLI_CONFIG_FILE=" + filepath.Join(tools, "terraformrc"),
	}
	service.Stderr = os.Stderr
	service.Cancel = func() error { return service.Process.Signal(os.Interrupt) }
	stop = func() {
		cancel()
		_ = service.Wait() // It was interrupted on purpose, and has printed any error of its own.
	}
	var out io.Reader
	out, err = service.StdoutPipe()
	if err == nil {
		err = service.Start()
	}
	if err != nil {
		cancel()
		return "", nil, fmt.Errorf("starting plangate dev: %w", err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Listening on "); ok {
			return url, stop, nil
		}
	}
	stop()
	return "", nil, errors.New("plangate dev ended before it listened")
}
