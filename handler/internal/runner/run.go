package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/runner/cache"
	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/runner/install"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

const (
	// callRetryTimeout is how long a callback is retried.
	callRetryTimeout = 2 * time.Minute
	// resultRetryTimeout is longer, because the operation's status becomes unknown if a granted apply reports no
	// result.
	resultRetryTimeout = 10 * time.Minute
	// shutdownGrace is how long a callback, or a read of the state, may continue after the runner is interrupted.
	shutdownGrace = 10 * time.Second
)

var (
	errRefused  = errors.New("the service refused the plan")
	errDeadline = errors.New("the work was not done by the operation's deadline")
)

// Run carries out the operation that the variables in environ name, and writes a log to out. Canceling ctx cancels the
// operation gracefully. The log and the returned error are scrubbed of every secret that the run knows.
func Run(ctx context.Context, environ []string, out io.Writer) error {
	s, err := readSettings(environ)
	if err != nil {
		return err
	}
	return newRun(s, out).execute(ctx, protocol.NewKey)
}

// run is the state of one operation on the runner.
type run struct {
	settings
	log   *log
	cache *cache.Cache
	// identify holds a function for each engine name that returns the installed program. The programs are asked for
	// their versions in the background at start-up.
	identify map[string]func() (engine.Program, error)

	key         *protocol.PrivateKey
	nonce       string
	job         protocol.Job
	credentials protocol.Credentials

	workspace *workspace
	packages  *install.Packages
	// resolved lists the modules and providers that were installed. It is set after init.
	resolved  resolution.Resolution
	checkData []string
	code      plan.Code
	// source is set for a root module from a repository.
	source *source
	// relay is set if the operation signs in to Azure with the CI's token.
	relay *relay
	// identity holds the variables that point a program at the relay.
	identity map[string]string
	// stepResults has the result of each step that has run, and stepSecrets the credentials that steps have made.
	stepResults []protocol.StepReport
	stepSecrets []string
	// initialized is true once init has succeeded, after which the engine can read the state.
	initialized bool
	engine      *engine.Engine
	// state is set once it has been read, after an apply or a failure.
	state *engine.State
	// unscrubbable is an engine failure that may quote secrets which the runner cannot recognise, because the plan or
	// state that marks them could not be read. Its text is not sent to the service.
	unscrubbable *engine.Failure
	// guardrails returns the job's guardrails, and waits until they are compiled.
	guardrails func() ([]evaluator.Guardrail, error)
	// planned is the plan with its real values, which never leave the runner.
	planned *plan.Plan
	// granted lists the changes of the plan, once the service has granted it.
	granted []engine.Change
}

func newRun(s settings, out io.Writer) *run {
	s.client.RetryTimeout = callRetryTimeout
	log := newLog(out, s.secrets, s.platform.maskCommand)
	return &run{settings: s, log: log, cache: cache.New(s.cacheDir, log.printf), nonce: s.ticket.Nonce}
}

func (r *run) execute(ctx context.Context, newKey func() (*protocol.PrivateKey, error)) error {
	var background sync.WaitGroup
	defer background.Wait()
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	r.warmUp(alive, &background)
	claimed, err := r.claim(ctx, newKey)
	if err != nil {
		return errors.New(neutralize(r.log.scrub(err.Error())))
	}
	heartbeat := newHeartbeat(ctx)
	defer heartbeat.close()
	interval := time.Duration(claimed.HeartbeatSeconds) * time.Second
	background.Go(func() { heartbeat.sendEvery(alive, r.client, interval, r.log) })

	result, err := r.runJob(heartbeat, claimed)
	// Clean up before reporting. The report may take minutes, and once it arrives the deployment's next operation can
	// start on this machine.
	r.cleanUp()
	if result != nil {
		return r.reportResult(ctx, *result)
	}
	return err
}

// warmUp starts the work that can run in the background while the RSA key is generated.
func (r *run) warmUp(ctx context.Context, background *sync.WaitGroup) {
	// The token source caches the token. If this request fails, the claim asks again and reports the error.
	background.Go(func() { _, _ = r.tokens.Token(ctx) })
	r.identify = map[string]func() (engine.Program, error){}
	for name, program := range r.programs {
		identify := sync.OnceValues(func() (engine.Program, error) { return engine.Identify(ctx, program, r.environ) })
		r.identify[name] = identify
		background.Go(func() { _, _ = identify() })
	}
}

func (r *run) claim(ctx context.Context, newKey func() (*protocol.PrivateKey, error)) (protocol.ClaimAnswer, error) {
	var err error
	r.key, err = newKey()
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	if ctx.Err() != nil {
		return protocol.ClaimAnswer{}, errInterrupted
	}
	ctx, cancel := withShutdownGrace(ctx)
	defer cancel()
	answer, err := r.client.Claim(ctx, r.nonce, r.key.Public())
	if err != nil {
		return answer, fmt.Errorf("claiming the operation: %w", err)
	}
	r.nonce = answer.Nonce
	return answer, nil
}

