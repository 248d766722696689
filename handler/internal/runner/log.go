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
	// GitHub and Azure DevOps obey these when they meet them in a step's output.
	lineCommand   = regexp.MustCompile(`(?m)^([\s\pZ]*):(:)`)
	inlineCommand = regexp.MustCompile(`(?i)(##)((?:vso)?\[)`)
)

// log is what people read in the CI. Nothing reaches it unscrubbed.
type log struct {
	// own are the runner's secrets, which no plan knows of.
	own []string
	// maskCommand is nil outside a CI.
	maskCommand func(secret string) string

	mu       sync.Mutex
	out      io.Writer
	scrubber *plan.Scrubber
	// forErrors is made from scrubber when it is first needed.
	forErrors *plan.Scrubber
}

func newLog(out io.Writer, own []string, maskCommand func(string) string) *log {
	l := &log{out: out, own: own, maskCommand: maskCommand, scrubber: plan.NewScrubber()}
	l.mask(own)
	return l
}

func (l *log) hide(secrets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scrubber.Add(secrets...)
	l.forErrors = nil
}

// mask hides secrets here, and has the CI hide them too, in whatever else the job prints.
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

// adopt goes on with the scrubber of a redacted plan, which knows the job's secrets and those that the plan marks.
func (l *log) adopt(scrubber *plan.Scrubber) {
	l.mu.Lock()
	defer l.mu.Unlock()
	scrubber.Add(l.own...)
	l.scrubber, l.forErrors = scrubber, nil
}

func (l *log) clean(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scrubber.Scrub(text)
}

// cleanError is clean for what an engine or a provider says.
func (l *log) cleanError(text string) string {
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
	text := defuse(l.clean(fmt.Sprintf(format, args...)))
	l.mu.Lock()
	defer l.mu.Unlock()
	// A log that cannot be written is no reason to stop an apply.
	_, _ = fmt.Fprintln(l.out, text)
}

// defuse keeps users' text from steering the terminal or the CI system.
func defuse(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, text)
	return inlineCommand.ReplaceAllString(lineCommand.ReplaceAllString(text, "$1: $2"), "$1 $2")
}
