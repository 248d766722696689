package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// placement is the package of one call.
type placement struct {
	entry resolution.Module
	// nested is the approved resolution of a library version, with the calls named from the root.
	nested []resolution.Module
}

// install gives a remote call its package: one that was resolved before, one that the service supplies, or the one
// that the engine has downloaded. It reports false if the engine has yet to do that.
func (w *walk) install(ctx context.Context, from site, key string, call tfconfig.Call) (placement, bool, error) {
	if p, placed := w.placed[key]; placed && p.entry.Source == call.PublicSource() && fits(p.entry, call) {
		return p, true, nil
	}
	p, found := placement{}, false
	p.entry, found = w.kept(from, key, call)
	if !found || p.entry.Library != "" {
		answer, err := w.ask(ctx, call, p.entry)
		if err != nil {
			return placement{}, false, err
		}
		if answer.Module == nil {
			return w.takeDownload(ctx, key, call, answer.Declined)
		}
		p = placement{entry: *answer.Module, nested: resolution.Resolution{Modules: answer.Nested}.Under(key)}
	}
	// Whatever the engine installed below this call belongs to another package.
	forgetBelow(w.manifest, key)
	return w.place(ctx, key, call, p)
}

// kept returns what an earlier resolution chose for a call. A call that is new or renamed takes the package of another
// with the same source and constraint, so that neither lets in a release or a moved tag.
func (w *walk) kept(from site, key string, call tfconfig.Call) (resolution.Module, bool) {
	var twins []resolution.Module
	for _, other := range slices.Sorted(maps.Keys(w.modules)) {
		twins = append(twins, *w.modules[other])
	}
	sameCall := func(m resolution.Module) bool { return m.Call == key && fits(m, call) }
	sameWords := func(m resolution.Module) bool { return m.Constraint == call.Version && fits(m, call) }
	for _, entries := range [][]resolution.Module{from.approved, w.Kept.Modules, twins} {
		for _, matches := range []func(resolution.Module) bool{sameCall, sameWords} {
			if i := slices.IndexFunc(entries, matches); i >= 0 {
				return enter(entries[i], call), true
			}
		}
	}
	return resolution.Module{}, false
}

// fits reports whether an entry's package is one that a call admits.
func fits(entry resolution.Module, call tfconfig.Call) bool {
	return packageOf(tfconfig.Call{Source: entry.Source}) == packageOf(call) &&
		(entry.Version == "" || call.Allows(entry.Version))
}

// packageOf returns a call's source without credentials, and without the directory that it names in the package.
func packageOf(call tfconfig.Call) string {
	source := call.PublicSource()
	if subdir := call.Subdirectory(); subdir != "" {
		if at := strings.LastIndex(source, "//"+subdir); at >= 0 {
			return source[:at] + source[at+len("//"+subdir):]
		}
	}
	return source
}

// enter points an entry at the directory that a call names in the same package.
func enter(entry resolution.Module, call tfconfig.Call) resolution.Module {
	if named := (tfconfig.Call{Source: entry.Source}).Subdirectory(); named != call.Subdirectory() {
		entry.Dir = path.Join(strings.TrimSuffix(entry.Dir, named), call.Subdirectory())
	}
	return entry
}

// ask takes what was kept for a call of the library, or the zero value.
func (w *walk) ask(ctx context.Context, call tfconfig.Call, kept resolution.Module) (protocol.ModuleAnswer, error) {
	request := protocol.ModuleRequest{Source: call.PublicSource(), Constraint: call.Version}
	if kept.Library != "" {
		request.Kept = &kept
	}
	question := fmt.Sprint(request.Source, "\n", request.Constraint, "\n", kept.Version, "\n", kept.LibraryResolution)
	if answer, asked := w.answers[question]; asked {
		return answer, nil
	}
	answer, err := w.Packages.service.Module(ctx, request)
	w.answers[question] = answer
	return answer, err
}

func (w *walk) takeDownload(
	ctx context.Context, key string, call tfconfig.Call, declined string,
) (placement, bool, error) {
	download, downloaded := w.manifest[key]
	if !downloaded {
		w.missing[key] = declined
		return placement{}, false, nil
	}
	pkg := path.Join(w.modulesDir(), key)
	dir, inside := strings.CutPrefix(path.Join(w.Dir, download.Dir)+"/", pkg+"/")
	if !inside {
		return placement{}, false, fmt.Errorf("the engine put it in %q, outside its package", download.Dir)
	}
	entry := resolution.Module{
		Version: download.Version, Commit: commitOf(w.onDisk(pkg)), Dir: strings.TrimSuffix(dir, "/"),
	}
	var err error
	entry.Digest, err = w.Packages.archiveDownload(ctx, w.onDisk(pkg))
	if err != nil {
		return placement{}, false, err
	}
	return w.place(ctx, key, call, placement{entry: entry})
}

func (w *walk) place(ctx context.Context, key string, call tfconfig.Call, p placement) (placement, bool, error) {
	p.entry.Call, p.entry.Source, p.entry.Constraint = key, call.PublicSource(), call.Version
	// The walk finds these again.
	p.entry.RunsCode, p.entry.RootReads = nil, nil
	if _, inside := tfconfig.Join("", p.entry.Dir); !inside {
		return placement{}, false, errors.New("its source names a directory outside its package")
	}
	forgetBelow(w.placed, key)
	w.placed[key], w.progressed = p, true
	return p, true, w.Packages.Copy(ctx, p.entry.Digest, p.entry.Dir, w.onDisk(path.Join(w.modulesDir(), key)))
}
