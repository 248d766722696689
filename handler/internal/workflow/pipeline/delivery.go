package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// DeliveryTask is the kind of task that [Service.Finish] handles.
const DeliveryTask = "webhook-delivery"

// DefaultAnswerTimeout keeps an answer within the 10 seconds that GitHub waits for one.
const DefaultAnswerTimeout = 6 * time.Second

const (
	// maxDelivery is the most that GitHub sends.
	maxDelivery = 25 << 20
	// firstAttempt is how long the instance that received a delivery works on it, before the timer takes over.
	firstAttempt = time.Minute
	laterAttempt = 3 * time.Minute
	// retryFor is how long work that keeps failing is tried again.
	retryFor = 24 * time.Hour
	// retention outlasts the three days for which GitHub offers to deliver again.
	retention = 7 * 24 * time.Hour
)

// Receipt is the answer to a delivery, which git hosts show in their logs.
type Receipt struct {
	Outcome string `json:"outcome" enum:"done,accepted,repeated,ignored" doc:"accepted means that the work goes on."`
}

// delivery is an event with how far the work on it has come.
type delivery struct {
	vcs.Event
	Tenant     string    `json:"tenant"`
	ID         string    `json:"id"`
	ReceivedAt time.Time `json:"received_at"`
	// Done names the parts of the work that need no repeating.
	Done     []string `json:"done,omitempty"`
	Finished bool     `json:"finished,omitempty"`
}

func deliveries(tenant string) string { return store.Key(tenant, "deliveries") }

// Receive checks and stores a webhook's delivery, and works on it for as long as the host will wait.
func (s *Service) Receive(ctx context.Context, handle string, header http.Header, body io.Reader) (Receipt, error) {
	patience := time.After(s.AnswerTimeout)
	d, err := s.read(ctx, handle, header, body)
	if err != nil || len(d.Pushes) == 0 && d.PullRequest == nil {
		return Receipt{Outcome: "ignored"}, err
	}
	if isNew, err := s.keep(ctx, d); err != nil || !isNew {
		return Receipt{Outcome: "repeated"}, err
	}
	outcome := make(chan string, 1)
	s.working.Go(func() {
		if err := s.attempt(context.WithoutCancel(ctx), d, firstAttempt); err != nil {
			slog.WarnContext(ctx, "a delivery is left to the timer", "repository", d.Repository, "error", err)
			outcome <- "accepted"
			return
		}
		outcome <- "done"
	})
	select {
	case text := <-outcome:
		return Receipt{Outcome: text}, nil
	case <-patience:
		return Receipt{Outcome: "accepted"}, nil
	}
}

// read returns a delivery that its webhook's secret vouches for.
func (s *Service) read(ctx context.Context, handle string, header http.Header, body io.Reader) (delivery, error) {
	tenant, name, ok := parseHandle(handle)
	if !ok {
		return delivery{}, problem.New(problem.NotFound, "not_found",
			"No webhook has this address. Copy it again from the webhook in Plangate.")
	}
	webhook, err := s.shelf().Get(ctx, tenant, name)
	if err != nil {
		return delivery{}, err
	}
	// Nothing vouches for the sender yet, so the delivery does not take from the share of the tenant's own work.
	memory.SetOwner(ctx, memory.Owner{Tenant: tenant + "/webhooks"})
	data, err := memory.ReadAll(ctx, body, maxDelivery)
	switch {
	case errors.Is(err, memory.ErrTooLarge):
		return delivery{}, problem.New(problem.TooLarge, "too_large",
			"A delivery may have %d MB at most. Plan the deployment by hand.", maxDelivery>>20)
	case problem.Is(err, problem.Busy), problem.Is(err, http.StatusRequestTimeout):
		return delivery{}, err
	case err != nil:
		return delivery{}, problem.New(problem.Malformed, "unreadable_body", "The delivery broke off. Send it again.")
	}
	if err := memory.ReserveJSON(ctx, data, ""); err != nil {
		return delivery{}, err
	}
	key, err := s.Vault.Get(ctx, tenant, webhook.Key)
	if err != nil {
		return delivery{}, fmt.Errorf("reading the secret of the webhook %q: %w", name, err)
	}
	event, err := s.Hosts[webhook.Kind].Receive(header, data, key)
	if err == nil && (len(event.Pushes) > 0 || event.PullRequest != nil) && !webhook.speaksFor(event.Repository) {
		err = problem.New(problem.Forbidden, "wrong_repository",
			"The webhook %q may speak only for %s. Widen its repository, or add another webhook.", name, webhook.Repository)
	}
	id := sha256.Sum256([]byte(name + " " + event.Delivery))
	return delivery{Event: event, Tenant: tenant, ID: fmt.Sprintf("%x", id), ReceivedAt: s.Ledger.Now()}, err
}

// keep stores a delivery, after the task that will finish it, unless it has been here before.
func (s *Service) keep(ctx context.Context, d delivery) (isNew bool, err error) {
	err = store.Transact(ctx, s.Ledger.Table(), deliveries(d.Tenant), func(tx *store.Tx) error {
		_, found, err := store.Read[delivery](ctx, tx, d.ID)
		isNew = !found
		if err != nil || found {
			return err
		}
		tx.Put(d.ID, d)
		return s.Queue.Add(ctx,
			tasks.Task{At: d.ReceivedAt.Add(firstAttempt), Kind: DeliveryTask, Tenant: d.Tenant, Subject: d.ID})
	})
	return isNew, err
}

// Finish does what is left of a delivery's work, and at last forgets the delivery. It is a [tasks.Handler].
func (s *Service) Finish(ctx context.Context, task tasks.Task) (again time.Time, err error) {
	d, err := store.Load[delivery](ctx, s.Ledger.Table(), deliveries(task.Tenant), task.Subject)
	switch age := s.Ledger.Now().Sub(d.ReceivedAt); {
	case errors.Is(err, store.ErrNotFound):
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, err
	case age >= retention:
		return time.Time{}, store.Remove(ctx, s.Ledger.Table(), deliveries(d.Tenant), d.ID)
	case !d.Finished && age < retryFor:
		err = s.attempt(ctx, d, laterAttempt)
	}
	return d.ReceivedAt.Add(retention), err
}

// attempt works on a delivery for a time, and stores how far that got. Every part of the work is safe to repeat.
func (s *Service) attempt(ctx context.Context, d delivery, limit time.Duration) error {
	// The work can outlast the request that brought the delivery.
	ctx, end := memory.Scope(ctx)
	defer end()
	memory.SetOwner(ctx, memory.Owner{Tenant: d.Tenant})
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	parts, err := s.parts(limited, d)
	failures := []error{err}
	for _, p := range parts {
		if slices.Contains(d.Done, p.name) {
			continue
		}
		scoped, end := memory.Scope(limited)
		evidence.ReadAfresh(scoped)
		err := p.do(scoped)
		end()
		// One deployment's trouble does not hold up the others.
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
		} else {
			d.Done = append(d.Done, p.name)
		}
	}
	err = errors.Join(failures...)
	if err == nil {
		d.Finished, d.Done = true, nil
	}
	return errors.Join(err, store.Save(ctx, s.Ledger.Table(), deliveries(d.Tenant), d.ID, d))
}
