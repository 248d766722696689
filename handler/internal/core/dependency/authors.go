package dependency

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// Authors returns the authorship of those whose changes gave some outputs their values, since a deployment last applied
// them or began to use them.
func (s *Service) Authors(
	ctx context.Context, tenant string, pins, lastApplied []operation.OutputPin,
) (reasons []gate.Authorship, _ error) {
	// A span is the applies of one deployment after an operation. Most outputs of a deployment share theirs.
	type span struct {
		deployment string
		after      int
	}
	histories := map[span][]deployment.PastApply{}
	for _, pinned := range pins {
		if applied, _ := find(lastApplied, pinned.OutputUse); applied.Digest == pinned.Digest {
			continue
		}
		unreviewed := span{pinned.Deployment.ID, lastTaken(pinned.OutputUse, lastApplied)}
		if _, wasRead := histories[unreviewed]; !wasRead {
			from := deployment.Record{Tenant: tenant, Summary: deployment.Summary{ID: unreviewed.deployment}}
			history, err := s.Operations.Deployments.History(ctx, from, unreviewed.after, 0)
			if err != nil {
				return nil, err
			}
			histories[unreviewed] = history
		}
		for _, apply := range histories[unreviewed] {
			if !slices.Contains(apply.Outputs, pinned.RootName()) {
				continue
			}
			for _, author := range apply.Authors {
				reasons = gate.MergeAuthorships(reasons, []gate.Authorship{{
					Actor: author, Indirect: true, Did: "was an author of a change to the outputs of " + pinned.Deployment.Name,
				}})
			}
		}
	}
	return reasons, nil
}

// lastTaken returns the other deployment's apply from which any part of an output was last applied, so that writing the
// reference anew hides nothing that has happened since. For a new output it is the one at which the reference was made.
func lastTaken(use deployment.OutputUse, lastApplied []operation.OutputPin) int {
	for _, applied := range lastApplied {
		if applied.Deployment.ID == use.Deployment.ID && applied.RootName() == use.RootName() {
			return applied.Operation
		}
	}
	return use.Since
}
