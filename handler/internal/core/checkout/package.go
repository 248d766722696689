package checkout

import (
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
)

// SavePackage stores a git module's repository as it is at a ref, and returns the commit and the archive's digest.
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
	c, err := s.read(ctx, tenant, Spec{Repository: repository}, commit)
	if err != nil {
		return commit, "", err
	}
	if missing := slices.Sorted(maps.Keys(c.Unfetched)); len(missing) > 0 {
		return commit, "", problem.New(problem.Invalid, "repository_unreadable", "Its submodule %s cannot be read. %s",
			missing[0], c.Unfetched[missing[0]])
	}
	digest, err = c.save(ctx, artifact.NewStore(s.blobs))
	return commit, digest, err
}
