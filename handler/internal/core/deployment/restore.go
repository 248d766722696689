package deployment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Restore makes a new revision with the Resources of an earlier one, at their old addresses and with their old secrets.
// It can undo a removal that has not been applied. Adding the Resource again cannot, because it gets a new address. A
// Resource that the earlier revision had forgotten is forgotten again, and not destroyed.
func (s *Service) Restore(
	ctx context.Context, caller access.Caller, name string, number int, ifMatch catalog.Edition,
) (Deployment, error) {
	return s.revise(ctx, caller, name, basis{revision: ifMatch}, func(e *edit) (string, error) {
		_, earlier, err := s.Records.revision(ctx, e.record, number)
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
		removed, err := s.removedByRestore(ctx, e.record, earlier)
		if err != nil {
			return "", err
		}
		for _, r := range removed {
			if key, _ := splitTarget(r.Address); r.Mode == Forget && !slices.Contains(e.content.Leftovers.Forget, key) {
				e.content.Leftovers.Forget = append(e.content.Leftovers.Forget, key)
			}
		}
		e.content.Resources, e.content.Upstream = earlier.Resources, earlier.Upstream
		restored := earlier.ResourceNames()
		e.content.Leftovers.Forget = slices.DeleteFunc(e.content.Leftovers.Forget,
			func(key string) bool { return restored[key] != "" })
		return fmt.Sprintf("restored the Resources of revision %d", number), e.findRestoredAuthors(ctx, number, earlier)
	})
}

// RemovedResource is a Resource that a restore leaves out, and what the next apply does with what it built.
type RemovedResource struct {
	Name    string  `json:"name"`
	Address string  `json:"address"`
	Mode    Removal `json:"mode" enum:"destroy,forget"`
}

// removedByRestore returns the Resources that earlier content lacks, among the deployment's current ones and those that
// its state may still hold.
func (s *Service) removedByRestore(ctx context.Context, record Record, earlier Content) ([]RemovedResource, error) {
	if earlier.Source != nil {
		return nil, nil
	}
	current, err := s.Records.Content(ctx, record, record.Pin())
	if err != nil {
		return nil, err
	}
	candidates, err := s.Records.appliedResources(ctx, record)
	if err != nil {
		return nil, err
	}
	forgotten := slices.Concat(current.Leftovers.Forget, earlier.Leftovers.Forget)
	accountedFor := earlier.ResourceNames()
	var removed []RemovedResource
	for _, r := range slices.Concat(current.Resources, candidates) {
		if accountedFor[r.Key] != "" {
			continue
		}
		accountedFor[r.Key] = r.Name
		mode := Destroy
		if slices.Contains(forgotten, r.Key) {
			mode = Forget
		}
		removed = append(removed, RemovedResource{Name: r.Name, Address: address(r.Key), Mode: mode})
	}
	return removed, nil
}

// appliedResources returns the Resources of the last successful apply, and of an unfinished one after it.
func (r *Records) appliedResources(ctx context.Context, record Record) (resources []resource, _ error) {
	if record.LastApply == nil || !record.HasInfrastructure {
		return nil, nil
	}
	settled, err := r.appliedDigest(ctx, record)
	if err != nil {
		return nil, err
	}
	for _, digest := range slices.Compact([]string{record.LastApply.Digest, cmp.Or(settled, record.LastApply.Digest)}) {
		content, err := r.Content(ctx, record, Pin{Digest: digest})
		if err != nil {
			return nil, err
		}
		resources = append(resources, content.Resources...)
	}
	return resources, nil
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
