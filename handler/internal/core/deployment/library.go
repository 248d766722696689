package deployment

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/module"
)

// library reads each module version once, however many Resources use it.
type library struct {
	modules *module.Service
	tenant  string
	// resolutions is [Content.Resolutions] of the content whose module versions are read.
	resolutions map[string]int
	read        map[resolvedPin]module.Version
}

type resolvedPin struct {
	module.Pin
	resolution int
}

func resolutionKey(pin module.Pin) string { return pin.Module + "@" + pin.Version }

func (s *Service) newLibrary(tenant string, content Content) *library {
	return &library{
		modules: s.Modules, tenant: tenant, resolutions: content.Resolutions, read: map[resolvedPin]module.Version{},
	}
}

func (l *library) version(ctx context.Context, name, number string) (module.Version, error) {
	pin := module.Pin{Module: name, Version: number}
	key := resolvedPin{Pin: pin, resolution: l.resolutions[resolutionKey(pin)]}
	if version, ok := l.read[key]; ok {
		return version, nil
	}
	version, err := l.modules.LookupVersion(ctx, l.tenant, pin, key.resolution)
	if err == nil {
		l.read[key] = version
	}
	return version, err
}

// pinResolutions pins the latest resolution of each module version that is new to the deployment. Every other version
// keeps its resolution, unless the edit upgrades it.
func (e *edit) pinResolutions(ctx context.Context) error {
	had := e.before.resourcePins()
	pinned := map[string]int{}
	for pin := range e.content.resourcePins() {
		number := e.before.Resolutions[resolutionKey(pin)]
		if promoted, isPromoted := e.resolutions[pin]; isPromoted {
			number = promoted
		} else if !had[pin] || e.upgrades != nil && e.upgrades(pin) {
			var err error
			number, err = e.Modules.LatestResolution(ctx, e.record.Tenant, pin)
			if err != nil {
				return err
			}
		}
		if number != 0 {
			pinned[resolutionKey(pin)] = number
		}
	}
	e.content.Resolutions, e.library.resolutions = pinned, pinned
	return nil
}

func (c Content) resourcePins() map[module.Pin]bool {
	pins := map[module.Pin]bool{}
	for _, r := range c.Resources {
		pins[module.Pin{Module: r.Module, Version: r.Version}] = true
	}
	return pins
}

// Versions returns the module versions that the content uses directly or indirectly, each once.
func (s *Service) Versions(ctx context.Context, tenant string, content Content) ([]module.Version, error) {
	return s.newLibrary(tenant, content).used(ctx, content)
}

// calls returns the library versions that a repository's own code calls with an exact version number.
func (c Content) calls() []module.Pin {
	if c.Checkout == nil {
		return nil
	}
	return slices.Clone(c.Checkout.Library)
}

func (l *library) used(ctx context.Context, content Content) (versions []module.Version, _ error) {
	pins := content.calls()
	for _, r := range content.Resources {
		pins = append(pins, module.Pin{Module: r.Module, Version: r.Version})
	}
	seen := map[module.Pin]bool{}
	for ; len(pins) > 0; pins = pins[1:] {
		pin := pins[0]
		if seen[pin] {
			continue
		}
		seen[pin] = true
		version, err := l.version(ctx, pin.Module, pin.Version)
		if err != nil {
			return nil, err
		}
		versions = append(versions, version)
		pins = append(pins, version.Calls...)
	}
	return versions, nil
}

func outputNames(version module.Version) []string {
	names := make([]string, len(version.Outputs))
	for i, output := range version.Outputs {
		names[i] = output.Name
	}
	return names
}
