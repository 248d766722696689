package discover

import (
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// kind says what a directory with configuration is. All but root are headings in the report.
type kind string

const (
	root       kind = "Root modules"
	child      kind = "Child modules"
	example    kind = "Examples and tests"
	linked     kind = "Files that other directories link to"
	uncalled   kind = "Modules that nothing here calls"
	terragrunt kind = "Terragrunt, which is not supported"
	unclear    kind = "Cannot tell, since they have no backend, no provider and no caller"
)

var (
	// "test" is not among these, because it is also the name of an environment.
	examplePath = regexp.MustCompile(`(?i)(^|/)[_.]?(examples?|samples?|tests|testdata|fixtures?)(/|$)`)
	testPath    = regexp.MustCompile(`(?i)(^|/)test(/|$)`)
	modulePath  = regexp.MustCompile(`(?i)(^|/)[_.]?modules?(/|$)`)
)

// directory is a directory with configuration.
type directory struct {
	tfconfig.Module
	kind kind
	// broken is true if some of its files cannot be parsed.
	broken bool
	// called is true if a module that is not an example or a test calls it.
	called bool
}

// readDirectories reads every directory that has configuration, and decides what it is.
func (s *search) readDirectories() {
	dirs, linkTargets := map[string]bool{}, map[string]bool{}
	for name, file := range s.files {
		dirs[parent(name)] = true
		if target, err := s.tree.Real(name); file.Link && err == nil && parent(target) != parent(name) {
			linkTargets[target] = true
		}
	}
	for dir := range dirs {
		// OpenTofu reads the files of both engines.
		module, faults, err := tfconfig.Read(s.tree, dir, protocol.OpenTofu)
		if err != nil || len(module.Files) > 0 || s.has(dir, "terragrunt.hcl") {
			module.Dir = dir
			s.directories[dir] = &directory{Module: module, broken: err != nil || len(faults) > 0}
		}
	}
	for _, d := range s.directories {
		for _, called := range s.calledBy(d) {
			called.called = called.called || !d.isExample()
		}
	}
	for _, d := range s.directories {
		d.kind = s.classify(d, linkTargets)
	}
}

func (d *directory) isExample() bool {
	return examplePath.MatchString(d.Dir) || testPath.MatchString(d.Dir) && d.Backend == nil && !d.broken
}

func (s *search) classify(d *directory, linkTargets map[string]bool) kind {
	namesState := d.Backend != nil && len(d.Backend.Settings) > 0
	names, _ := s.tree.List(d.Dir)
	hasValues := slices.ContainsFunc(names, checkout.IsAutoVariableFile)
	allLinked := len(d.Files) > 0 && !slices.ContainsFunc(d.Files, func(name string) bool { return !linkTargets[name] })
	manages := len(d.Resources)+len(d.Calls) > 0
	switch {
	case s.has(d.Dir, "terragrunt.hcl"):
		return terragrunt
	case len(s.atlantis.projectsIn(d.Dir)) > 0:
		return root
	case d.isExample():
		return example
	case d.called && !namesState:
		return child
	case allLinked && (!manages || !namesState && !hasValues):
		return linked
	case d.Backend != nil:
		return root
	case modulePath.MatchString(d.Dir):
		return uncalled
	case d.broken, manages && (len(d.ProviderConfigs) > 0 || hasValues || s.has(d.Dir, "terraform.tfstate")):
		return root
	}
	return unclear
}

func (s *search) has(dir, base string) bool {
	_, err := s.tree.Real(path.Join(dir, base))
	return err == nil
}

// ofKind returns the sorted paths of the directories of one kind.
func (s *search) ofKind(k kind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.directories)),
		func(dir string) bool { return s.directories[dir].kind != k })
}

func (d *directory) declares(variable string) bool {
	return slices.ContainsFunc(d.Variables, func(v inputs.Variable) bool { return v.Name == variable })
}

var workspaceValue = regexp.MustCompile(`\b(terraform|tofu)\.workspace\b`)

// mentionsWorkspace reports whether a module, or one in the clone that it calls, may depend on the workspace.
func (s *search) mentionsWorkspace(d *directory, seen map[*directory]bool) bool {
	if seen[d] {
		return false
	}
	seen[d] = true
	return slices.ContainsFunc(d.Files, func(name string) bool {
		// A file that cannot be read is reported as a fault.
		data, _ := s.tree.ReadFile(name)
		if text, err := textfile.Decode(data); err == nil {
			data = text
		}
		return workspaceValue.Match(data)
	}) || slices.ContainsFunc(s.calledBy(d), func(called *directory) bool { return s.mentionsWorkspace(called, seen) })
}

// calledBy returns the modules in the clone that a module calls.
func (s *search) calledBy(d *directory) (modules []*directory) {
	for _, call := range d.Calls {
		relative, isLocal := call.Local()
		target, err := s.tree.Real(path.Join(d.Dir, relative))
		if called := s.directories[target]; isLocal && err == nil && called != nil {
			modules = append(modules, called)
		}
	}
	return modules
}
