package module

import (
	"context"
	"errors"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

const (
	versionRow = "module-version"
	latestRow  = "module-latest"

	archiveBlobs  = "archives"
	contentsBlobs = "contents"
)

// record is a version's row in the tenant's catalog.
type record struct {
	Release
	// Contents is the digest of the blob that holds the rest, so that the evidence covers that too.
	Contents string `json:"contents"`
	// Since is the version that the approver saw this one compared with.
	Since string `json:"since,omitempty"`
	// Resolutions lists those that were approved, oldest first, and then at most one that is not. Without any, the
	// committed lock file stands.
	Resolutions []ResolutionSummary `json:"resolutions,omitempty"`
	// ResolvedAgain is true if a later request has replaced the resolution that it was added with.
	ResolvedAgain bool `json:"resolved_again,omitempty"`

	// justAdded is true in the request that has inserted it.
	justAdded bool
}

// latest saves a list of modules from reading every version.
type latest struct {
	Module  string `json:"module"`
	Version string `json:"version"`
}

func (r record) key() string { return versionKey(r.Module, r.Version) }

func versionKey(name, number string) string { return store.Key(versionRow, name, number) }

// put adds the record and its evidence to a batch.
func (r record) put(tx *evidence.Tx, by evidence.Actor, verb string) {
	tx.Put(r.key(), r)
	// Why a resolution failed may be in a runner's words, which stay out of the evidence.
	r.Resolutions = slices.Clone(r.Resolutions)
	for i := range r.Resolutions {
		r.Resolutions[i].Message = ""
	}
	tx.Record(evidence.Event{Actor: by, Action: Noun + "." + verb, Subject: r.Module + "@" + r.Version, Detail: r})
}

// record returns the row of a version, whose number may have a leading "v".
func (s *Service) record(ctx context.Context, tenant, name, version string) (record, error) {
	number, _ := ParseNumber(version)
	r, err := store.Load[record](ctx, s.ledger.Table(), catalog.Partition(tenant), versionKey(name, number))
	if !errors.Is(err, store.ErrNotFound) {
		return r, err
	}
	if _, err := s.shelf.Get(ctx, tenant, name); err != nil {
		return record{}, err
	}
	return record{}, problem.New(problem.NotFound, "not_found",
		"The module %q has no version %.100q. Check the number against its list of versions.", name, version)
}

// records returns the rows of a module's versions, from the highest.
func (s *Service) records(ctx context.Context, tenant, name string) ([]record, error) {
	records, err := store.LoadAll[record](ctx, s.ledger.Table(), catalog.Partition(tenant),
		store.Range{Prefix: store.Prefix(versionRow, name)})
	slices.SortFunc(records, func(a, b record) int { return CompareNumbers(b.Version, a.Version) })
	return records, err
}

func (s *Service) folder(tenant, kind string) artifact.Folder {
	return artifact.NewFolder(s.blobs, tenant, "modules", kind)
}

// storedContents returns what was learnt from a version's files.
func (s *Service) storedContents(ctx context.Context, tenant string, r record) (contents, error) {
	data, err := s.folder(tenant, contentsBlobs).Load(ctx, r.Contents)
	if err != nil {
		return contents{}, err
	}
	return store.Decode[contents](data)
}

// contents is [Service.storedContents] with the providers and modules of one of the version's resolutions.
func (s *Service) contents(ctx context.Context, tenant string, r record, of ResolutionSummary) (contents, error) {
	c, err := s.storedContents(ctx, tenant, r)
	if err != nil {
		return contents{}, err
	}
	resolved := resolution.Resolution{Providers: providersOf(c.Locks)}
	if of.Number != 0 {
		resolved, err = s.artifacts.Resolution(ctx, tenant, of.Digest)
		if err != nil {
			return contents{}, err
		}
	}
	return c.with(resolved), nil
}

// change hands a version's row, which exists, to a function that may put it. That may run more than once.
func (s *Service) change(
	ctx context.Context, tenant, key string, change func(*evidence.Tx, *record) error,
) (r record, err error) {
	err = s.ledger.Transact(ctx, catalog.Partition(tenant), func(tx *evidence.Tx) (err error) {
		r, _, err = store.Read[record](ctx, tx.Tx, key)
		if err != nil {
			return err
		}
		return change(tx, &r)
	})
	return r, err
}
