package dependency

import (
	"context"
	"maps"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// Graph answers questions about how far a change has spread. It reads each deployment once, so it serves one piece of
// work. Its answers follow from the deployments' records alone, and so hold after any restart.
type Graph struct {
	reading
	unsettled map[string]bool
}

// Graph returns a graph of a tenant's deployments.
func (s *Service) Graph(tenant string) Graph {
	return Graph{reading: s.newReading(tenant), unsettled: map[string]bool{}}
}

// NewValues returns the digests of the outputs that a deployment uses if one of them has changed since the deployment
// last saw it, and otherwise nil.
func (g Graph) NewValues(ctx context.Context, d deployment.Record) (map[string]string, error) {
	current, err := g.digests(ctx, d)
	if err != nil || maps.Equal(d.SeenOutputs, current) {
		return nil, err
	}
	// A value can be in use without being in the latest plan: a fleet upgrade applies one, and an edit brings one back.
	applied, err := g.applied(ctx, d)
	seen := operation.DigestsOf(applied)
	maps.Copy(seen, d.SeenOutputs)
	if err != nil || !differ(seen, current) {
		return nil, err
	}
	return current, nil
}

// digests returns a digest for each output that a deployment uses, by [deployment.OutputUse.Identity]. One that cannot
// be used has an empty digest.
func (g Graph) digests(ctx context.Context, d deployment.Record) (map[string]string, error) {
	digests := map[string]string{}
	for _, use := range d.Upstream {
		now, _, err := g.current(ctx, d, use)
		if err != nil && !problem.IsRefusal(err) {
			return nil, err
		}
		digests[use.Identity()] = now.Digest
	}
	return digests, nil
}

// differ reports whether an output that two sets of digests both have differs between them.
func differ(before, after map[string]string) bool {
	for identity, digest := range before {
		if now, isUsed := after[identity]; isUsed && now != digest {
			return true
		}
	}
	return false
}

// WaitsFor returns the deployments that one uses, and whose outputs may still change because they, or something that
// they use, have yet to apply a new value.
func (g Graph) WaitsFor(ctx context.Context, d deployment.Record) (names []string, _ error) {
	for _, link := range d.UpstreamDeployments() {
		isUnsettled, err := g.isUnsettled(ctx, link.ID)
		if err != nil {
			return nil, err
		}
		if isUnsettled {
			names = append(names, link.Name)
		}
	}
	return names, nil
}

func (g Graph) isUnsettled(ctx context.Context, id string) (bool, error) {
	if answer, isKnown := g.unsettled[id]; isKnown {
		return answer, nil
	}
	g.unsettled[id] = false // This ends the search if there is a cycle.
	from, err := g.outputsOf(ctx, id)
	if err != nil || len(from.outputs) == 0 || len(from.Upstream) == 0 {
		return false, err
	}
	applied, err := g.applied(ctx, from.Record)
	if err != nil {
		return false, err
	}
	current, err := g.digests(ctx, from.Record)
	if err != nil {
		return false, err
	}
	waitsFor, err := g.WaitsFor(ctx, from.Record)
	g.unsettled[id] = differ(operation.DigestsOf(applied), current) || len(waitsFor) > 0
	return g.unsettled[id], err
}

// applied returns the values that a deployment's last successful apply used.
func (g Graph) applied(ctx context.Context, d deployment.Record) ([]operation.OutputPin, error) {
	if d.Outputs == 0 {
		return nil, nil
	}
	last, err := g.Operations.Load(ctx, d, d.Outputs)
	if err != nil || last.Op.Destroy {
		return nil, err
	}
	return last.Op.Pins.Outputs, nil
}
