package checkout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/module"
)

// These limits keep a checkout small enough to store with every revision.
const (
	maxRemoteModules = 300
	maxSourceLength  = 500
)

// Range is a call to the library that more than one version could meet.
type Range struct {
	Module     string `json:"module"`
	Constraint string `json:"constraint,omitempty" doc:"Absent if the call gives no version, or computes it."`
}

// classifyCalls divides the calls to modules outside the repository into calls to the library and all others.
func (in *inspection) classifyCalls(result *Checkout, registryHost string) {
	library := map[module.Pin]bool{}
	ranges := map[Range]bool{}
	others := map[string]bool{}
	for _, call := range in.survey.Remote {
		host, name, isRegistry := call.Registry()
		version, isExact := call.ExactVersion()
		switch {
		case len(call.PublicSource())+len(call.Version) > maxSourceLength:
			in.faults.add(call.At, "The source and version of this module have more than %d bytes. Shorten them.",
				maxSourceLength)
		case !isRegistry || host != registryHost:
			others[call.PublicSource()] = true
		case isExact:
			part := module.Part{Pin: module.Pin{Module: name, Version: version}, Dir: call.Subdirectory()}
			library[part.Pin] = true
			if part.Dir != "" && !slices.Contains(result.Parts, part) {
				result.Parts = append(result.Parts, part)
			}
		default:
			ranges[Range{Module: name, Constraint: strings.TrimSpace(call.Version)}] = true
		}
		if max(len(library), len(result.Parts))+len(ranges)+len(others) > maxRemoteModules {
			in.faults.add(call.At, "The root module calls more than %d different modules from outside the repository. "+
				"Split it into several deployments.", maxRemoteModules)
			break
		}
	}
	result.Library = slices.SortedFunc(maps.Keys(library), func(a, b module.Pin) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Version, b.Version))
	})
	result.Ranges = slices.SortedFunc(maps.Keys(ranges), func(a, b Range) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Constraint, b.Constraint))
	})
	for _, o := range in.survey.Obstacles {
		if o.Code == "computed_source" {
			// A computed source could be anything, so an environment that allows only library modules must refuse it.
			others["a computed source at "+o.At] = true
		}
	}
	result.Remote = slices.Sorted(maps.Keys(others))
}
