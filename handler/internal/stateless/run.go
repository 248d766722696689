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

// run is one stateless plan or apply. All text about it, for the caller or for the log, is scrubbed by its methods.
type run struct {
	caller   octopus.Caller
	log      *slog.Logger
	detailed bool
	counter  *counter
	now      func() time.Time
	began    time.Time

	// secrets knows the credentials and every sensitive value found so far. planSecrets lists those found in the plan.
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

func (r *run) addPlanSecrets(planSecrets []string) {
	r.planSecrets = planSecrets
	r.secrets.Add(planSecrets...)
}

// responseText returns the engine's output for the caller, with only the credentials scrubbed. The engine hides
// sensitive values itself. Scrubbing them again would also remove a placeholder such as "username" wherever that word
// appears.
func (r *run) responseText() string {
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
	// Azure truncates long log entries, so each line is logged separately.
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
	case failure.IsNetworkError():
		return problem.New(problem.Upstream, "octopus_unreachable",
			"The plan failed three times on the network.\n\n%s", r.diagnostics(failure))
	}
	return problem.New(problem.Invalid, "plan_failed", "The plan failed.\n\n%s", r.diagnostics(failure))
}

// explainApply turns the failure of an apply into a problem. The problem lists what the apply has created, because no
// state records that.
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
	return problem.New(problem.Invalid, code, "The apply failed. %s\n\n%s", r.responseText(), cause)
}

// diagnostics returns the engine's errors, scrubbed and truncated. It scrubs first, because the scrubber would not
// recognise half of a secret.
func (r *run) diagnostics(failure *sandbox.Failure) string {
	text := r.secrets.Scrub(octopus.ExplainBlockedCall(failure.Diagnostics))
	if len(text) > maxDiagnostics {
		return strings.ToValidUTF8(text[:maxDiagnostics], "") + "\n(The rest is left out.)"
	}
	return text
}
