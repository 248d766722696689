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

// Restore makes a revision with the Resources of an earlier one, at their old addresses and with their old secrets.
// It undoes a removal that has not been applied, which adding the Resource again would not.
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
		return fmt.Sprintf("restored the Resources of revision %d", number), e.traceRestored(ctx, number, earlier)
	})
}

// traceRestored finds who is behind the revision that the edit restores, as far as no apply has settled that.
func (e *edit) traceRestored(ctx context.Context, number int, earlier Content) error {
	reviewed := e.record.Reviewed
	i, wasApplied := slices.BinarySearch(reviewed, number)
	if wasApplied || len(reviewed) == 0 && number == e.record.Settled {
		restored := e.content
		restored.Leftovers = earlier.Leftovers
		e.undoes = i == len(reviewed)-1 && len(e.record.Editors) > 0 && restored.plansAs(earlier)
		return nil
	}
	first := number
	if i > 0 {
		first = max(reviewed[i-1]+1, number-maxMakers)
	}
	for n := first; n <= number; n++ {
		revision, err := store.Load[Revision](ctx, e.Records.ledger.Table(), e.record.Partition(), revisionKey(n))
		if err != nil {
			return err
		}
		e.copied = append(e.copied, revision.Author)
	}
	return nil
}
