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

// placement is the package that was chosen for one module call.
type placement struct {
	entry resolution.Module
	// nested is the resolution that a library version was approved with. Its call keys start at the root module.
	nested []resolution.Module
}

// install installs the package of a remote module call. It prefers a package from an earlier resolution, then one that
// the service supplies, and then one that the engine has downloaded. It returns false if the engine still has to
// download the package.
func (w *walk) install(ctx context.Context, from site, key string, call tfconfig.Call) (placement, bool, error) {
	if p, placed := w.placed[key]; placed && p.entry.Source == call.PublicSource() && satisfies(p.entry, call) {
		return p, true, nil
	}
	entry, found := w.findResolved(from, key, call)
	p := placement{entry: entry}
	if !found || p.entry.Library != "" {
		answer, err := w.askService(ctx, call, p.entry)
		if err != nil {
			return placement{}, false, err
		}
		if answer.Module == nil {
			return w.takeDownload(ctx, key, call, answer.Declined)
		}
		p = placement{entry: *answer.Module, nested: resolution.Resolution{Modules: answer.Nested}.Under(key)}
	}
	// Anything that the engine installed below this call was called by a different package.
	removeNested(w.manifest, key)
	return w.place(ctx, key, call, p)
}

// findResolved returns the package that an earlier resolution chose for a call. A call that is new or renamed reuses
// the package of another call with the same source and constraint. So adding or renaming a call never pulls in a new
// release or a moved tag.
func (w *walk) findResolved(from site, key string, call tfconfig.Call) (resolution.Module, bool) {
	var otherCalls []resolution.Module
	for _, other := range slices.Sorted(maps.Keys(w.modules)) {
		otherCalls = append(otherCalls, *w.modules[other])
	}
	sameCall := func(m resolution.Module) bool { return m.Call == key && satisfies(m, call) }
	sameConstraint := func(m resolution.Module) bool { return m.Constraint == call.Version && satisfies(m, call) }
	for _, entries := range [][]resolution.Module{from.approved, w.Kept.Modules, otherCalls} {
		for _, matches := range []func(resolution.Module) bool{sameCall, sameConstraint} {
			if i := slices.IndexFunc(entries, matches); i >= 0 {
				return withCallDir(entries[i], call), true
			}
		}
	}
	return resolution.Module{}, false
}

// satisfies reports whether an entry's package has the source that a call names, and a version that the call allows.
func satisfies(entry resolution.Module, call tfconfig.Call) bool {
	return packageOf(tfconfig.Call{Source: entry.Source}) == packageOf(call) &&
		(entry.Version == "" || call.Allows(entry.Version))
}

// packageOf returns a call's source without credentials and without the //subdirectory part.
func packageOf(call tfconfig.Call) string {
	source := call.PublicSource()
	if subdir := call.Subdirectory(); subdir != "" {
		if at := strings.LastIndex(source, "//"+subdir); at >= 0 {
			return source[:at] + source[at+len("//"+subdir):]
		}
	}
	return source
}

// withCallDir returns the entry with its directory changed to the one that call names in the same package.
func withCallDir(entry resolution.Module, call tfconfig.Call) resolution.Module {
	if named := (tfconfig.Call{Source: entry.Source}).Subdirectory(); named != call.Subdirectory() {
		entry.Dir = path.Join(strings.TrimSuffix(entry.Dir, named), call.Subdirectory())
	}
	return entry
}

// askService asks the service for a call's package. kept is the entry from an earlier resolution if the call is to a
// library module, and the zero value otherwise.
func (w *walk) askService(
	ctx context.Context, call tfconfig.Call, kept resolution.Module,
) (protocol.ModuleAnswer, error) {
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

// takeDownload archives the package that the engine has downloaded for a call, and installs it from that archive. If
// there is no download yet, it records the call as missing.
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
	// These fields are filled in again when the walk reads the package's code.
	p.entry.RunsCode, p.entry.RootReads = nil, nil
	if _, inside := tfconfig.Join("", p.entry.Dir); !inside {
		return placement{}, false, errors.New("its source names a directory outside its package")
	}
	removeNested(w.placed, key)
	w.placed[key] = p
	w.progressed = true
	return p, true, w.Packages.Copy(ctx, p.entry.Digest, p.entry.Dir, w.onDisk(path.Join(w.modulesDir(), key)))
}
