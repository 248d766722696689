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
	// maxCalls bounds a walk, since modules that each call the next one twice multiply.
	maxCalls = 20_000
	maxDepth = 50
	// maxCode is how many places that run code are listed for one package.
	maxCode = 50
)

// walk is one pass over the calls, which installs what it can without the engine.
type walk struct {
	*Installer
	tree   tfconfig.Tree
	read   map[string]reading
	visits int

	// modules holds the entry of each remote call that has its package.
	modules map[string]*resolution.Module
	// constraints holds what the code asks of each provider, by full source.
	constraints map[string][]string
	checkData   []string
	// code is nil once some file could not be read.
	code plan.Code
	// missing says, of each call that the engine has to download, why the service declined to, if it did.
	missing map[string]string
	// uncertain is set if only the engine can tell what some module calls.
	uncertain  bool
	progressed bool
}

type reading struct {
	tfconfig.Module
	// whole is false if some of the directory could not be read.
	whole bool
}

// site is a module at its place in the tree of calls.
type site struct {
	call, dir string
	// pkg is the directory of the package that holds it, and entry that package's entry. Both are zero for the root's
	// own code.
	pkg   string
	entry *resolution.Module
	// approved holds the resolution of the library version that it is part of.
	approved []resolution.Module
}

func (in *Installer) walk(ctx context.Context) (*walk, error) {
	w := &walk{
		Installer: in, tree: tfconfig.Dir(in.Root), read: map[string]reading{},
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
	w.noteBlocks(addressOf(at.call), m)
	for _, call := range w.calls(at, m) {
		// The name becomes that of a directory.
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

// addressOf returns what the addresses in a call's module start with, without instance keys.
func addressOf(call string) string {
	if call == "" {
		return ""
	}
	return "module." + strings.ReplaceAll(call, ".", ".module.") + "."
}

// load reads a directory once, and notes what it needs and runs.
func (w *walk) load(at site) (reading, error) {
	if known, ok := w.read[at.dir]; ok {
		return known, nil
	}
	m, faults, err := tfconfig.Read(w.tree, at.dir, w.Engine.Name)
	if err != nil {
		return reading{}, err
	}
	w.read[at.dir] = reading{Module: m, whole: len(faults) == 0}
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

// calls returns a module's calls in the order in which the engines install them. Where a file could not be read, the
// engine's manifest tells of the rest.
func (w *walk) calls(at site, m reading) []tfconfig.Call {
	calls := slices.Clone(m.Calls)
	if !m.whole {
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

// follow returns the module that a call leads to, if it is there yet.
func (w *walk) follow(ctx context.Context, from site, key string, call tfconfig.Call) (site, bool, error) {
	if call.Source == "" || call.ComputedVersion {
		w.uncertain = true
		call = w.evaluated(key, call)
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
	next.dir, w.modules[key] = path.Join(next.pkg, p.entry.Dir), next.entry
	if p.entry.Library != "" {
		next.approved = p.nested
	}
	// The library's review followed links in this way.
	if target, err := w.tree.Real(next.dir); err == nil {
		next.dir = target
	}
	return next, true, w.record(next, call.Source, p.entry.Version)
}

// evaluated fills in a computed source or version with what the engine made of it, now or in an earlier run.
func (w *walk) evaluated(key string, call tfconfig.Call) tfconfig.Call {
	known, recorded := w.manifest[key]
	i := slices.IndexFunc(w.Kept.Modules, func(m resolution.Module) bool { return m.Call == key })
	if !recorded && i >= 0 {
		known = record{Source: w.Kept.Modules[i].Source, Version: w.Kept.Modules[i].Version}
	}
	call.Source, call.Version = cmp.Or(call.Source, known.Source), cmp.Or(call.Version, known.Version)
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

// explain names the calls that have no package.
func (w *walk) explain() error {
	var failures []error
	for _, call := range slices.Sorted(maps.Keys(w.missing)) {
		failures = append(failures,
			errors.New(strings.TrimSpace(fmt.Sprintf("The module %s could not be installed. %s", call, w.missing[call]))))
	}
	return errors.Join(failures...)
}
