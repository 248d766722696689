package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const (
	// maxCalls limits a walk. If each module calls the next one twice, the number of calls grows exponentially.
	maxCalls = 20_000
	maxDepth = 50
	// maxCode is the most places that run code, such as provisioners, that are listed for one package.
	maxCode = 50
)

// walk is one pass over the tree of module calls. It installs every package that it can without the engine.
type walk struct {
	*Installer
	tree   tfconfig.Tree
	read   map[string]loadedModule
	visits int

	// modules holds the resolution entry of each remote call whose package is installed.
	modules map[string]*resolution.Module
	// constraints holds the code's version constraints for each provider, by full source address.
	constraints map[string][]string
	checkData   []string
	// code becomes nil as soon as any file cannot be read.
	code plan.Code
	// missing holds the calls that the engine has to download. The value is the service's reason for not supplying the
	// package, if it gave one.
	missing map[string]string
	// uncertain is true if some module has calls that only the engine can evaluate.
	uncertain  bool
	progressed bool
}

type loadedModule struct {
	tfconfig.Module
	// complete is false if part of the directory could not be read.
	complete bool
}

// site is a module at one position in the tree of calls.
type site struct {
	call, dir string
	// pkg is the directory of the package that contains the module, and entry is that package's resolution entry. Both
	// are empty for the root module's own code.
	pkg   string
	entry *resolution.Module
	// approved is the resolution of the library version that the module is part of.
	approved []resolution.Module
}

func (in *Installer) walk(ctx context.Context) (*walk, error) {
	w := &walk{
		Installer: in, tree: tfconfig.Dir(in.Root), read: map[string]loadedModule{},
		modules: map[string]*resolution.Module{}, constraints: map[string][]string{}, missing: map[string]string{},
		code: plan.Code{},
	}
	return w, w.visit(ctx, site{dir: in.Dir})
}

