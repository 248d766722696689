package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// tokenPath is where local runners get their workload tokens.
const tokenPath = "/dev/token"

// stopGrace is how long an interrupted runner gets to release the state lock and report its result.
const stopGrace = 20 * time.Second

// Launcher runs one runner until it exits, with the environment variables that a CI system would give it. Canceling the
// context interrupts the runner.
type Launcher func(ctx context.Context, variables []string, log io.Writer) error

// ChildProcess returns a launcher that runs `PROGRAM runner`. The child inherits only the variables of environ that a
// runner needs, so it never sees the admin's token.
func ChildProcess(program string, environ []string) Launcher {
	inherited := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{
			"PATH", "HOME", "TMPDIR", "LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
			"TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR",
			"PLANGATE_OPENTOFU_PATH", "PLANGATE_TERRAFORM_PATH", "PLANGATE_MEMORY_DIR",
		}, strings.ToUpper(name))
	})
	return func(ctx context.Context, variables []string, log io.Writer) error {
		command := exec.CommandContext(ctx, program, "runner")
		command.Env = slices.Concat(inherited, variables)
		command.Stdout, command.Stderr = log, log
		command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
		command.WaitDelay = stopGrace
		detach(command)
		return command.Run()
	}
}

// runners is a minimal CI platform for dev mode. Its runs use the full runner protocol, with tokens from its own
// issuer.
type runners struct {
	url, dir string
	launch   Launcher
	issuer   *devauth.Issuer

	mu      sync.Mutex
	runs    map[string]*run
	stopped bool
	running sync.WaitGroup
}

type run struct {
	dispatch.Run
	handle    string
	interrupt context.CancelFunc
}

func newRunners(o Options, key []byte) *runners {
	return &runners{
		url: o.URL, dir: o.Dir, launch: o.Launch, issuer: devauth.NewIssuer(o.Now, key), runs: map[string]*run{},
	}
}

func (*runners) Prepare(context.Context, string, *dispatch.Definition) error { return nil }

func (p *runners) Dispatch(ctx context.Context, _ dispatch.Target, ticket protocol.Ticket) (dispatch.Run, error) {
	id := store.NewID()
	if isSimulated(ticket.Handle) {
		// The id appears in pages, evidence and signed bundles, so it marks the result as simulated in all of them.
		id = "simulated-" + id
	}
	path := filepath.Join(p.dir, "runs", id+".log")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return dispatch.Run{}, fmt.Errorf("making the folder for logs: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return dispatch.Run{}, errors.New("dev mode is stopping")
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return dispatch.Run{}, fmt.Errorf("making the run's log: %w", err)
	}
	ctx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	r := &run{
		Run:       dispatch.Run{ID: id, URL: (&url.URL{Scheme: "file", Path: path}).String()},
		handle:    ticket.Handle,
		interrupt: interrupt,
	}
	p.runs[id] = r
	p.running.Go(func() {
		defer interrupt()
		ended := "success"
		if err := p.launch(ctx, p.variables(id, ticket), log); err != nil {
			ended = "failure"
			fmt.Fprintln(log, "The runner ended:", err)
		}
		_ = log.Close() // The run has ended, so there is no caller to return an error to.
		p.mu.Lock()
		defer p.mu.Unlock()
		r.Ended = ended
	})
	return r.Run, nil
}

func (p *runners) variables(id string, ticket protocol.Ticket) []string {
	return []string{
		"PLANGATE_URL=" + ticket.URL, "PLANGATE_HANDLE=" + ticket.Handle, "PLANGATE_NONCE=" + ticket.Nonce,
		"PLANGATE_WORK_DIR=" + filepath.Join(p.dir, "work"),
		"ACTIONS_ID_TOKEN_REQUEST_URL=" + p.url + tokenPath,
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + p.issuer.IssueRequestToken(id).Reveal(),
	}
}

func (p *runners) Identify(ctx context.Context, _ dispatch.Target, token secret.Value, _ string) (dispatch.Run, error) {
	id, err := p.issuer.Verify(ctx, token.Reveal(), p.url)
	return dispatch.Run{ID: id}, err
}

func (p *runners) Find(_ context.Context, _ dispatch.Target, handle, id string) (dispatch.Run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.runs[id]; id != "" && !known {
		// The run was started before dev mode restarted. If it were still alive, it would be sending heartbeats, and
		// the service would not be looking for it.
		return dispatch.Run{ID: id, Ended: "lost in a restart"}, nil
	}
	for _, r := range p.runs {
		if r.handle == handle && (id == "" || id == r.ID) {
			return r.Run, nil
		}
	}
	return dispatch.Run{}, dispatch.ErrNoRun
}

func (p *runners) Cancel(_ context.Context, _ dispatch.Target, id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, ok := p.runs[id]; ok {
		r.interrupt()
	}
	return nil
}

func (p *runners) stop() {
	p.mu.Lock()
	p.stopped = true
	for _, r := range p.runs {
		r.interrupt()
	}
	p.mu.Unlock()
	p.running.Wait()
}
