package upgrade

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/approval"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/core/quorum"
	"github.com/plangate/plangate/handler/internal/core/scheduler"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const (
	recordRow = "upgrade"
	memberRow = "member"
	// parallelCalls bounds the work that one request does on its members at a time.
	parallelCalls = 8
)

// Service plans, reviews and rolls out upgrades.
type Service struct {
	Ledger      *evidence.Ledger
	Blobs       store.Blobs
	Queue       *tasks.Queue
	Access      *access.Service
	Records     *deployment.Records
	Deployments *deployment.Service
	Modules     *module.Service
	Operations  *operation.Store
	Scheduler   *scheduler.Service
	Query       *query.Service
	Approvals   *approval.Service
	Quorum      *quorum.Service
	Tenants     *tenant.Service
}

// Partition returns the key of the partition that holds an upgrade's record, members and evidence.
func Partition(tenant, name string) string { return store.Key(tenant, Noun, name) }

func (r *record) partition() string { return Partition(r.Tenant, r.Name) }

func (r *record) memberKey(index int) string {
	return store.Key(memberRow, r.Roster, store.Ascending(int64(index)))
}

func (r *record) shapeBlob(group string) string {
	return store.BlobName(r.Tenant, "upgrades", r.Name, group)
}

func (r *record) event(by evidence.Actor, verb string, detail any) evidence.Event {
	return evidence.Event{Actor: by, Action: Noun + "." + verb, Subject: r.Name, Detail: detail}
}

func (s *Service) load(ctx context.Context, tenant, name string) (*record, error) {
	r, err := store.Load[*record](ctx, s.Ledger.Table(), Partition(tenant, name), recordRow)
	if errors.Is(err, store.ErrNotFound) {
		err = catalog.NotFound(Noun, name)
	}
	return r, err
}

func (s *Service) members(ctx context.Context, r *record) ([]member, error) {
	return store.LoadAll[member](ctx, s.Ledger.Table(), r.partition(),
		store.Range{Prefix: store.Prefix(memberRow, r.Roster)})
}

// change stores what transition makes of an upgrade, if it reports a change, and returns the upgrade as it then is.
// Transition may run more than once.
func (s *Service) change(
	ctx context.Context, known *record, transition func(*evidence.Tx, *record) (bool, error),
) (r *record, err error) {
	err = s.Ledger.Transact(ctx, known.partition(), func(tx *evidence.Tx) error {
		r, _, err = store.Read[*record](ctx, tx.Tx, recordRow)
		if err != nil {
			return err
		}
		changed, err := transition(tx, r)
		if changed {
			r.UpdatedAt = tx.Now
			tx.Put(recordRow, r)
		}
		return err
	})
	return r, err
}

// sight is an upgrade with the members that one caller may see.
type sight struct {
	*record
	all, visible []member
}

// open returns an upgrade to whoever asked for it, and to those who may see any of its members.
func (s *Service) open(ctx context.Context, caller access.Caller, name string) (v sight, err error) {
	if err := caller.RequireMember(); err != nil {
		return sight{}, err
	}
	v.record, err = s.load(ctx, caller.Tenant, name)
	if err != nil {
		return sight{}, err
	}
	v.all, err = s.members(ctx, v.record)
	if err != nil {
		return sight{}, err
	}
	v.visible, err = s.holding(ctx, caller, access.Viewer, v.all)
	if err != nil {
		return sight{}, err
	}
	if len(v.visible) == 0 && caller.Subject != v.RequestedBy.ID {
		return sight{}, catalog.NotFound(Noun, name)
	}
	return v, nil
}

// holding returns the members on which the caller holds a role, both where they were planned and where they are now.
func (s *Service) holding(
	ctx context.Context, caller access.Caller, role access.Role, members []member,
) ([]member, error) {
	if caller.Has(role) {
		return members, nil
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !caller.Has(role, m.scopes()...) })
	err := each(ctx, members, func(ctx context.Context, m *member) error {
		d, err := s.Records.ByID(ctx, caller.Tenant, m.ID)
		if !caller.Has(role, d.Scopes()...) {
			m.ID = ""
		}
		return err
	})
	return slices.DeleteFunc(members, func(m member) bool { return m.ID == "" }), err
}

// each works on a few items at a time.
func each[T any](ctx context.Context, items []T, do func(context.Context, *T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i := range items {
		group.Go(func() error { return do(ctx, &items[i]) })
	}
	return group.Wait()
}

// listing is an upgrade's row in the tenant's catalog. It is written first, and is only a hint.
type listing struct {
	Name   string `json:"name"`
	Roster string `json:"roster"`
}

func listingKey(at time.Time, roster string) string {
	return store.Key(Noun, store.Descending(at.UnixMilli()), roster)
}