func (w *walk) visit(ctx context.Context, at site) error {
	w.visits++
	if w.visits > maxCalls || strings.Count(at.call, ".") > maxDepth {
		return fmt.Errorf("the code has more than %d module calls, or nests them more than %d deep, at %.200s. "+
			"Look for modules that call each other", maxCalls, maxDepth, at.call)
	}
	m, err := w.load(at)
	if err != nil {
		return err
	}
	w.recordBlocks(addressPrefix(at.call), m)
	for _, call := range w.calls(at, m) {
		// The name is checked because it becomes the name of a directory.
		if !hclsyntax.ValidIdentifier(call.Name) {
			return fmt.Errorf("the module name %.200q is not valid: use letters, digits, - and _", call.Name)
		}
		key := childOf(at.call, call.Name)
		next, found, err := w.follow(ctx, at, key, call)
		if err != nil {
			return fmt.Errorf("the module %s: %w", key, err)
		}
		if found {
			if err := w.visit(ctx, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// addressPrefix returns the start of every address in a call's module, without instance keys.
func addressPrefix(call string) string {
	if call == "" {
		return ""
	}
	return "module." + strings.ReplaceAll(call, ".", ".module.") + "."
}

// load reads a module's directory once, and records the providers that it needs and the code that it runs.
func (w *walk) load(at site) (loadedModule, error) {
	if known, ok := w.read[at.dir]; ok {
		return known, nil
	}
	m, faults, err := tfconfig.Read(w.tree, at.dir, w.Engine.Name)
	if err != nil {
		return loadedModule{}, err
	}
	w.read[at.dir] = loadedModule{Module: m, complete: len(faults) == 0}
	for _, p := range m.Providers {
		source := p.Address(w.Engine.Registry())
		w.constraints[source] = append(w.constraints[source], p.Constraint)
	}
	if at.entry != nil {
		reads := slices.Concat(at.entry.RootReads, m.NamedRootReads())
		at.entry.RootReads = slices.Compact(slices.Sorted(slices.Values(reads)))
	}
	if at.entry != nil && at.entry.Library == "" {
		for _, code := range m.Code() {
			code.At = strings.TrimPrefix(code.At, at.pkg+"/")
			if len(at.entry.RunsCode) < maxCode {
				at.entry.RunsCode = append(at.entry.RunsCode, code)
			}
		}
	}
	return w.read[at.dir], nil
}

// calls returns a module's calls in the order in which the engines install them. If a file could not be read, the
// remaining calls are taken from the engine's manifest.
func (w *walk) calls(at site, m loadedModule) []tfconfig.Call {
	calls := slices.Clone(m.Calls)
	if !m.complete {
		w.uncertain = true
		for _, name := range w.manifest.children(at.call) {
			if !slices.ContainsFunc(m.Calls, func(c tfconfig.Call) bool { return c.Name == name }) {
				calls = append(calls, tfconfig.Call{Name: name})
			}
		}
	}
	slices.SortFunc(calls, func(a, b tfconfig.Call) int { return strings.Compare(a.Name, b.Name) })
	return calls
}

// follow returns the module that a call refers to. It returns false if that module is not installed yet.
func (w *walk) follow(ctx context.Context, from site, key string, call tfconfig.Call) (site, bool, error) {
	if call.Source == "" || call.ComputedVersion {
		w.uncertain = true
		call = w.withEvaluatedSource(key, call)
		if call.Source == "" {
			w.missing[key] = ""
			return site{}, false, nil
		}
	}
	if relative, isLocal := call.Local(); isLocal {
		return w.followLocal(from, key, call.Source, relative)
	}
	p, found, err := w.install(ctx, from, key, call)
	if !found || err != nil {
		return site{}, false, err
	}
	next := site{call: key, pkg: path.Join(w.modulesDir(), key), entry: new(p.entry), approved: from.approved}
	next.dir = path.Join(next.pkg, p.entry.Dir)
	w.modules[key] = next.entry
	if p.entry.Library != "" {
		next.approved = p.nested
	}
	// Symbolic links are resolved in the same way as when the library version was reviewed.
	if target, err := w.tree.Real(next.dir); err == nil {
		next.dir = target
	}
	return next, true, w.record(next, call.Source, p.entry.Version)
}

// withEvaluatedSource fills in a computed source or version with the value that the engine evaluated, in this run or an
// earlier one.
func (w *walk) withEvaluatedSource(key string, call tfconfig.Call) tfconfig.Call {
	known, recorded := w.manifest[key]
	i := slices.IndexFunc(w.Kept.Modules, func(m resolution.Module) bool { return m.Call == key })
	if !recorded && i >= 0 {
		known = record{Source: w.Kept.Modules[i].Source, Version: w.Kept.Modules[i].Version}
	}
	call.Source = cmp.Or(call.Source, known.Source)
	call.Version = cmp.Or(call.Version, known.Version)
	return call
}

func (w *walk) followLocal(from site, key, source, relative string) (site, bool, error) {
	named, _ := tfconfig.Join(from.dir, relative)
	dir, err := w.tree.Real(named)
	if errors.Is(err, fs.ErrNotExist) {
		w.missing[key] = ""
		return site{}, false, nil
	}
	if err != nil {
		return site{}, false, err
	}
	if from.pkg != "" && !strings.HasPrefix(dir+"/", from.pkg+"/") {
		return site{}, false, fmt.Errorf("its source %q leads outside the package that calls it", source)
	}
	next := from
	next.call, next.dir = key, dir
	return next, true, w.record(next, source, "")
}

func (w *walk) record(at site, source, version string) error {
	dir, err := filepath.Rel(w.onDisk(w.Dir), w.onDisk(at.dir))
	w.manifest[at.call] = record{Key: at.call, Source: source, Version: version, Dir: filepath.ToSlash(dir)}
	return err
}

// missingError returns an error that names each call whose package could not be installed.
func (w *walk) missingError() error {
	var failures []error
	for _, call := range slices.Sorted(maps.Keys(w.missing)) {
		failures = append(failures,
			errors.New(strings.TrimSpace(fmt.Sprintf("The module %s could not be installed. %s", call, w.missing[call]))))
	}
	return errors.Join(failures...)
}
