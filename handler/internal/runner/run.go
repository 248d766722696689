package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/runner/install"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

const (
	// callPatience is how long a callback is repeated.
	callPatience = 2 * time.Minute
	// resultPatience is longer, because a granted apply without a result leaves the operation unknown.
	resultPatience = 10 * time.Minute
	// lastWords is how long a callback, or a look at the state, may still take once the runner is interrupted.
	lastWords = 10 * time.Second
)

var (
	errRefused  = errors.New("the service refused the plan")
	errDeadline = errors.New("the work was not done by the operation's deadline")
)

// Run carries out the operation that environ names, and writes a log for people to out. Ending ctx cancels the
// operation gracefully. The log and the error are scrubbed of every secret that the run has learnt of.
func Run(ctx context.Context, environ []string, out io.Writer) error {
	s, err := readSettings(environ)
	if err != nil {
		return err
	}
	return newRun(s, out).carryOut(ctx, protocol.NewKey)
}

// run is the state of one operation on the runner.
type run struct {
	settings
	log *log
	// identify holds, by engine, the answer to a question asked at start-up.
	identify map[string]func() (engine.Program, error)

	key         *protocol.PrivateKey
	nonce       string
	job         protocol.Job
	credentials protocol.Credentials

	workspace *workspace
	packages  *install.Packages
	// resolved is what has been installed, once the engine is initialised.
	resolved  resolution.Resolution
	checkData []string
	code      plan.Code
	// source is set for a root module from a repository.
	source *source
	// relay is set if the operation signs in to Azure with the CI's token.
	relay *relay
	// driver is the engine from the start. Engine is the same once it is initialised, and can therefore read the state.
	driver, engine *engine.Engine
	// state is set once it has been read, after an apply or a failure.
	state *engine.State
	// unscrubbable is a failure that may quote secrets whose marks are lost. The service is not told its words.
	unscrubbable *engine.Failure
	// guardrails waits until the job's guardrails are compiled.
	guardrails func() ([]evaluator.Guardrail, error)
	// planned is the plan with its real values, which never leave the runner.
	planned *plan.Plan
	// granted lists the changes of the plan, once the service has granted it.
	granted []engine.Change
}

func newRun(s settings, out io.Writer) *run {
	s.client.RetryTimeout = callPatience
	return &run{settings: s, log: newLog(out, s.secrets, s.platform.maskCommand), nonce: s.ticket.Nonce}
}

func (r *run) carryOut(ctx context.Context, newKey func() (*protocol.PrivateKey, error)) error {
	var background sync.WaitGroup
	defer background.Wait()
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()

	r.warmUp(alive, &background)
	claimed, err := r.claim(ctx, newKey)
	if err != nil {
		return errors.New(defuse(r.log.clean(err.Error())))
	}
	pulse := newPulse(ctx)
	defer pulse.release()
	background.Go(func() { pulse.beat(alive, r.client, time.Duration(claimed.HeartbeatSeconds)*time.Second, r.log) })

	result, err := r.operate(pulse, claimed)
	// Before the result, which may take minutes, and which lets the deployment's next operation start.
	r.cleanUp()
	if result != nil {
		return r.report(ctx, *result)
	}
	return err
}

// warmUp starts the work that can be done while the key is made.
func (r *run) warmUp(ctx context.Context, background *sync.WaitGroup) {
	// The source remembers the token. If this fails, the claim asks again and reports why.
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
	ctx, cancel := linger(ctx)
	defer cancel()
	answer, err := r.client.Claim(ctx, r.nonce, r.key.Public())
	if err != nil {
		return answer, fmt.Errorf("claiming the operation: %w", err)
	}
	r.nonce = answer.Nonce
	return answer, nil
}

// operate returns the result to report, or none if the service's answer to the plan has ended the operation.
func (r *run) operate(pulse *pulse, claimed protocol.ClaimAnswer) (*protocol.Result, error) {
	if err := r.openJob(claimed); err != nil {
		return r.untouched(pulse, err), nil
	}
	r.log.printf("%s: %s with %s %s", r.job.Title, r.job.Kind, r.job.Engine.Name, r.job.Engine.Version)
	ctx, cancel := r.untilDeadline(pulse.planning)
	defer cancel()
	switch r.job.Kind {
	case protocol.Plan, protocol.Apply:
		return r.planAndApply(ctx, pulse)
	case protocol.Unlock:
		return r.conclude(ctx, pulse, r.unlock(ctx)), nil
	case protocol.Resolve:
		resolved, err := r.resolve(ctx)
		result := r.conclude(ctx, pulse, err)
		result.Resolution = resolved
		return result, nil
	case protocol.Validate:
		findings, err := r.validate(ctx)
		result := r.conclude(ctx, pulse, err)
		result.Findings = findings
		return result, nil
	default:
		return r.untouched(pulse, fmt.Errorf("this runner does not know jobs of the kind %.40q: use the service's runner",
			r.job.Kind)), nil
	}
}

func (r *run) untilDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.job.Deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, r.job.Deadline, errDeadline)
}

// planAndApply obeys ctx until it has a plan.
func (r *run) planAndApply(ctx context.Context, pulse *pulse) (*protocol.Result, error) {
	report, changes, err := r.plan(ctx)
	if err != nil {
		return r.untouched(pulse, err), nil
	}
	answer, err := r.submit(pulse.interrupt, report)
	for err == nil && answer.HoldSeconds > 0 {
		err = pulse.hold(time.Duration(answer.HoldSeconds) * time.Second)
		if err == nil {
			answer, err = r.submit(pulse.interrupt, report)
		}
	}
	switch {
	case err != nil:
		return r.untouched(pulse, err), nil
	case answer.Grant == "" && answer.Refused:
		return nil, errRefused
	case answer.Grant == "":
		return nil, nil
	}
	r.granted = changes
	if err := r.checkGrant(answer, report.SavedPlan); err != nil {
		return r.untouched(pulse, err), nil
	}
	if err := context.Cause(pulse.applying); err != nil {
		return r.untouched(pulse, err), nil
	}
	return r.apply(pulse), nil
}

func (r *run) openJob(claimed protocol.ClaimAnswer) error {
	if err := r.open(claimed.Credentials, protocol.PurposeCredentials, &r.credentials); err != nil {
		return err
	}
	if err := r.open(claimed.Input, protocol.PurposeInput, &r.job); err != nil {
		return err
	}
	err := r.repackCertificate()
	r.log.mask(r.jobSecrets())
	return err
}

func (r *run) open(envelope string, purpose protocol.Purpose, into any) error {
	return r.key.Open(envelope, r.ticket.Handle, purpose, time.Now(), into)
}

// submit is not cut short by a heartbeat's answer, because only its own tells the next nonce and how things stand.
func (r *run) submit(ctx context.Context, report protocol.PlanReport) (protocol.PlanAnswer, error) {
	ctx, cancel := linger(ctx)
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

func (r *run) report(ctx context.Context, result protocol.Result) error {
	ctx, cancel := linger(ctx)
	defer cancel()
	client := *r.client
	client.RetryTimeout = resultPatience
	if err := client.Result(ctx, r.nonce, result); err != nil {
		return fmt.Errorf("the outcome is %q, but the service could not be told: %s",
			result.Outcome, defuse(r.log.clean(err.Error())))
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

// linger returns a context that ends [lastWords] after ctx does.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}
