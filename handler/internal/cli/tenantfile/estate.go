package tenantfile

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// This file orders the deployments of a sync by what they take from each other.

// inOrderOfNeed returns the keys of some records, each after those that it needs, and the cycles that make that
// impossible.
func inOrderOfNeed[R any](records map[string]R, needs func(R) []string) (names []string, cycles [][]string) {
	placed := map[string]bool{}
	var place func(path []string, name string)
	place = func(path []string, name string) {
		if i := slices.Index(path, name); i >= 0 {
			cycles = append(cycles, append(slices.Clone(path[i:]), name))
			return
		}
		if placed[name] || !has(records, name) {
			return
		}
		for _, needed := range needs(records[name]) {
			place(append(path, name), needed)
		}
		placed[name], names = true, append(names, name)
	}
	for name := range sorted(records) {
		place(nil, name)
	}
	return names, cycles
}

// refuseCycles adds a fault for each cycle in which a deployment changes. The service would notice it only halfway
// through the sync.
func (c *comparison) refuseCycles(cycles [][]string) {
	changes := func(name string) bool {
		_, isPlanned := c.planned(deployments.kind, name)
		return isPlanned
	}
	for _, cycle := range cycles {
		if slices.ContainsFunc(cycle, changes) {
			c.add(deployments.entry(cycle[0]), "these deployments take outputs or versions from each other: %s",
				strings.Join(cycle, " → "))
		}
	}
}

// isNew reports whether only the files have a deployment so far.
func (c *comparison) isNew(name string) bool {
	return has(c.files.Deployments, name) && !has(c.deployments, name)
}

// requireOthers adds a fault for each deployment that an entry newly names, and that is nowhere to be found. It reports
// whether the creation of one that the entry needs is held.
func (c *comparison) requireOthers(want, stored deployment.New) (awaited bool) {
	known := append(stored.Needs(), stored.ShareOutputsWith...)
	for _, name := range append(want.Needs(), want.ShareOutputsWith...) {
		// Someone with a narrow role can share with a deployment, or use one, that they cannot see.
		mustBeSeen := name == want.PromoteFrom || c.caller.Has(access.Viewer)
		if mustBeSeen && !has(c.files.Deployments, name) && !has(c.deployments, name) && !slices.Contains(known, name) {
			c.add(deployments.entry(want.Name), "there is no deployment %q in the files, and none in the tenant that you "+
				"can see", name)
		}
	}
	return slices.ContainsFunc(want.Needs(), func(name string) bool { return c.awaits(deployments.kind, name) })
}

// shareWithNewDeployments comes after every creation, because sharing binds to an id.
func (c *comparison) shareWithNewDeployments() {
	for name, want := range sorted(c.files.Deployments) {
		first := slices.DeleteFunc(slices.Clone(want.ShareOutputsWith), c.isNew)
		all := slices.DeleteFunc(slices.Clone(want.ShareOutputsWith),
			func(reader string) bool { return c.awaits(deployments.kind, reader) })
		if len(all) == len(first) {
			continue
		}
		before, after := deployment.Definition{ShareOutputsWith: first}, deployment.Definition{ShareOutputsWith: all}
		change := deployments.change(Update, name, differences(before, after), request{})
		earlier, _ := c.planned(deployments.kind, name)
		change.Held = earlier.Held
		change.do = func(ctx context.Context, api client.Client) error {
			var d deployment.Deployment
			if err := (request{method: http.MethodGet, path: client.Path(deployments.route, name)}).send(ctx, api,
				&d); err != nil {
				return err
			}
			d.Definition.ShareOutputsWith = all
			return deployments.put(name, catalog.Edition(d.Revision.Number), d.Definition).do(ctx, api)
		}
		scopes := []access.Scope{access.Environment(want.Environment)}
		if current, exists := c.deployments[name]; exists {
			scopes = current.Scopes()
		}
		c.propose(change, c.caller.Require(access.Deployer, scopes...))
	}
}
