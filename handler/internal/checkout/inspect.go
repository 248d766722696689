package checkout

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/archive"
	"github.com/plangate/plangate/handler/internal/module"
	"github.com/plangate/plangate/handler/internal/protocol"
	"github.com/plangate/plangate/handler/internal/tfconfig"
)

// These keep a checkout small, and with it the runner's token, which lists the library's versions.
const (
	maxRemoteModules = 100
	maxSourceLength  = 500
)

// autoVariableFile matches the variable files that the engines read unasked.
var autoVariableFile = regexp.MustCompile(`^(terraform|.*\.auto)\.tfvars(\.json)?$`)

// inspection is the work on one root module.
type inspection struct {
	tree   *archive.Tree
	spec   Spec
	survey tfconfig.Survey
	faults faults
	parts  []module.Part
}

// inspect reads the root module of a clean spec, and returns its archive too.
func inspect(
	repository archive.Files, spec Spec, engine protocol.Engine, registryHost string,
) (c Checkout, packed []byte, err error) {
	in := inspection{spec: spec}
	if in.tree, err = archive.NewTree(repository); err != nil {
		return c, nil, err
	}
	if in.survey, err = tfconfig.TakeSurvey(in.tree, spec.Path, engine); err != nil {
		return c, nil, err
	}
	in.checkCode()
	if err := cmp.Or(in.checkLocks(), in.checkVariableFiles()); err != nil {
		return c, nil, err
	}
	c.Library, c.Remote = in.remoteModules(registryHost)
	c.Parts, c.Faults = in.parts, in.faults
	packed, err = in.pack()
	return c, packed, err
}

func (in *inspection) checkCode() {
	if len(in.survey.Modules[0].Files) == 0 {
		// The engine would plan to destroy everything.
		in.faults.add("", "The repository has no configuration for %s in %q at this commit. "+
			"Commit the root module, or correct the deployment's path.", in.survey.Engine.Name, "/"+in.spec.Path)
	}
	in.faults.addUnreadable(in.survey.Faults)
	in.faults.addObstacles(in.survey.Obstacles)
	in.faults.addObstacles(in.survey.EngineNeeds().Check(in.survey.Engine))
}

// checkLocks asks for no lock file of a root module without providers, since the engines write none for it.
func (in *inspection) checkLocks() error {
	locks, unreadable, err := tfconfig.ReadLocks(in.tree, in.spec.Path)
	in.faults.addUnreadable(unreadable)
	if err != nil || len(unreadable) > 0 || len(in.survey.Faults) > 0 {
		// The file that cannot be read may be the one that says which providers are meant.
		return err
	}
	engine, needed := in.survey.Engine, in.survey.Constraints(locks)
	if len(locks) == 0 && len(needed) > 0 {
		in.faults.add(path.Join(in.spec.Path, tfconfig.LockFile), "No lock file is committed, or it is empty. "+
			"Run `%s` in the root module's directory and commit %s, which .gitignore must not exclude.",
			tfconfig.LockCommand(engine), tfconfig.LockFile)
		return nil
	}
	in.faults.addObstacles(tfconfig.CheckLocks(engine, in.spec.Path, locks, needed))
	return nil
}

func (in *inspection) checkVariableFiles() error {
	for _, name := range in.variableFiles() {
		data, err := in.tree.ReadFile(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			in.faults.add(name, "This variable file is not in the repository at this commit. Commit it, which "+
				".gitignore must not prevent, or correct the deployment's variable files.")
		case err != nil:
			return err
		default:
			in.faults.addUnreadable(tfconfig.CheckVariableFile(name, data))
		}
	}
	return nil
}

// variableFiles returns the paths in the repository of all the variable files that a plan reads.
func (in *inspection) variableFiles() []string {
	// A directory that is missing has had its fault.
	siblings, _ := in.tree.List(in.spec.Path)
	automatic := slices.DeleteFunc(siblings, func(name string) bool { return !autoVariableFile.MatchString(name) })
	return in.fromRoot(append(automatic, in.spec.VariableFiles...))
}

// fromRoot returns the paths in the repository that relative ones lead to from the root module, each once.
func (in *inspection) fromRoot(relatives []string) []string {
	names := map[string]bool{}
	for _, relative := range relatives {
		if name, inside := tfconfig.Join(in.spec.Path, relative); inside && !path.IsAbs(relative) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// remoteModules sorts the calls of modules from outside the repository into the library's and the rest.
func (in *inspection) remoteModules(registryHost string) ([]module.Pin, []string) {
	library, others := map[module.Pin]bool{}, map[string]bool{}
	for _, call := range in.survey.Remote {
		host, name, isRegistry := call.Registry()
		version, isExact := call.ExactVersion()
		switch {
		case len(call.PublicSource())+len(call.Version) > maxSourceLength:
			in.faults.add(call.At, "The source and version of this module have more than %d bytes. Shorten them.",
				maxSourceLength)
		case !isRegistry || host != registryHost:
			others[call.PublicSource()] = true
		case isExact:
			part := module.Part{Pin: module.Pin{Module: name, Version: version}, Dir: call.Subdirectory()}
			if library[part.Pin] = true; part.Dir != "" && !slices.Contains(in.parts, part) {
				in.parts = append(in.parts, part)
			}
		}
		if max(len(library), len(in.parts))+len(others) > maxRemoteModules {
			in.faults.add(call.At, "The root module calls more than %d different modules from outside the repository. "+
				"Split it into several deployments.", maxRemoteModules)
			break
		}
	}
	return slices.SortedFunc(maps.Keys(library), func(a, b module.Pin) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Version, b.Version))
	}), slices.Sorted(maps.Keys(others))
}

func (in *inspection) pack() ([]byte, error) {
	modules := slices.Clone(in.survey.Modules)
	for i, m := range modules {
		modules[i].Reads = slices.Concat(m.Reads, in.fromRoot(m.RootReads))
	}
	texts := append(in.variableFiles(), path.Join(in.spec.Path, tfconfig.LockFile))
	files, err := tfconfig.Gather(in.tree, modules, texts)
	if err != nil {
		return nil, err
	}
	for _, m := range modules {
		texts = append(texts, m.Files...)
	}
	dropBystanders(files, texts)
	return archive.Pack(files)
}
