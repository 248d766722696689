// Package cli tests the command line against the whole service, and the API's surface as its document describes it.
package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// shell runs the real program as one person, in a home directory of their own.
type shell struct {
	t     *testing.T
	home  string
	env   []string
	stdin string
}

func newShell(t *testing.T, env ...string) shell { return shell{t: t, home: t.TempDir(), env: env} }

func shellOf(t *testing.T, w *devtest.World, identity string) shell {
	return newShell(t, "PLANGATE_URL="+w.URL, "PLANGATE_TOKEN="+w.Client(identity).Token.Reveal())
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) piping(text string) shell {
	s.stdin = text
	return s
}

// words splits a command line at spaces, except within quotes.
func words(line string) (all []string) {
	for _, m := range regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`).FindAllStringSubmatch(line, -1) {
		all = append(all, m[1]+m[2]+m[3])
	}
	return all
}

// stream is output that a test reads while the program writes it.
type stream struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// process is a command that has been started.
type process struct {
	t *testing.T
	*exec.Cmd
	out, err *stream
	// keyboard is set on a terminal, where out and err are one.
	keyboard *os.File
	drained  chan struct{}
}

func (s shell) prepare(line string) process {
	p := process{t: s.t, out: &stream{}, err: &stream{}}
	p.Cmd = exec.CommandContext(s.t.Context(), testenv.Binary(s.t), words(line)...)
	p.Dir, p.Env = s.home, append([]string{"HOME=" + s.home, "XDG_CONFIG_HOME=" + s.home, "TZ=UTC"}, s.env...)
	return p
}

func (s shell) start(line string) process {
	p := s.prepare(line)
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(s.stdin), p.out, p.err
	require.NoError(s.t, p.Start())
	return p
}

func (s shell) onTerminal(line string) process {
	p := s.prepare(line)
	keyboard, err := pty.Start(p.Cmd)
	require.NoError(s.t, err)
	p.keyboard, p.err, p.drained = keyboard, p.out, make(chan struct{})
	go func() {
		defer close(p.drained)
		defer keyboard.Close()
		_, _ = io.Copy(p.out, keyboard) // The end of the program reads as an error.
	}()
	return p
}

// await waits until the program has said something on standard error.
func (p process) await(text string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(p.err.String(), text); {
		require.True(p.t, time.Now().Before(deadline), "no %q in:\n%s", text, p.err)
		time.Sleep(10 * time.Millisecond)
	}
}

func (p process) answer(question, keys string) {
	p.t.Helper()
	p.await(question)
	_, err := p.keyboard.WriteString(keys)
	require.NoError(p.t, err)
}

type result struct{ out, err string }

func (p process) exits(code int) result {
	p.t.Helper()
	err := p.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(p.t, err)
	}
	if p.drained != nil {
		<-p.drained
	}
	require.Equal(p.t, code, p.ProcessState.ExitCode(), "%q\n%s\n%s", p.Args[1:], p.out, p.err)
	return result{p.out.String(), p.err.String()}
}

func (s shell) exits(code int, line string) result {
	s.t.Helper()
	return s.start(line).exits(code)
}

func (s shell) run(line string) result {
	s.t.Helper()
	return s.exits(0, line)
}

// json runs a command for a script, and returns its result with exact numbers.
func (s shell) json(line string) (answer object) {
	s.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(s.run(line + " --output json").out))
	decoder.UseNumber()
	require.NoError(s.t, decoder.Decode(&answer))
	require.False(s.t, decoder.More())
	return answer
}

// next returns the command that a command suggested.
func (r result) next(t *testing.T) string {
	t.Helper()
	m := regexp.MustCompile(`(?m)^Next: .*?plangate (.*)$`).FindStringSubmatch(r.err)
	require.NotNil(t, m, r.err)
	return m[1]
}
