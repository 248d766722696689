// Package install installs a root module's remote modules and lock file before init runs, and reports the resulting
// resolution.
//
// A package that an earlier resolution chose is fetched from the service's archives, so a change upstream cannot affect
// it. The service also supplies library modules and private git modules, so the runner needs no credential for either.
// The engine downloads any other package once. That package is then archived, and installed from the archive like all
// the others.
package install

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// Service is the part of the callbacks that an installer uses.
type Service interface {
	Archive(ctx context.Context, digest string) ([]byte, error)
	Module(ctx context.Context, request protocol.ModuleRequest) (protocol.ModuleAnswer, error)
	Upload(ctx context.Context, archive []byte) error
}

// Installer installs the modules and the lock file of one root module.
type Installer struct {
	Engine   protocol.Engine
	Packages *Packages
	// Root is the directory on disk that holds all the code. Dir is the root module's slash-separated path within Root.
	Root, Dir string
	// Kept holds what earlier resolutions chose, in order of preference.
	Kept resolution.Resolution
	// Get makes the engine download the modules that are missing from its manifest.
	Get func(context.Context) error

	manifest manifest
	// placed holds, by call, the packages that have been written from an archive.
	placed map[string]placement
	// answers caches the service's answers, so that many calls to one module need only one request.
	answers map[string]protocol.ModuleAnswer
	// last is the final walk, which found nothing left to install.
	last *walk
	// locks holds the content of the lock file before init ran, by provider source.
	locks map[string]resolution.Provider
}

// Modules installs a package for every remote call, at any depth.
func (in *Installer) Modules(ctx context.Context) error {
	in.manifest, in.placed, in.answers = manifest{}, map[string]placement{}, map[string]protocol.ModuleAnswer{}
	var getFailure error
	for round := 0; ; round++ {
		w, err := in.walk(ctx)
		if err != nil {
			return err
		}
		if err := in.manifest.write(in.onDisk(in.modulesDir())); err != nil {
			return err
		}
		stalled := round > 0 && !w.progressed
		complete := !w.uncertain || stalled && getFailure == nil
		if len(w.missing) == 0 && complete {
			in.last = w
			return nil
		}
		if stalled {
			return errors.Join(w.missingError(), getFailure)
		}
		getFailure = in.Get(ctx)
		if getFailure != nil {
			// A failed get is not final. It may have downloaded a package that calls another which only the service can
			// supply, so the next walk continues from what did arrive.
			in.manifest.addReported(getFailure.Error())
			continue
		}
		in.manifest, err = readManifest(in.onDisk(in.modulesDir()))
		if err != nil {
			return err
		}
	}
}

// Resolution returns the modules and providers that were installed. Call it after init, which completes the lock file.
func (in *Installer) Resolution() (resolution.Resolution, error) {
	providers, err := in.providers()
	resolved := resolution.Resolution{Providers: providers}
	for _, call := range slices.Sorted(maps.Keys(in.last.modules)) {
		resolved.Modules = append(resolved.Modules, *in.last.modules[call])
	}
	return resolved, err
}

// modulesDir is where the engines keep module packages. Using the same directory gives path.module its usual value.
func (in *Installer) modulesDir() string { return path.Join(in.Dir, engine.DataDir, "modules") }

func (in *Installer) onDisk(name string) string {
	return filepath.Join(in.Root, filepath.FromSlash(name))
}
