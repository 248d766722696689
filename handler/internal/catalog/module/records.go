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
	// Contents is the digest of the blob that holds the rest of the version. Having it in the row makes the evidence
	// cover that blob too.
	Contents string `json:"contents"`
	// Since is the earlier version that this one was compared with when it was approved.
	Since string `json:"since,omitempty"`
	// Resolutions lists the approved resolutions, oldest first, followed by at most one that is not approved. If the
	// list is empty, the version uses its committed lock file.
	Resolutions []ResolutionSummary `json:"resolutions,omitempty"`
	// ResolvedAgain is true if a later request replaced the resolution that the version was added with.
	ResolvedAgain bool `json:"resolved_again,omitempty"`

	// justAdded is true only in the request that inserted the row.
	justAdded bool
}

// latest is a row that names a module's latest version, so that listing modules does not have to read every version.
type latest struct {
	Module  string `json:"module"`
	Version string `json:"version"`
}

func (r record) key() string { return versionKey(r.Module, r.Version) }

func versionKey(name, number string) string { return store.Key(versionRow, name, number) }

// put adds the record and an evidence entry to a transaction.
func (r record) put(tx *evidence.Tx, by evidence.Actor, verb string) {
	tx.Put(r.key(), r)
	// A failure message may contain a runner's output, which must stay out of the evidence.
	r.Resolutions = slices.Clone(r.Resolutions)
	for i := range r.Resolutions {
		r.Resolutions[i].Message = ""
	}
	tx.Record(evidence.Event{Actor: by, Action: Noun + "." + verb, Subject: r.Module + "@" + r.Version, Detail: r})
}

// record returns the row of a version. The version number may have a leading "v".
func (s *Service) record(ctx context.Context, tenant, name, version string) (record, error) {
	number, _ := ParseNumber(version)
	r, err := store.Load[record](ctx, s.ledger.Table(), catalog.Partition(tenant), versionKey(name, number))
	if !errors.Is(err, store.ErrNotFound) {
		return r, err
	}
	if _, err := s.modules.Get(ctx, tenant, name); err != nil {
		return record{}, err
	}
	return record{}, problem.New(problem.NotFound, "not_found",
		"The module %q has no version %.100q. Check the number against its list of versions.", name, version)
}

// records returns the rows of a module's versions, highest first.
func (s *Service) records(ctx context.Context, tenant, name string) ([]record, error) {
	records, err := store.LoadAll[record](ctx, s.ledger.Table(), catalog.Partition(tenant),
		store.Range{Prefix: store.Prefix(versionRow, name)})
	slices.SortFunc(records, func(a, b record) int { return CompareNumbers(b.Version, a.Version) })
	return records, err
}

func (s *Service) folder(tenant, kind string) artifact.Folder {
	return artifact.NewFolder(s.blobs, tenant, "modules", kind)
}

// storedContents returns what was learned from a version's files.
func (s *Service) storedContents(ctx context.Context, tenant string, r record) (contents, error) {
	data, err := s.folder(tenant, contentsBlobs).Load(ctx, r.Contents)
	if err != nil {
		return contents{}, err
	}
	return store.Decode[contents](data)
}

// contents is [Service.storedContents] with the providers and modules of one of the version's resolutions.
func (s *Service) contents(
	ctx context.Context, tenant string, rec record, summary ResolutionSummary,
) (contents, error) {
	content, err := s.storedContents(ctx, tenant, rec)
	if err != nil {
		return contents{}, err
	}
	resolved := resolution.Resolution{Providers: providersOf(content.Locks)}
	if summary.Number != 0 {
		resolved, err = s.artifacts.Resolution(ctx, tenant, summary.Digest)
		if err != nil {
			return contents{}, err
		}
	}
	return content.with(resolved), nil
}

// updateRecord reads an existing version's row in a transaction, and passes it to change, which may put it back. change
// runs again if the transaction is retried.
func (s *Service) updateRecord(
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
