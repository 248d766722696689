package operation

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Callback is a call from a runner.
type Callback struct {
	Handle string
	// Token is the run's workload token.
	Token secret.Value
	// RunID is the runner's own word for its run, for tokens that do not name one.
	RunID string
	Nonce string
	// Body is read only once the token has been accepted.
	Body io.Reader
}

// runCaller is a run that has proved itself.
type runCaller struct {
	subject
	run dispatch.Run
}

// identify checks that a callback comes from the run that was dispatched for its operation.
func (s *Service) identify(ctx context.Context, c Callback) (runCaller, error) {
	// Whether the operation exists is none of an outsider's business, so both cases get the same answer.
	unknown := problem.New(problem.Unauthenticated, "callback_refused",
		"There is no such operation, or the token is not of its runner.")
	h, ok := parseHandle(c.Handle)
	if !ok || c.Token.IsZero() {
		return runCaller{}, unknown
	}
	sub, err := s.find(ctx, h)
	if errors.Is(err, store.ErrNotFound) || err == nil && (sub.deployment.Deleted || sub.op.QueuedAt.IsZero()) {
		return runCaller{}, unknown
	}
	if err != nil {
		return runCaller{}, err
	}
	platform, err := s.Runners.Platform(sub.op.Target.Runner.Kind)
	if err != nil {
		return runCaller{}, err
	}
	run, err := platform.Identify(ctx, sub.op.Target, c.Token, c.RunID)
	if err != nil {
		return runCaller{}, err
	}
	if sub.op.Run.ID == "" {
		// The claim has overtaken the record of the dispatch, or the platform does not tell a run's id.
		run, err = s.findRun(ctx, sub, run.ID)
		if errors.Is(err, dispatch.ErrNoRun) {
			err = errOtherRun()
		}
	} else if run.ID != sub.op.Run.ID {
		err = errOtherRun()
	}
	memory.SetOwner(ctx, memory.Owner{Tenant: sub.deployment.Tenant, Runner: true})
	return runCaller{subject: sub, run: run}, err
}

// step is a callback that uses a nonce.
type step struct {
	runCaller
	keys        keys
	name, nonce string
	// digest is of the body.
	digest string
	// repeat is true if the callback has been taken before, and only its answer is needed again.
	repeat bool
}

// receive checks a callback's token and nonce, and decodes its body. It changes nothing.
func (s *Service) receive(ctx context.Context, c Callback, name string, limit int64, into any) (step, error) {
	from, err := s.identify(ctx, c)
	if err != nil {
		return step{}, err
	}
	body, err := c.read(ctx, name, limit)
	if err != nil {
		return step{}, err
	}
	st := step{runCaller: from, name: name, nonce: c.Nonce, digest: digest(body)}
	st.keys, err = s.keys(ctx, from.deployment)
	if err != nil {
		return step{}, err
	}
	trial := from.op.Session
	st.repeat, err = trial.spend(st.keys, from.handle(), st.nonce, name, st.digest)
	if err != nil {
		return step{}, err
	}
	return st, decodeBody(ctx, body, name, into)
}

func (c Callback) read(ctx context.Context, name string, limit int64) ([]byte, error) {
	body, err := memory.ReadAll(ctx, c.Body, limit)
	switch {
	case errors.Is(err, memory.ErrTooLarge) && name == protocol.StepPlan:
		return nil, problem.New(problem.TooLarge, "too_large",
			"The redacted plan is larger than the service's limit of %d MiB. Split the deployment.", limit>>20)
	case errors.Is(err, memory.ErrTooLarge):
		return nil, problem.New(problem.TooLarge, "too_large", "The body of a %s is limited to %d KiB.", name, limit>>10)
	case err != nil && problem.Code(err) == "":
		return nil, problem.New(problem.Malformed, "malformed", "The body could not be read to its end; send it again.")
	}
	return body, err
}

func decodeBody(ctx context.Context, body []byte, name string, into any) error {
	if err := memory.ReserveJSON(ctx, body, "plan"); err != nil {
		return err
	}
	if json.Unmarshal(body, into) != nil {
		// The decoder's error could quote a secret.
		return problem.New(problem.Malformed, "malformed",
			"The body is not the JSON of a %s. Use the runner of this release.", name)
	}
	return nil
}

// take stores what a step does to its operation, together with the use of its nonce.
func (s *Service) take(ctx context.Context, st step, transition func(*deployment.Tx, *record) error) (subject, error) {
	return s.change(ctx, st.handle(), func(tx *deployment.Tx, op *record) error {
		if op.Run.ID != "" && op.Run.ID != st.run.ID {
			return errOtherRun()
		}
		repeat, err := op.Session.spend(st.keys, st.handle(), st.nonce, st.name, st.digest)
		if err != nil {
			return err
		}
		if repeat {
			return errUnchanged
		}
		return transition(tx, op)
	})
}

// Heartbeat keeps an operation alive, and tells its runner whether it has been canceled or has waited enough.
func (s *Service) Heartbeat(ctx context.Context, c Callback) (answer protocol.HeartbeatAnswer, err error) {
	from, err := s.identify(ctx, c)
	if err != nil {
		return answer, err
	}
	_, err = s.change(ctx, from.handle(), func(tx *deployment.Tx, op *record) error {
		answer.Cancel, err = op.heard(tx.Now)
		if err == nil && op.Status == InReview && !answer.Cancel {
			answer.Resubmit, err = s.waitIsOver(ctx, tx, op)
		}
		return err
	})
	return answer, err
}
