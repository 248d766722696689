package checkout

import (
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
)

// SavePackage stores the repository of a git module source at a ref. It returns the commit and the digest of the
// archive.
func (s *Service) SavePackage(
	ctx context.Context, tenant string, repository source.Repository, ref string,
) (commit, digest string, err error) {
	var faults problem.Fields
	source.CheckRef("ref", ref, &faults)
	if len(faults) > 0 {
		return "", "", faults.Err()
	}
	commit, err = s.host.Resolve(ctx, tenant, repository, ref)
	if err != nil {
		return "", "", err
	}
	cloned, err := s.read(ctx, tenant, Spec{Repository: repository}, commit)
	if err != nil {
		return commit, "", err
	}
	if missing := slices.Sorted(maps.Keys(cloned.Unfetched)); len(missing) > 0 {
		return commit, "", problem.New(problem.Invalid, "repository_unreadable", "Its submodule %s cannot be read. %s",
			missing[0], cloned.Unfetched[missing[0]])
	}
	digest, err = cloned.save(ctx, artifact.NewStore(s.blobs))
	return commit, digest, err
}