// runJob returns the result to report. The result is nil if the service's answer to the plan has already ended the
// operation.
func (r *run) runJob(heartbeat *heartbeat, claimed protocol.ClaimAnswer) (*protocol.Result, error) {
	if err := r.openJob(claimed); err != nil {
		return r.failBeforeApply(heartbeat, err), nil
	}
	r.log.printf("%s: %s with %s %s", r.job.Title, r.job.Kind, r.job.Engine.Name, r.job.Engine.Version)
	ctx, cancel := r.untilDeadline(heartbeat.planning)
	defer cancel()
	switch r.job.Kind {
	case protocol.Plan, protocol.Apply:
		return r.planAndApply(ctx, heartbeat)
	case protocol.Unlock:
		return r.resultWithoutPlan(ctx, heartbeat, r.unlock(ctx)), nil
	case protocol.Resolve:
		resolved, err := r.resolve(ctx)
		result := r.resultWithoutPlan(ctx, heartbeat, err)
		result.Resolution = resolved
		return result, nil
	case protocol.Validate:
		findings, err := r.validate(ctx)
		result := r.resultWithoutPlan(ctx, heartbeat, err)
		result.Findings = findings
		return result, nil
	default:
		err := fmt.Errorf("this runner does not know jobs of the kind %.40q: use the same version as the service", r.job.Kind)
		return r.failBeforeApply(heartbeat, err), nil
	}
}

func (r *run) untilDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.job.Deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, r.job.Deadline, errDeadline)
}

// planAndApply plans, submits the plan, and applies it if the service grants that. ctx limits only the planning.
func (r *run) planAndApply(ctx context.Context, heartbeat *heartbeat) (*protocol.Result, error) {
	report, changes, err := r.plan(ctx)
	if err != nil {
		return r.failBeforeApply(heartbeat, err), nil
	}
	answer, err := r.submit(heartbeat.interrupt, report)
	for err == nil && answer.HoldSeconds > 0 {
		err = heartbeat.waitToResubmit(time.Duration(answer.HoldSeconds) * time.Second)
		if err == nil {
			answer, err = r.submit(heartbeat.interrupt, report)
		}
	}
	switch {
	case err != nil:
		return r.failBeforeApply(heartbeat, err), nil
	case answer.Grant == "" && answer.Refused:
		return nil, errRefused
	case answer.Grant == "":
		return nil, nil
	}
	r.granted = changes
	if err := r.checkGrant(answer, report.SavedPlan); err != nil {
		return r.failBeforeApply(heartbeat, err), nil
	}
	if err := context.Cause(heartbeat.applying); err != nil {
		return r.failBeforeApply(heartbeat, err), nil
	}
	return r.apply(heartbeat), nil
}

func (r *run) openJob(claimed protocol.ClaimAnswer) error {
	if err := r.openEnvelope(claimed.Credentials, protocol.PurposeCredentials, &r.credentials); err != nil {
		return err
	}
	if err := r.openEnvelope(claimed.Input, protocol.PurposeInput, &r.job); err != nil {
		return err
	}
	err := r.repackCertificate()
	r.log.mask(r.jobSecrets())
	return err
}

func (r *run) openEnvelope(envelope string, purpose protocol.Purpose, into any) error {
	return r.key.Open(envelope, r.ticket.Handle, purpose, time.Now(), into)
}

// submit sends the plan to the service. A cancel that arrives by heartbeat does not abort the call, because only the
// answer to this call carries the next nonce and the operation's status.
func (r *run) submit(ctx context.Context, report protocol.PlanReport) (protocol.PlanAnswer, error) {
	ctx, cancel := withShutdownGrace(ctx)
	defer cancel()
	answer, err := r.client.Plan(ctx, r.nonce, report)
	if err != nil {
		return answer, fmt.Errorf("submitting the plan: %w", err)
	}
	r.nonce = answer.Nonce
	r.log.printf("%s", answer.Message)
	return answer, nil
}

func (r *run) cleanUp() {
	r.cache.Trim()
	if r.relay != nil {
		r.relay.close()
	}
	if r.workspace == nil {
		return
	}
	if err := r.workspace.close(); err != nil {
		r.log.printf("Warning: the run's files could not all be removed: %v", err)
	}
}

func (r *run) reportResult(ctx context.Context, result protocol.Result) error {
	ctx, cancel := withShutdownGrace(ctx)
	defer cancel()
	client := *r.client
	client.RetryTimeout = resultRetryTimeout
	if err := client.Result(ctx, r.nonce, result); err != nil {
		return fmt.Errorf("the outcome is %q, but the service could not be told: %s",
			result.Outcome, neutralize(r.log.scrub(err.Error())))
	}
	switch result.Outcome {
	case protocol.Succeeded:
		return nil
	case protocol.Canceled:
		return errCanceled
	default:
		return errors.New("the operation failed")
	}
}

// withShutdownGrace returns a context that ends [shutdownGrace] after ctx ends.
func withShutdownGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })
	return graceful, func() {
		stop()
		cancel()
	}
}
