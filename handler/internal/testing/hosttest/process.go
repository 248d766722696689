package hosttest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is how long the host waits for a handler to answer at first, and to stop at last.
const patience = 30 * time.Second

// process is a running custom handler.
type process struct {
	url            *url.URL
	transport      *http.Transport
	stdout, stderr output
}

func start(t testing.TB, dir string, a app, settings []string) *process {
	t.Helper()
	p := &process{url: &url.URL{Scheme: "http", Host: freeAddress(t)}, transport: &http.Transport{}}
	// Not the test's context, which ends before the clean-ups that may still call the handler.
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	cmd := exec.CommandContext(ctx, filepath.Join(dir, a.executable), a.arguments...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &p.stdout, &p.stderr
	cmd.Env = append([]string{"FUNCTIONS_CUSTOMHANDLER_PORT=" + p.url.Port()}, settings...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	require.NoError(t, cmd.Start())

	running, ended := context.WithCancelCause(context.Background())
	go func() { ended(errors.Join(errors.New("the handler has ended"), cmd.Wait())) }()
	t.Cleanup(func() {
		p.transport.CloseIdleConnections()
		stop()
		<-running.Done()
		assert.True(t, cmd.ProcessState.Success(), "the handler ended with %s", cmd.ProcessState)
		assert.Empty(t, p.stderr.String(), "Azure counts stderr as errors")
		if t.Failed() {
			t.Log("The handler's log:\n", p.stdout.String())
		}
	})
	require.NoError(t, p.probe(running))
	return p
}

// probe takes any answer to GET / to mean ready.
func (p *process) probe(running context.Context) error {
	ctx, cancel := context.WithTimeout(running, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url.String(), nil)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		if answer, err := p.transport.RoundTrip(request); err == nil {
			return answer.Body.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return context.Cause(ctx)
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
