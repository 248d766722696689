package runner

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

var (
	// GitHub and Azure DevOps treat text that matches these patterns in a step's output as a command.
	lineCommand   = regexp.MustCompile(`(?m)^([\s\pZ]*):(:)`)
	inlineCommand = regexp.MustCompile(`(?i)(##)((?:vso)?\[)`)
)

// log writes the run's output for people to read in the CI. Everything is scrubbed of secrets before it is written.
type log struct {
	// runnerSecrets are the secrets of the runner itself, such as its tokens. A plan's scrubber does not know them.
	runnerSecrets []string
	// maskCommand returns the line that tells the CI to hide a secret. It is nil outside a CI.
	maskCommand func(secret string) string

	mu       sync.Mutex
	out      io.Writer
	scrubber *plan.Scrubber
	// forErrors is a scrubber for error messages. It is derived from scrubber when it is first needed.
	forErrors *plan.Scrubber
}

func newLog(out io.Writer, secrets []string, maskCommand func(string) string) *log {
	l := &log{out: out, runnerSecrets: secrets, maskCommand: maskCommand, scrubber: plan.NewScrubber()}
	l.mask(secrets)
	return l
}

// hide removes secrets from everything that this log prints from now on.
func (l *log) hide(secrets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scrubber.Add(secrets...)
	l.forErrors = nil
}

// mask hides secrets in this log, and also tells the CI to hide them in anything else that the job prints.
func (l *log) mask(secrets []string) {
	l.hide(secrets)
	if l.maskCommand == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, form := range plan.NewScrubber(secrets...).Values() {
		_, _ = fmt.Fprintln(l.out, l.maskCommand(form))
	}
}

// useScrubber switches to the scrubber of a redacted plan, which knows the job's secrets and every value that the plan
// marks as sensitive.
func (l *log) useScrubber(scrubber *plan.Scrubber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	scrubber.Add(l.runnerSecrets...)
	l.scrubber, l.forErrors = scrubber, nil
}

func (l *log) scrub(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scrubber.Scrub(text)
}

// scrubError scrubs an error message that comes from an engine or a provider.
func (l *log) scrubError(text string) string {
	if text == "" {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.forErrors == nil {
		l.forErrors = l.scrubber.ForErrors()
	}
	return l.forErrors.Scrub(text)
}

func (l *log) printf(format string, args ...any) {
	text := neutralize(l.scrub(fmt.Sprintf(format, args...)))
	l.mu.Lock()
	defer l.mu.Unlock()
	// A log that cannot be written is no reason to stop an apply.
	_, _ = fmt.Fprintln(l.out, text)
}

// neutralize removes control characters and breaks up CI commands, so that text written by users cannot control the
// terminal or the CI system.
func neutralize(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, text)
	return inlineCommand.ReplaceAllString(lineCommand.ReplaceAllString(text, "$1: $2"), "$1 $2")
}
