package module

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const defaultPageSize = 50

// GetVersion returns one version with its full review.
func (s *Service) GetVersion(ctx context.Context, caller access.Caller, name, version string) (Version, error) {
	if err := caller.RequireMember(); err != nil {
		return Version{}, err
	}
	r, err := s.record(ctx, caller.Tenant, name, version)
	if err != nil {
		return Version{}, err
	}
	return s.reviewed(ctx, caller.Tenant, r)
}

// ListVersions returns a page of a module's versions, from the highest.
func (s *Service) ListVersions(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[Release], error) {
	if _, err := s.Get(ctx, caller, name); err != nil {
		return store.Page[Release]{}, err
	}
	records, err := s.records(ctx, caller.Tenant, name)
	if err != nil {
		return store.Page[Release]{}, err
	}
	if paging.Cursor != "" {
		last := slices.IndexFunc(records, func(r record) bool { return r.Version == paging.Cursor })
		if last < 0 {
			return store.Page[Release]{}, problem.InField("cursor", "pass a page's next_cursor unchanged")
		}
		records = records[last+1:]
	}
	page, size := store.Page[record]{Items: records}, defaultPageSize
	if paging.Limit > 0 {
		size = paging.Limit
	}
	if len(records) > size {
		page = store.Page[record]{Items: records[:size], NextCursor: records[size-1].Version}
	}
	return store.MapPage(page, s.addressed), nil
}

// LookupVersion returns a version of any status to another service, which has checked the caller. It has the approved
// resolution with a number, or the first for 0. Its review is not compared with another version.
func (s *Service) LookupVersion(ctx context.Context, tenant string, pin Pin, resolution int) (Version, error) {
	r, err := s.record(ctx, tenant, pin.Module, pin.Version)
	if err != nil {
		return Version{}, err
	}
	of, err := r.approved(resolution)
	if err != nil {
		return Version{}, err
	}
	v, _, err := s.version(ctx, tenant, r, of)
	return v, err
}

// LatestResolution returns the number by which [Service.LookupVersion] finds a version's latest approved resolution.
func (s *Service) LatestResolution(ctx context.Context, tenant string, pin Pin) (int, error) {
	r, err := s.record(ctx, tenant, pin.Module, pin.Version)
	if err != nil || r.current().Number == r.first().Number {
		return 0, err
	}
	return r.current().Number, nil
}

// Match returns the version that a call of a library module gets: the one that it names, or else the highest in its
// range that is approved or deprecated.
func (s *Service) Match(ctx context.Context, tenant, name string, call tfconfig.Call) (Pin, error) {
	if exact, isExact := call.ExactVersion(); isExact {
		return Pin{Module: name, Version: exact}, nil
	}
	releases, err := s.Releases(ctx, tenant, name)
	if err != nil {
		return Pin{}, err
	}
	for _, release := range releases {
		if (release.Status == Approved || release.Status == Deprecated) && call.Allows(release.Version) {
			return Pin{Module: name, Version: release.Version}, nil
		}
	}
	return Pin{}, problem.New(problem.Conflict, "version_not_approved",
		"No approved version of the module %q meets %.100q. Have one approved, or widen the range.", name, call.Version)
}

// Status returns a version's status from one row, for a last look before a grant.
func (s *Service) Status(ctx context.Context, tenant, name, version string) (Status, error) {
	r, err := s.record(ctx, tenant, name, version)
	return r.Status, err
}

// Release returns the small part of a version of any status to another service, which has checked the caller.
func (s *Service) Release(ctx context.Context, tenant, name, version string) (Release, error) {
	r, err := s.record(ctx, tenant, name, version)
	return r.Release, err
}

// Releases is [Service.Release] for all of a module's versions, from the highest.
func (s *Service) Releases(ctx context.Context, tenant, name string) ([]Release, error) {
	records, err := s.records(ctx, tenant, name)
	if err == nil && len(records) == 0 {
		_, err = s.shelf.Get(ctx, tenant, name)
	}
	releases := make([]Release, len(records))
	for i, r := range records {
		releases[i] = r.Release
	}
	return releases, err
}

