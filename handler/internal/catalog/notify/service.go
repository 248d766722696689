package notify

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// Service manages a tenant's channels, and delivers messages to them. Only admins can see or change channels.
type Service struct {
	ledger     *evidence.Ledger
	repository catalog.Repository[record, *record]
	vault      secret.Vault
	queue      *tasks.Queue
	hosts      hosts
	transport  http.RoundTripper
}

// NewService returns a service that sends only to the allowed hosts, each exact or *.suffix. A nil transport means
// [http.DefaultTransport]. The transport sees secret URLs, so it must not log or trace them.
func NewService(
	ledger *evidence.Ledger, vault secret.Vault, queue *tasks.Queue, allowedHosts []string, transport http.RoundTripper,
) *Service {
	if transport == nil {
		transport = http.DefaultTransport
	}
	return &Service{
		ledger: ledger, repository: catalog.NewRepository[record](ledger, Noun), vault: vault, queue: queue,
		hosts: allowedHosts, transport: transport,
	}
}

// Create stores a channel. It sends nothing.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Channel, error) {
	if err := caller.Require(access.Admin); err != nil {
		return Channel{}, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	if request.Kind != Webhook && request.Kind != Teams && request.Kind != Slack {
		faults.Add("kind", "choose webhook, teams or slack")
	}
	r := record{ID: store.NewID(), Channel: Channel{Kind: request.Kind, Filter: request.Filter}}
	r.Host = s.check(r, request.Settings, &faults)
	if err := faults.Err(); err != nil {
		return Channel{}, err
	}
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	r, err := s.repository.CreateWith(ctx, caller.Change(request.Name, catalog.AnyEdition), r,
		func(tx *evidence.Tx, r *record) error { return r.replace(ctx, staged, tx, request.Endpoint) })
	if err != nil {
		return Channel{}, err
	}
	return r.Channel, nil
}

// Update replaces a channel's filter, and its URL and signing secret where they are given.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, settings Settings,
) (Channel, error) {
	current, err := s.get(ctx, caller, name)
	if err != nil {
		return Channel{}, err
	}
	var faults problem.Fields
	host := s.check(current, settings, &faults)
	if err := faults.Err(); err != nil {
		return Channel{}, err
	}
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	updated, err := s.repository.Update(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r *record) error {
		if r.ID != current.ID {
			return catalog.NotFound(Noun, name)
		}
		r.Filter = settings.Filter
		r.Host = cmp.Or(host, r.Host)
		return r.replace(ctx, staged, tx, settings.Endpoint)
	})
	if err != nil {
		return Channel{}, err
	}
	return s.view(ctx, caller.Tenant, updated)
}

// Delete removes a channel and its secrets. Messages that are still in the outbox for it are never sent.
func (s *Service) Delete(ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition) error {
	if err := caller.Require(access.Admin); err != nil {
		return err
	}
	staged := catalog.BeginSecretChange(s.ledger, s.vault, caller.Tenant)
	defer staged.Close(ctx)
	_, err := s.repository.Delete(ctx, caller.Change(name, ifMatch), func(tx *evidence.Tx, r record) error {
		if _, err := staged.Stage(ctx, tx.Tx, nil, r.URL, r.SigningSecret); err != nil {
			return err
		}
		return tx.Delete(ctx, latestKey(r.ID))
	})
	return err
}

// Get returns a channel.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Channel, error) {
	r, err := s.get(ctx, caller, name)
	if err != nil {
		return Channel{}, err
	}
	return s.view(ctx, caller.Tenant, r)
}

// List returns a page of the tenant's channels.
func (s *Service) List(ctx context.Context, caller access.Caller, paging store.Paging) (store.Page[Channel], error) {
	if err := caller.Require(access.Admin); err != nil {
		return store.Page[Channel]{}, err
	}
	records, err := s.repository.List(ctx, caller.Tenant, paging, nil)
	if err != nil {
		return store.Page[Channel]{}, err
	}
	page := store.Page[Channel]{Items: make([]Channel, len(records.Items)), NextCursor: records.NextCursor}
	for i, r := range records.Items {
		page.Items[i], err = s.view(ctx, caller.Tenant, r)
		if err != nil {
			return store.Page[Channel]{}, err
		}
	}
	return page, nil
}

func (s *Service) get(ctx context.Context, caller access.Caller, name string) (record, error) {
	if err := caller.Require(access.Admin); err != nil {
		return record{}, err
	}
	return s.repository.Get(ctx, caller.Tenant, name)
}

// channelOf returns the channel that an outbox message is for, and whether that channel still exists.
func (s *Service) channelOf(ctx context.Context, tenant string, queued outboxMessage) (record, bool, error) {
	r, err := s.repository.Get(ctx, tenant, queued.Channel)
	if problem.Is(err, problem.NotFound) {
		return record{}, false, nil
	}
	return r, err == nil && r.ID == queued.ChannelID, err
}

// view returns a channel as the API shows it, with its latest delivery.
func (s *Service) view(ctx context.Context, tenant string, r record) (Channel, error) {
	latest, err := store.Load[Delivery](ctx, s.ledger.Table(), catalog.Partition(tenant), latestKey(r.ID))
	if errors.Is(err, store.ErrNotFound) {
		return r.Channel, nil
	}
	r.LatestDelivery = &latest
	return r.Channel, err
}

// check adds the faults in a channel's new settings. It returns the host of the new URL, or "" if there is none.
func (s *Service) check(r record, settings Settings, faults *problem.Fields) (host string) {
	settings.check(faults)
	switch given := !settings.SigningSecret.IsZero(); {
	case r.Kind != Webhook && given:
		faults.Add("signing_secret", "only a webhook is signed; leave this out")
	case r.Kind == Webhook && (given || r.SigningSecret == ""):
		if _, err := signingKey(settings.SigningSecret); err != nil {
			faults.Add("signing_secret", "%v", err)
		}
	}
	if settings.URL.IsZero() && r.URL != "" {
		return ""
	}
	target, err := s.hosts.checkURL(settings.URL)
	if err != nil {
		faults.Add("url", "%v", err)
		return ""
	}
	return strings.ToLower(target.Hostname())
}
