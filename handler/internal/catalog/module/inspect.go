package module

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const (
	maxReadmeSize = 512 << 10
	maxBlockers   = 100
)

// contents is all that was learnt from a version's files. It is stored in a blob, and never changes.
type contents struct {
	Interface
	// Blockers are those that hold whichever engine is pinned.
	Blockers     []Blocker `json:"blockers,omitempty"`
	RunsCode     []Code    `json:"runs_code,omitempty"`
	ReadsOutside []string  `json:"reads_outside,omitempty"`
	// RegistryCalls are judged when a version is read, because only then is the service's own host known.
	RegistryCalls []registryCall `json:"registry_calls,omitempty"`
	// Files holds the digest of each file in the archive.
	Files map[string]string `json:"files"`

	// resolved is the resolution that the contents were read with. It is not stored with them.
	resolved resolution.Resolution
}

// inspect reads the module in a directory of a repository, and returns its archive too.
func inspect(repository source.Tree, dir string) (contents, []byte, error) {
	tree, err := archive.NewTree(repository.Files)
	if err != nil {
		return contents{}, nil, err
	}
	var surveys []*survey
	for _, engine := range engineNames() {
		s, err := takeSurvey(tree, dir, engine)
		if err != nil {
			return contents{}, nil, err
		}
		surveys = append(surveys, s)
	}
	if len(surveys[0].Modules[0].Files) == 0 {
		return contents{}, nil, problem.New(problem.Invalid, "invalid_module",
			"The repository has no .tf or .tofu file in %q at this commit. Check the ref, and the module's path.", "/"+dir)
	}
	c, err := describe(tree, dir, surveys, repository.Unfetched)
	if err != nil {
		return contents{}, nil, err
	}
	files, err := gather(tree, surveys)
	if err != nil {
		return contents{}, nil, err
	}
	for name, file := range files {
		c.Files[name] = archive.Digest(file.Data)
	}
	packed, err := archive.Pack(files)
	return c, packed, err
}

// describe sums up the surveys, of which OpenTofu's is the first.
func describe(tree *archive.Tree, dir string, surveys []*survey, unfetched map[string]string) (c contents, err error) {
	top := surveys[0].Modules[0]
	c = contents{Files: map[string]string{}, Interface: Interface{
		Variables: top.Variables, Outputs: top.Outputs, Engines: map[string]Requirements{}, Readme: readme(tree, dir),
	}}
	c.Schema, err = inputs.Schema(top.Variables)
	if err != nil {
		return contents{}, err
	}
	c.Locks, err = tfconfig.LoadLocks(tree, dir)
	if err != nil {
		return contents{}, err
	}
	for _, s := range surveys {
		if s.missesCodeOf(surveys[0]) || !sameSignature(s.Modules[0], top) {
			c.Engines[s.Engine.Name] = Requirements{EngineNeeds: tfconfig.EngineNeeds{
				Unsupported: "Terraform does not read .tofu files, " +
					"and here they hold a whole module or change the variables or outputs.",
			}}
			continue
		}
		c.Engines[s.Engine.Name] = s.requirements()
		c.Blockers = append(c.Blockers, s.blockers(unfetched)...)
		c.ReadsOutside = sortedSet(append(c.ReadsOutside, s.readsOutside()...))
		c.RunsCode = append(c.RunsCode, s.code()...)
		c.RegistryCalls = unique(append(c.RegistryCalls, s.registryCalls()...))
		c.ResourceTypes = append(c.ResourceTypes, s.resourceTypes()...)
	}
	c.Blockers, c.RunsCode, c.ResourceTypes = unique(c.Blockers), unique(c.RunsCode), sortedSet(c.ResourceTypes)
	if more := len(c.Blockers) - maxBlockers; more > 0 {
		c.Blockers = append(c.Blockers[:maxBlockers], Blocker{
			Code: c.Blockers[maxBlockers].Code, Message: fmt.Sprintf("There are %d more.", more), Fix: "Mend these first.",
		})
	}
	return c, nil
}

// missesCodeOf reports whether a directory in which this survey found nothing holds a module for the other.
func (s *survey) missesCodeOf(other *survey) bool {
	theirs := byName(other.Modules, func(m tfconfig.Module) string { return m.Dir })
	return slices.ContainsFunc(s.Modules, func(m tfconfig.Module) bool {
		return len(m.Files) == 0 && len(theirs[m.Dir].Files) > 0
	})
}

func sameSignature(a, b tfconfig.Module) bool {
	return reflect.DeepEqual(byName(a.Variables, variableName), byName(b.Variables, variableName)) &&
		reflect.DeepEqual(byName(a.Outputs, outputName), byName(b.Outputs, outputName))
}

// gather returns the files that the surveyed modules can use, in their places in the repository.
func gather(tree *archive.Tree, surveys []*survey) (archive.Files, error) {
	var modules []tfconfig.Module
	for _, s := range surveys {
		modules = append(modules, s.Modules...)
	}
	return tfconfig.Gather(tree, modules)
}

// readme returns the module's README. One that cannot be read is no reason to refuse the module.
func readme(tree *archive.Tree, dir string) string {
	names, _ := tree.List(dir)
	name, found := find(names, func(name string) bool { return strings.EqualFold(name, "README.md") })
	if !found {
		return ""
	}
	data, err := tree.ReadFile(path.Join(dir, name))
	if err != nil {
		return ""
	}
	if text, err := textfile.Decode(data); err == nil {
		data = text
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if len(text) > maxReadmeSize {
		text = text[:maxReadmeSize] + "\n\n… The rest is in the repository."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// unique returns items without repeats, in their order.
func unique[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

func byName[T any](items []T, name func(T) string) map[string]T {
	named := make(map[string]T, len(items))
	for _, item := range items {
		named[name(item)] = item
	}
	return named
}

func variableName(v inputs.Variable) string { return v.Name }

func outputName(o tfconfig.Output) string { return o.Name }
