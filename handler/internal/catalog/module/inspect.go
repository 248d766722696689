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

// contents is everything that was learned from a version's files. It is stored in a blob, and never changes.
type contents struct {
	Interface
	// Blockers lists the blockers that do not depend on the tenant's engines.
	Blockers     []Blocker `json:"blockers,omitempty"`
	RunsCode     []Code    `json:"runs_code,omitempty"`
	ReadsOutside []string  `json:"reads_outside,omitempty"`
	// RegistryCalls are checked each time the version is read, because the service's own host name is not stored and
	// can change.
	RegistryCalls []registryCall `json:"registry_calls,omitempty"`
	// Files holds the digest of each file in the archive.
	Files map[string]string `json:"files"`

	// resolved is the resolution that the contents were read with. It is not part of the stored blob.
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
	described, err := describe(tree, dir, surveys, repository.Unfetched)
	if err != nil {
		return contents{}, nil, err
	}
	files, err := gather(tree, surveys)
	if err != nil {
		return contents{}, nil, err
	}
	for name, file := range files {
		described.Files[name] = archive.Digest(file.Data)
	}
	packed, err := archive.Pack(files)
	return described, packed, err
}

// describe combines the surveys into a version's contents. The first survey must be OpenTofu's.
func describe(
	tree *archive.Tree, dir string, surveys []*survey, unfetched map[string]string,
) (described contents, err error) {
	top := surveys[0].Modules[0]
	described = contents{Files: map[string]string{}, Interface: Interface{
		Variables: top.Variables, Outputs: top.Outputs, Engines: map[string]Requirements{}, Readme: readme(tree, dir),
	}}
	described.Schema, err = inputs.Schema(top.Variables)
	if err != nil {
		return contents{}, err
	}
	described.Locks, err = tfconfig.LoadLocks(tree, dir)
	if err != nil {
		return contents{}, err
	}
	for _, s := range surveys {
		if s.missesCodeOf(surveys[0]) || !sameSignature(s.Modules[0], top) {
			described.Engines[s.Engine.Name] = Requirements{EngineNeeds: tfconfig.EngineNeeds{
				Unsupported: "Terraform does not read .tofu files, " +
					"and here they hold a whole module or change the variables or outputs.",
			}}
			continue
		}
		described.Engines[s.Engine.Name] = s.requirements()
		described.Blockers = append(described.Blockers, s.blockers(unfetched)...)
		described.ReadsOutside = sortedSet(append(described.ReadsOutside, s.readsOutside()...))
		described.RunsCode = append(described.RunsCode, s.code()...)
		described.RegistryCalls = unique(append(described.RegistryCalls, s.registryCalls()...))
		described.ResourceTypes = append(described.ResourceTypes, s.resourceTypes()...)
	}
	described.Blockers = unique(described.Blockers)
	described.RunsCode = unique(described.RunsCode)
	described.ResourceTypes = sortedSet(described.ResourceTypes)
	if more := len(described.Blockers) - maxBlockers; more > 0 {
		described.Blockers = append(described.Blockers[:maxBlockers], Blocker{
			Code: described.Blockers[maxBlockers].Code, Message: fmt.Sprintf("There are %d more.", more),
			Fix: "Fix these first.",
		})
	}
	return described, nil
}

// missesCodeOf reports whether the other survey found a module in a directory where this survey found no files. That
// happens when a module has only .tofu files.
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

// gather returns the files that the surveyed modules can use, by their paths in the repository.
func gather(tree *archive.Tree, surveys []*survey) (archive.Files, error) {
	var modules []tfconfig.Module
	for _, s := range surveys {
		modules = append(modules, s.Modules...)
	}
	return tfconfig.Gather(tree, modules)
}

// readme returns the module's README, or "" if there is none or it cannot be read. A bad README is no reason to refuse
// the module.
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
