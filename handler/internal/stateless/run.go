package stateless

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
	"github.com/plangate/plangate/handler/internal/stateless/sandbox"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

const (
	maxDiagnostics = 16 << 10
	maxLoggedLines = 2000
)

// run is one plan or apply. Whatever is said of it, to the caller or the log, passes through here to be scrubbed.
type run struct {
	caller   octopus.Caller
	log      *slog.Logger
	detailed bool
	counter  *counter
	now      func() time.Time
	began    time.Time

	// secrets knows the credentials and every sensitive value met so far, of which planSecrets are the plan's.
	secrets     *plan.Scrubber
	planSecrets []string
	// text is what the engine printed.
	text string
}

func (s *Service) begin(caller octopus.Caller, action string, counter *counter) *run {
	return &run{
		caller:   caller,
		log:      s.log.With("action", action, "server", caller.Server.Host(), "user", caller.User),
		detailed: slices.Contains(s.settings.detailedHosts, caller.Server.Host()),
		counter:  counter,
		now:      s.now,
		began:    s.now(),
		secrets:  plan.NewScrubber(caller.Secrets()...),
	}
}

func (r *run) learn(planSecrets []string) {
	r.planSecrets = planSecrets
	r.secrets.Add(planSecrets...)
}

// answer returns the engine's text for the caller. The engine hides sensitive values itself, and scrubbing them by
// value would also remove a placeholder such as "username" wherever it is a word.
func (r *run) answer() string {
	credentials := slices.DeleteFunc(r.caller.Secrets(), func(s string) bool { return len(s) < minCredentialLength })
	return plan.NewScrubber(credentials...).Scrub(r.text)
}

// end counts and logs the outcome.
func (r *run) end(ctx context.Context, err error) {
	now := r.now()
	r.counter.add(now, err == nil)
	outcome, text := "succeeded", r.text
	if refusal, ok := problem.As(err); ok {
		outcome, text = refusal.Code, refusal.Detail
	} else if errors.Is(err, context.Canceled) {
		outcome = "abandoned"
	} else if err != nil {
		outcome = "failed"
	}
	r.log.InfoContext(ctx, "Stateless run ended", "outcome", outcome, "duration", now.Sub(r.began))
	if !r.detailed {
		return
	}
	// Azure cuts a long entry short, so each line is its own.
	lines := strings.FieldsFunc(r.secrets.Scrub(text), func(c rune) bool { return c == '\n' })
	for _, line := range lines[:min(len(lines), maxLoggedLines)] {
		r.log.InfoContext(ctx, "Stateless run detail", "line", line)
	}
}

func (r *run) explainPlan(err error) error {
	failure, ok := errors.AsType[*sandbox.Failure](err)
	switch {
	case !ok:
		return err
	case failure.Cause != nil:
		return failure.Cause
	case failure.OnNetwork():
		return problem.New(problem.Upstream, "octopus_unreachable",
			"The plan failed three times on the network.\n\n%s", r.diagnostics(failure))
	}
	return problem.New(problem.Invalid, "plan_failed", "The plan failed.\n\n%s", r.diagnostics(failure))
}

// explainApply says what now exists, because no state remembers it.
func (r *run) explainApply(err error) error {
	failure, ok := errors.AsType[*sandbox.Failure](err)
	if !ok {
		return err
	}
	code, cause := "apply_failed", r.diagnostics(failure)
	if limit, ok := problem.As(failure.Cause); ok {
		code, cause = limit.Code, limit.Detail
	}
	done := "No change was completed."
	if len(failure.Finished) > 0 {
		done = "These changes were made, and remain:\n  " + strings.Join(failure.Finished, "\n  ")
	}
	if len(failure.Unfinished) > 0 {
		done += "\nThese were begun and not completed; check them in Octopus:\n  " + strings.Join(failure.Unfinished, "\n  ")
	}
	r.text = done
	return problem.New(problem.Invalid, code, "The apply failed. %s\n\n%s", r.answer(), cause)
}

// diagnostics cuts after scrubbing, or half a secret could remain.
func (r *run) diagnostics(failure *sandbox.Failure) string {
	text := r.secrets.Scrub(octopus.ExplainFence(failure.Diagnostics))
	if len(text) > maxDiagnostics {
		return strings.ToValidUTF8(text[:maxDiagnostics], "") + "\n(The rest is left out.)"
	}
	return text
}
