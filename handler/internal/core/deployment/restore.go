package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Restore makes a new revision with the Resources of an earlier one, at their old addresses and with their old secrets.
// It can undo a removal that has not been applied. Adding the Resource again cannot, because it gets a new address.
func (s *Service) Restore(
	ctx context.Context, caller access.Caller, name string, number int, ifMatch catalog.Edition,
) (Deployment, error) {
	return s.revise(ctx, caller, name, ifMatch, func(e *edit) (string, error) {
		_, earlier, err := s.revision(ctx, e.record, number)
		if err != nil {
			return "", err
		}
		if earlier.Source != nil {
			return "", problem.New(problem.Conflict, "repository_deployment",
				"%s is built from a repository. Revert the commit there.", name)
		}
		for _, r := range earlier.Resources {
			var current resource
			if i := slices.IndexFunc(e.before.Resources, func(c resource) bool { return c.Key == r.Key }); i >= 0 {
				current = e.before.Resources[i]
			}
			if _, err := e.pickVersion(ctx, current, ResourceRequest{Module: r.Module, Version: r.Version}); err != nil {
				return "", err
			}
		}
		e.content.Resources = earlier.Resources
		restored := earlier.ResourceNames()
		e.content.Leftovers.Forget = slices.DeleteFunc(e.content.Leftovers.Forget,
			func(key string) bool { return restored[key] != "" })
		return fmt.Sprintf("restored the Resources of revision %d", number), e.findRestoredAuthors(ctx, number, earlier)
	})
}

// findRestoredAuthors finds the authors of the revision that the edit restores. If that revision was never applied,
// they are the authors of every revision since the applied one before it.
func (e *edit) findRestoredAuthors(ctx context.Context, number int, earlier Content) error {
	reviewed := e.record.Reviewed
	i, wasApplied := slices.BinarySearch(reviewed, number)
	if wasApplied || len(reviewed) == 0 && number == e.record.Settled {
		restored := e.content
		restored.Leftovers = earlier.Leftovers
		e.revertsToApplied = i == len(reviewed)-1 && len(e.record.Editors) > 0 && restored.plansSameAs(earlier)
		return nil
	}
	first := number
	if i > 0 {
		first = max(reviewed[i-1]+1, number-maxCommitters)
	}
	for n := first; n <= number; n++ {
		revision, err := store.Load[Revision](ctx, e.Records.ledger.Table(), e.record.Partition(), revisionKey(n))
		if err != nil {
			return err
		}
		e.copiedAuthors = append(e.copiedAuthors, revision.Author)
	}
	return nil
}
