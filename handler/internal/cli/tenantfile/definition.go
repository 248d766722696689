package tenantfile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/core/deployment"
)

const defaultWorkspace = "default"

// deploymentEntry returns a stored deployment as the request that describes it, without its secrets.
func deploymentEntry(d deployment.Deployment) deployment.New {
	entry := deployment.New{Definition: d.Definition}
	entry.SecretVariables = nil
	entry.VolatileData = slices.Clone(entry.VolatileData)
	for _, r := range d.Resources {
		r.SecretInputs = nil
		entry.Resources = append(entry.Resources, r.ResourceRequest)
		// The service stores a Resource's address, which a file cannot know beforehand.
		for i, pattern := range entry.VolatileData {
			if rest, found := strings.CutPrefix(pattern, r.Address+"."); found {
				entry.VolatileData[i] = "module." + r.Name + "." + rest
			}
		}
	}
	return entry
}

// completed returns an entry with what the service keeps or fills in when a request leaves it out. An entry that equals
// its deployment after this needs no dry run, which only a deployer may ask for.
func completed(want deployment.New, current deployment.Deployment) deployment.New {
	stored := deploymentEntry(current)
	want.Adoption = deployment.Adoption{}
	want.ExpiresAt = cmp.Or(want.ExpiresAt.UTC().Truncate(time.Second), stored.ExpiresAt)
	want.State.Key = cmp.Or(want.State.Key, stored.State.Key)
	want.State.Alias = cmp.Or(want.State.Alias, stored.State.Alias)
	want.Engine.Name = cmp.Or(want.Engine.Name, stored.Engine.Name)
	if want.Engine.Name == stored.Engine.Name {
		want.Engine.Version = cmp.Or(want.Engine.Version, stored.Engine.Version)
	}
	if want.Source != nil {
		want.Source = new(want.Source.Cleaned())
	}

	want.Connections = maps.Clone(want.Connections)
	for name, alias := range want.Connections {
		alias.Access = cmp.Or(alias.Access, deployment.ReadWrite)
		was := stored.Connections[name]
		if alias.Connection == was.Connection && (alias.Provider == "" || path.Base(was.Provider) == alias.Provider) {
			alias.Provider = was.Provider
		}
		want.Connections[name] = alias
	}

	if want.Resources == nil {
		want.Resources = stored.Resources
	}
	want.Resources = slices.Clone(want.Resources)
	for i, r := range want.Resources {
		if was, err := current.Resource(r.Name); err == nil && r.Aliases == nil {
			want.Resources[i].Aliases = was.Aliases
		}
	}
	return want
}

func changesTo(current deployment.Deployment, after deployment.New) []Field {
	return differences(forComparison(deploymentEntry(current)), forComparison(after))
}

// forComparison returns an entry without the names of its secrets, and with its Resources by name.
func forComparison(d deployment.New) any {
	d.SecretVariables = nil
	resources := map[string]deployment.ResourceRequest{}
	for _, r := range d.Resources {
		r.SecretInputs = nil
		resources[r.Name] = r
	}
	return struct {
		deployment.New
		Resources map[string]deployment.ResourceRequest `json:"resources,omitempty"`
	}{d, resources}
}
