package manual

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// The tutorial is run as its reader would run it, with two exceptions. The test starts the program itself in place of
// `make dev`, and the service listens on a free port.
func TestTheTutorialWorksAsItIsWritten(t *testing.T) {
	t.Parallel()
	steps := tutorialSteps(t)
	start := regexp.MustCompile(`^(PLANGATE_DEV_TOKEN=\S+) make dev\n$`).FindStringSubmatch(steps[0].script)
	require.NotNil(t, start, "the tutorial's first command must start dev mode")
	url, greeting := startDev(t, start[1])
	useRealURL := strings.NewReplacer("http://"+settings.DefaultListen, url)
	requireLines(t, useRealURL.Replace(steps[0].output), greeting)

	reader := newTerminal(t)
	for _, step := range steps[1:] {
		output, exitCode := reader.run(t, useRealURL.Replace(step.script))
		require.Equal(t, step.exitCode, exitCode, "%s\n%s", step.script, output)
		requireLines(t, step.output, output)
	}
}

// step is a block of shell commands in the tutorial, with the output that is shown after it.
type step struct {
	script, output string
	// exitCode is 0, unless the block ends with a comment such as "# exits with 3".
	exitCode int
}

func tutorialSteps(t *testing.T) []step {
	t.Helper()
	exitComment := regexp.MustCompile(`# exits with (\d+)\n$`)
	var steps []step
	for _, block := range readPage(t, "docs/tutorial.md").codeBlocks() {
		if block.language == "text" && len(steps) > 0 {
			steps[len(steps)-1].output += block.text
			continue
		}
		require.Equal(t, "sh", block.language, "a block is either commands (sh) or their output (text)")
		next := step{script: block.text}
		if match := exitComment.FindStringSubmatch(block.text); match != nil {
			next.exitCode, _ = strconv.Atoi(match[1]) // The pattern admits only digits.
		}
		steps = append(steps, next)
	}
	require.Greater(t, len(steps), 1)
	return steps
}

// requireLines checks that each line which the tutorial shows is a line of the real output, in the same order. An
// ellipsis, together with the spaces around it, matches any text within the line.
func requireLines(t *testing.T, shown, output string) {
	t.Helper()
	ellipsis := regexp.MustCompile(` ?… ?`)
	rest := output
	for line := range strings.Lines(shown) {
		pattern := ellipsis.ReplaceAllString(regexp.QuoteMeta(strings.TrimSuffix(line, "\n")), ".*")
		match := regexp.MustCompile(`(?m)^` + pattern + `$`).FindStringIndex(rest)
		require.NotNil(t, match, "the tutorial shows %q, but the output is:\n%s", line, output)
		rest = rest[match[1]:]
	}
}

// startDev runs `plangate dev` with the offline OpenTofu until the test ends. It returns the service's address and
// what the program printed as it started.
func startDev(t *testing.T, tokenSetting string) (url, greeting string) {
	t.Helper()
	dev := exec.CommandContext(t.Context(), testenv.Binary(t), "dev", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	dev.Env = append(testenv.EngineEnv(t),
		tokenSetting, "PATH="+os.Getenv("PATH"), "PLANGATE_OPENTOFU_PATH="+testenv.Tool(t, "tofu"))
	dev.Stderr = t.Output()
	dev.Cancel = func() error { return dev.Process.Signal(os.Interrupt) }
	stdout, err := dev.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, dev.Start())
	t.Cleanup(func() { _ = dev.Wait() }) // Wait only reports that the test's context has ended.

	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		greeting += lines.Text() + "\n"
		if url, listening := strings.CutPrefix(lines.Text(), "Listening on "); listening {
			return url, greeting
		}
	}
	require.FailNow(t, "plangate dev ended before it listened", greeting)
	return "", ""
}

// terminal stands for the reader's second terminal. It starts in a directory that has bin/plangate, as the
// repository's root has after `make dev`.
type terminal struct{ home string }

func newTerminal(t *testing.T) terminal {
	t.Helper()
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, "bin"), 0o750))
	require.NoError(t, os.Symlink(testenv.Binary(t), filepath.Join(home, "bin", "plangate")))
	require.NoError(t, os.WriteFile(filepath.Join(home, "session"), nil, 0o600))
	return terminal{home: home}
}

// resumeSession gives a new shell the exported variables and the directory that the previous shell ended with. It
// also makes the first command that fails end the shell.
const resumeSession = `
. "$HOME/session"
trap '{ export -p; printf "cd %q\n" "$PWD"; } > "$HOME/session"' EXIT
set -e
`

// run runs one block of commands, and returns what a terminal would show.
func (term terminal) run(t *testing.T, script string) (output string, exitCode int) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "bash", "-c", resumeSession+script)
	shell.Dir = term.home
	shell.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + term.home, "TMPDIR=" + term.home, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Reader", "GIT_AUTHOR_EMAIL=reader@example.test",
		"GIT_COMMITTER_NAME=Reader", "GIT_COMMITTER_EMAIL=reader@example.test",
	}
	printed, err := shell.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return string(printed), shell.ProcessState.ExitCode()
}
