package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/cli/client"
)

// The exit codes other than 0, which [exitCodes] explains. Scripts rely on them.
const (
	exitFailed      = 1
	exitUnusable    = 2
	exitHeld        = 3
	exitDenied      = 4
	exitUnknown     = 5
	exitInterrupted = 130
)

// exitError ends the process with a code. Its message is safe to print, and may be empty.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return block(e.message, "  ") }
func (e exitError) ExitCode() int { return e.code }

func exit(code int, format string, args ...any) error {
	return exitError{code, fmt.Sprintf(format, args...)}
}

func unusable(format string, args ...any) error { return exit(exitUnusable, format, args...) }

// ending gives any error its exit code.
func ending(err error) error {
	if _, coded := errors.AsType[exitError](err); coded || err == nil {
		return err
	}
	switch {
	case errors.Is(err, context.Canceled):
		return exit(exitInterrupted, "Interrupted.")
	case problem.Is(err, problem.Unauthenticated):
		return exit(exitDenied, "%v\nSign in again with \"plangate login\", or check PLANGATE_TOKEN.", err)
	case problem.Is(err, problem.Forbidden):
		return exit(exitDenied, "%v", err)
	case problem.Is(err, problem.Invalid), problem.Is(err, problem.Malformed), problem.Is(err, problem.TooLarge):
		return exit(exitUnusable, "%v", err)
	case client.IsTemporary(err):
		return exit(exitUnknown, "%v", err)
	default:
		return exit(exitFailed, "%v", err)
	}
}

// inFlags rewords the API's faults in fields as faults in the flags that set them.
func (c *call) inFlags(err error) error {
	refusal, ok := problem.As(err)
	if !ok || len(refusal.Fields) == 0 {
		return err
	}
	lines := make([]string, len(refusal.Fields))
	for i, fault := range refusal.Fields {
		var flags []string
		for _, f := range c.flags {
			if f.path != "" && (f.path == fault.Name || strings.HasPrefix(f.path, fault.Name+".")) {
				flags = append(flags, "--"+f.name)
			} else if key, ok := f.keyIn(fault.Name); ok {
				flags = append(flags, "--"+f.name+" "+key)
			}
		}
		if len(flags) > 0 {
			fault.Name = strings.Join(flags, ", ")
		}
		lines[i] = fault.Name + ": " + fault.Message
	}
	return problem.New(refusal.Kind, refusal.Code, "%s%s", strings.Join(lines, "\n"), leftOut.FindString(refusal.Detail))
}

// leftOut finds the count of the faults that a refusal does not list.
var leftOut = regexp.MustCompile(`\nand \d+ more$`)

// keyIn returns the name that a flag gives to a faulty field within its object.
func (f field) keyIn(fault string) (key string, ok bool) {
	// A copy's --secret sets inputs as well as variables.
	if input, isInput := strings.CutPrefix(fault, "secret_inputs."); isInput && f.path == "secret_variables" {
		return input, f.kind == secrets
	}
	key, ok = strings.CutPrefix(fault, f.path+".")
	return key, ok && (f.kind == pairs || f.kind == secrets)
}
