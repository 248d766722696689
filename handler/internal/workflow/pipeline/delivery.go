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

// DefaultAnswerTimeout keeps the response to a delivery within the 10 seconds that GitHub waits.
const DefaultAnswerTimeout = 6 * time.Second

const (
	// maxDelivery is the size in bytes of the largest delivery that GitHub sends.
	maxDelivery = 25 << 20
	// firstAttemptTimeout is how long the instance that received a delivery works on it, before a task takes over.
	firstAttemptTimeout = time.Minute
	laterAttemptTimeout = 3 * time.Minute
	// retryTimeout is how long work that keeps failing is retried.
	retryTimeout = 24 * time.Hour
	// retention is how long a delivery is remembered. It exceeds the three days in which GitHub can redeliver one.
	retention = 7 * 24 * time.Hour
)

// Receipt is the response to a delivery, which git hosts show in their logs.
type Receipt struct {
	Outcome string `json:"outcome" enum:"done,accepted,repeated,ignored" doc:"accepted means that the delivery is stored, and the work on it continues in the background."`
}

// delivery is a stored webhook event, with the progress of the work that it causes.
type delivery struct {
	vcs.Event
	Tenant     string    `json:"tenant"`
	ID         string    `json:"id"`
	ReceivedAt time.Time `json:"received_at"`
	// Done names the work items that have succeeded, which a retry skips.
	Done     []string `json:"done,omitempty"`
	Finished bool     `json:"finished,omitempty"`
}

func deliveriesPartition(tenant string) string { return store.Key(tenant, "deliveries") }

// Receive verifies and stores a webhook's delivery, and starts the work on it. It responds when that work ends or after
// [Service.AnswerTimeout], whichever comes first.
func (s *Service) Receive(ctx context.Context, handle string, header http.Header, body io.Reader) (Receipt, error) {
	timeout := time.After(s.AnswerTimeout)
	d, err := s.readDelivery(ctx, handle, header, body)
	if err != nil || len(d.Pushes) == 0 && d.PullRequest == nil {
		return Receipt{Outcome: "ignored"}, err
	}
	if isNew, err := s.storeIfNew(ctx, d); err != nil || !isNew {
		return Receipt{Outcome: "repeated"}, err
	}
	outcome := make(chan string, 1)
	s.working.Go(func() {
		if err := s.process(context.WithoutCancel(ctx), d, firstAttemptTimeout); err != nil {
			slog.WarnContext(ctx, "handling a delivery failed; a task will try again",
				"repository", d.Repository, "error", err)
			outcome <- "accepted"
			return
		}
		outcome <- "done"
	})
	select {
	case text := <-outcome:
		return Receipt{Outcome: text}, nil
	case <-timeout:
		return Receipt{Outcome: "accepted"}, nil
	}
}

// readDelivery reads a delivery, and verifies it with its webhook's secret.
func (s *Service) readDelivery(
	ctx context.Context, handle string, header http.Header, body io.Reader,
) (delivery, error) {
	tenant, name, ok := parseHandle(handle)
	if !ok {
		return delivery{}, problem.New(problem.NotFound, "not_found",
			"No webhook has this address. Copy it again from the webhook in Plangate.")
	}
	webhook, err := s.webhooks().Get(ctx, tenant, name)
	if err != nil {
		return delivery{}, err
	}
	// The sender is not verified yet, so the delivery must not use up the memory budget of the tenant's own work.
	memory.SetOwner(ctx, memory.Owner{Tenant: tenant + "/webhooks"})
	data, err := memory.ReadAll(ctx, body, maxDelivery)
	switch {
	case errors.Is(err, memory.ErrTooLarge):
		return delivery{}, problem.New(problem.TooLarge, "too_large",
			"A delivery may have %d MB at most. Plan the deployment by hand.", maxDelivery>>20)
	case problem.Is(err, problem.Busy), problem.Is(err, http.StatusRequestTimeout):
		return delivery{}, err
	case err != nil:
		return delivery{}, problem.New(problem.Malformed, "unreadable_body",
			"The delivery's body is incomplete. Send it again.")
	}
	if err := memory.ReserveJSON(ctx, data, ""); err != nil {
		return delivery{}, err
	}
	key, err := s.Vault.Get(ctx, tenant, webhook.Key)
	if err != nil {
		return delivery{}, fmt.Errorf("reading the secret of the webhook %q: %w", name, err)
	}
	event, err := s.Hosts[webhook.Kind].Receive(header, data, key)
	hasWork := len(event.Pushes) > 0 || event.PullRequest != nil
	if err == nil && hasWork && !webhook.covers(event.Repository) {
		err = problem.New(problem.Forbidden, "wrong_repository",
			"The webhook %q accepts deliveries only for %s. Change its repository setting, or add another webhook.",
			name, webhook.Repository)
	}
	id := sha256.Sum256([]byte(name + " " + event.Delivery))
	return delivery{Event: event, Tenant: tenant, ID: fmt.Sprintf("%x", id), ReceivedAt: s.Ledger.Now()}, err
}

// storeIfNew stores a delivery unless it has been received before. The task that finishes the work is stored first.
func (s *Service) storeIfNew(ctx context.Context, d delivery) (isNew bool, err error) {
	err = store.Transact(ctx, s.Ledger.Table(), deliveriesPartition(d.Tenant), func(tx *store.Tx) error {
		_, found, err := store.Read[delivery](ctx, tx, d.ID)
		isNew = !found
		if err != nil || found {
			return err
		}
		tx.Put(d.ID, d)
		return s.Queue.Add(ctx,
			tasks.Task{At: d.ReceivedAt.Add(firstAttemptTimeout), Kind: DeliveryTask, Tenant: d.Tenant, Subject: d.ID})
	})
	return isNew, err
}

// Finish does the remaining work of a delivery, and deletes the delivery after its retention. It is a [tasks.Handler].
func (s *Service) Finish(ctx context.Context, task tasks.Task) (again time.Time, err error) {
	d, err := store.Load[delivery](ctx, s.Ledger.Table(), deliveriesPartition(task.Tenant), task.Subject)
	switch age := s.Ledger.Now().Sub(d.ReceivedAt); {
	case errors.Is(err, store.ErrNotFound):
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, err
	case age >= retention:
		return time.Time{}, store.Remove(ctx, s.Ledger.Table(), deliveriesPartition(d.Tenant), d.ID)
	case !d.Finished && age < retryTimeout:
		err = s.process(ctx, d, laterAttemptTimeout)
	}
	return d.ReceivedAt.Add(retention), err
}

// process works on a delivery for a limited time, and stores its progress. Every work item is safe to repeat.
func (s *Service) process(ctx context.Context, d delivery, limit time.Duration) error {
	// The work can outlast the request that brought the delivery.
	ctx, end := memory.Scope(ctx)
	defer end()
	memory.SetOwner(ctx, memory.Owner{Tenant: d.Tenant})
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	items, err := s.workItems(limited, d)
	failures := []error{err}
	for _, item := range items {
		if slices.Contains(d.Done, item.name) {
			continue
		}
		scoped, end := memory.Scope(limited)
		evidence.ReadAfresh(scoped)
		err := item.do(scoped)
		end()
		// A failure for one deployment does not stop the others.
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", item.name, err))
		} else {
			d.Done = append(d.Done, item.name)
		}
	}
	err = errors.Join(failures...)
	if err == nil {
		d.Finished, d.Done = true, nil
	}
	return errors.Join(err, store.Save(ctx, s.Ledger.Table(), deliveriesPartition(d.Tenant), d.ID, d))
}
