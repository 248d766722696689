package job

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// ciTimeout bounds a call to a CI system.
const ciTimeout = 45 * time.Second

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

// provenRun is a run that has proved that it was dispatched for an operation.
type provenRun struct {
	operation.Loaded
	run dispatch.Run
}

// errUnknownCaller does not say which of its two causes applies, since an outsider should not learn what exists.
func errUnknownCaller() error {
	return problem.New(problem.Unauthenticated, "callback_refused",
		"There is no such operation, or the token is not of its runner.")
}

// authenticate checks that a callback comes from the run that was dispatched for its operation.
func (s *Service) authenticate(ctx context.Context, c Callback) (provenRun, error) {
	h, op, err := s.findDispatched(ctx, c)
	if err != nil {
		return provenRun{}, err
	}
	d, err := s.Operations.Deployments.ByID(ctx, h.Tenant, h.Deployment)
	if err != nil {
		return provenRun{}, err
	}
	if d.Deleted {
		return provenRun{}, errUnknownCaller()
	}
	run, err := s.verifyToken(ctx, c, h, op)
	return provenRun{Loaded: operation.Loaded{Deployment: d, Op: op}, run: run}, err
}

// findDispatched returns the operation that a callback names, provided that it has been queued.
func (s *Service) findDispatched(ctx context.Context, c Callback) (operation.Handle, *operation.Record, error) {
	h, ok := operation.ParseHandle(c.Handle)
	if !ok || c.Token.IsZero() {
		return h, nil, errUnknownCaller()
	}
	op, err := s.Operations.FindAlone(ctx, h)
	if errors.Is(err, store.ErrNotFound) || err == nil && op.QueuedAt.IsZero() {
		return h, nil, errUnknownCaller()
	}
	return h, op, err
}

// verifyToken returns the run that a callback's token is of, and refuses any but the operation's own.
func (s *Service) verifyToken(
	ctx context.Context, c Callback, h operation.Handle, op *operation.Record,
) (dispatch.Run, error) {
	platform, err := s.Runners.Platform(op.Target.Runner.Kind)
	if err != nil {
		return dispatch.Run{}, err
	}
	run, err := platform.Identify(ctx, op.Target, c.Token, c.RunID)
	if err != nil {
		return dispatch.Run{}, err
	}
	memory.SetOwner(ctx, memory.Owner{Tenant: h.Tenant, Runner: true})
	if op.Run.ID != "" {
		if run.ID != op.Run.ID {
			return dispatch.Run{}, operation.ErrOtherRun()
		}
		return run, nil
	}
	// The claim has overtaken the record of the dispatch, or the CI system did not say which run it started.
	ctx, cancel := context.WithTimeout(ctx, ciTimeout)
	defer cancel()
	run, err = platform.Find(ctx, op.Target, h.String(), run.ID)
	if errors.Is(err, dispatch.ErrNoRun) {
		err = operation.ErrOtherRun()
	}
	return run, err
}

// exchange is a callback that uses a nonce: a claim, a plan or a result.
type exchange struct {
	provenRun
	keys        operation.Keys
	name, nonce string
	// digest is that of the body.
	digest string
	// repeat is true if the callback has been taken before, and only its answer is needed again.
	repeat bool
}

// receive checks a callback's token and nonce, and decodes its body. It changes nothing.
func (s *Service) receive(ctx context.Context, c Callback, name string, limit int64, into any) (exchange, error) {
	from, err := s.authenticate(ctx, c)
	if err != nil {
		return exchange{}, err
	}
	body, err := c.read(ctx, name, limit)
	if err != nil {
		return exchange{}, err
	}
	st := exchange{provenRun: from, name: name, nonce: c.Nonce, digest: digest(body)}
	st.keys, err = operation.ReadKeys(ctx, s.Vault, from.Deployment)
	if err != nil {
		return exchange{}, err
	}
	trial := from.Op.Exchange
	st.repeat, err = trial.Spend(st.keys, from.Handle(), st.nonce, name, st.digest)
	if err != nil {
		return exchange{}, err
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

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// commit stores what a callback does to its operation, together with the use of its nonce.
func (s *Service) commit(
	ctx context.Context, st exchange, change func(*operation.Tx, *operation.Record) error,
) (operation.Loaded, error) {
	return s.Operations.Change(ctx, st.Handle(), func(tx *operation.Tx, op *operation.Record) error {
		if op.Run.ID != "" && op.Run.ID != st.run.ID {
			return operation.ErrOtherRun()
		}
		repeat, err := op.Exchange.Spend(st.keys, st.Handle(), st.nonce, st.name, st.digest)
		if err != nil || repeat {
			return err
		}
		return change(tx, op)
	})
}