// Archive returns one of a tenant's archives, verified against its digest.
func (s *Service) Archive(ctx context.Context, tenant, digest string) ([]byte, error) {
	data, err := s.folder(tenant, archiveBlobs).Load(ctx, digest)
	if errors.Is(err, store.ErrNotFound) {
		return nil, catalog.NotFound("module archive", digest)
	}
	return data, err
}

// addressed returns a version's release with its address in the registry.
func (s *Service) addressed(r record) Release {
	if s.Address != nil {
		r.Address = s.Address(r.Module)
	}
	return r.Release
}

// version returns a version as it is with one of its resolutions.
func (s *Service) version(
	ctx context.Context, tenant string, r record, of ResolutionSummary,
) (Version, contents, error) {
	c, err := s.contents(ctx, tenant, r, of)
	if err != nil {
		return Version{}, contents{}, err
	}
	v := Version{
		Release: s.addressed(r), Interface: c.Interface,
		Resolution: Resolution{ResolutionSummary: of, Resolution: c.resolved},
		Review:     Review{RunsCode: c.RunsCode, ReadsOutside: c.ReadsOutside, Warnings: c.warnings(of)},
	}
	for _, call := range c.libraryCalls(v.Address) {
		v.Calls = append(v.Calls, call.Pin)
	}
	v.Calls = unique(v.Calls)
	if of.Status == ResolutionApproved || r.Status == Revoked {
		return v, c, nil
	}
	v.Blockers, _, err = s.blockers(ctx, tenant, r, c)
	if err != nil {
		return Version{}, contents{}, err
	}
	v.explainUnresolved()
	return v, c, nil
}

// explainUnresolved makes the blockers and the resolution's status say how things stand.
func (v *Version) explainUnresolved() {
	i := slices.IndexFunc(v.Blockers, Blocker.Resolvable)
	state := Blocker{Code: "lock_missing", Fix: resolveFix, resolvable: true}
	switch of := &v.Resolution.ResolutionSummary; of.Status {
	case Resolving:
		state.Message, state.Fix = fmt.Sprintf("The runner %q is resolving it.", of.Runner), "Wait until that has ended."
	case ResolutionFailed:
		state.Message = "Its resolution failed. " + of.Message
	default:
		if of.Number == 0 && needsRunner(v.Blockers) {
			of.Status, of.Message = ResolutionFailed, "It was not started."
		}
		return
	}
	if i >= 0 {
		state.Code = v.Blockers[i].Code
	}
	v.Blockers = append(slices.DeleteFunc(v.Blockers, Blocker.Resolvable), state)
}

// reviewed returns a version with what has changed since its baseline.
func (s *Service) reviewed(ctx context.Context, tenant string, r record) (Version, error) {
	v, after, err := s.version(ctx, tenant, r, r.current())
	if err != nil {
		return Version{}, err
	}
	if summary, proposed := r.proposal(); proposed {
		next, _, err := s.version(ctx, tenant, r, summary)
		if err != nil {
			return Version{}, err
		}
		v.Proposal = &next.Resolution
		if summary.complete() {
			v.Proposal.Changes, v.Proposal.Blockers = next.Resolution.Resolution.Changes(v.Resolution.Resolution), next.Blockers
		}
	}
	v.CalledBy, err = s.callers(ctx, tenant, r.Release)
	if err != nil {
		return Version{}, err
	}
	records, err := s.records(ctx, tenant, r.Module)
	if err != nil {
		return Version{}, err
	}
	base, found := r.baseline(records)
	if !found {
		return v, nil
	}
	before, err := s.contents(ctx, tenant, base, base.current())
	if err != nil {
		return Version{}, err
	}
	v.Review.compare(base.Version, r.Version, before, after)
	return v, nil
}

// baseline returns, among records from the highest, the one to compare with. It is one that was approved and not
// revoked: a change must not slip in by way of a version that nobody accepted.
func (r record) baseline(records []record) (record, bool) {
	return find(records, func(other record) bool {
		if r.Approval != nil {
			return other.Version == r.Since
		}
		return (other.Status == Approved || other.Status == Deprecated) && CompareNumbers(other.Version, r.Version) < 0
	})
}
