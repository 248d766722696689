// Package install puts a root module's remote modules and lock file in place before init, and reports the resolution.
//
// What an earlier resolution chose comes from the service's archives, so nothing upstream can change it. The service
// also supplies the library's modules and private git modules, so no credential for either reaches the runner. The
// engine downloads the rest, once; that is archived and then installed from the archive, like any other.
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

// Installer works on one root module.
type Installer struct {
	Engine   protocol.Engine
	Packages *Packages
	// Root is the directory on disk that holds all the code, and Dir the root module's slash-separated path in it.
	Root, Dir string
	// Kept holds what earlier resolutions chose, in order of preference.
	Kept resolution.Resolution
	// Get has the engine download the modules that its manifest lacks.
	Get func(context.Context) error

	manifest manifest
	// placed holds, by call, the packages that have been written from an archive.
	placed map[string]placement
	// answers spares the service a question for each call of one module.
	answers map[string]protocol.ModuleAnswer
	// last is the walk that found nothing left to install.
	last *walk
	// locks is the lock file as init found it.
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
		if len(w.missing) == 0 && (!w.uncertain || stalled && getFailure == nil) {
			in.last = w
			return nil
		}
		if stalled {
			return errors.Join(w.explain(), getFailure)
		}
		getFailure = in.Get(ctx)
		if getFailure != nil {
			// That is not the end: a package that did arrive may call one that only the service can supply.
			in.manifest.addReported(getFailure.Error())
			continue
		}
		in.manifest, err = readManifest(in.onDisk(in.modulesDir()))
		if err != nil {
			return err
		}
	}
}

// Resolution returns what was installed. It is for after init, which completes the lock file.
func (in *Installer) Resolution() (resolution.Resolution, error) {
	providers, err := in.providers()
	resolved := resolution.Resolution{Providers: providers}
	for _, call := range slices.Sorted(maps.Keys(in.last.modules)) {
		resolved.Modules = append(resolved.Modules, *in.last.modules[call])
	}
	return resolved, err
}

// modulesDir is where the engines keep packages. Using the same place gives path.module the same value.
func (in *Installer) modulesDir() string { return path.Join(in.Dir, engine.DataDir, "modules") }

func (in *Installer) onDisk(name string) string {
	return filepath.Join(in.Root, filepath.FromSlash(name))
}
