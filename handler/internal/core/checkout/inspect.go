package checkout

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// stateCopy is the file in which an engine saves a state that it could not write to the backend.
const stateCopy = "errored.tfstate"

// autoVariableFile matches the variable files that the engines load automatically.
var autoVariableFile = regexp.MustCompile(`^(terraform|.*\.auto)\.tfvars(\.json)?$`)

// inspection holds the state of inspecting one root module.
type inspection struct {
	*clone
	spec   Spec
	survey tfconfig.Survey
	// root is the root module. Its directory has had symbolic links resolved.
	root   tfconfig.Module
	faults faults
}

// inspect reads the root module of a spec, which must have been cleaned with [Spec.Clean].
func inspect(repository *clone, spec Spec, engine protocol.Engine, registryHost string) (Fetched, error) {
	in, err := newInspection(repository, spec, engine)
	if err != nil {
		return Fetched{}, err
	}
	survey := in.survey
	in.faults.addObstacles(survey.Unreachable(in.Unfetched))
	versions := findVersionFiles(in.tree, spec.Path)
	used, digest := in.used(versions)
	result := Checkout{
		Commit: in.key.commit, Digest: digest, Warnings: versions.warnings(engine),
		Variables: declarations(in.root), Backend: in.root.Backend,
		ProviderAliases: providerAliases(survey), ResourceTypes: resourceTypes(survey),
		PrivateSubmodules: slices.Sorted(maps.Keys(in.Private)),
	}
	if _, err := in.tree.ReadFile(path.Join(spec.Path, stateCopy)); err == nil {
		result.StateCopy = path.Join(spec.Path, stateCopy)
	}
	in.classifyCalls(&result, registryHost)
	result.Faults = in.faults.list()
	return Fetched{Checkout: result, clone: repository, dir: spec.Path, used: used}, nil
}

// newInspection surveys a root module, and records the faults in its code, lock file and variable files.
func newInspection(repository *clone, spec Spec, engine protocol.Engine) (*inspection, error) {
	survey, err := tfconfig.SurveyModule(repository.tree, spec.Path, engine)
	if err != nil {
		return nil, err
	}
	in := &inspection{clone: repository, spec: spec, survey: survey, root: survey.Modules[0]}
	in.checkCode()
	if err := in.checkLocks(); err != nil {
		return nil, err
	}
	return in, in.readVariableFiles()
}

func (in *inspection) checkCode() {
	if len(in.root.Files) == 0 {
		// With an empty configuration, the engine would plan to destroy everything.
		in.faults.add("", "The repository has no configuration for %s in %q at this commit. "+
			"Commit the root module, or correct the deployment's path.", in.survey.Engine.Name, "/"+in.spec.Path)
	}
	for _, m := range in.survey.Modules {
		for _, name := range m.Files {
			if target, _ := in.tree.Real(name); archive.InWorkingDirectory(target) {
				in.faults.add(target, "This is in a working directory of git or of the engine. Move it elsewhere.")
			}
		}
	}
	in.faults.addUnreadable(in.survey.Faults)
	// A computed module source is not a fault, because an engine that supports one computes it on the runner.
	in.faults.addObstacles(slices.DeleteFunc(slices.Clone(in.survey.Obstacles),
		func(o tfconfig.Obstacle) bool { return o.Code == "computed_source" }))
	if in.survey.Engine.Version != "" {
		in.faults.addObstacles(in.survey.EngineNeeds().Check(in.survey.Engine))
	}
}

// checkLocks records a fault for each committed lock that breaks a constraint. A provider without a lock is allowed,
// because a runner resolves it.
func (in *inspection) checkLocks() error {
	locks, unreadable, err := tfconfig.ReadLocks(in.tree, in.root.Dir)
	in.faults.addUnreadable(unreadable)
	if err != nil || len(unreadable) > 0 || len(in.survey.Faults) > 0 {
		// Stop here, because the unreadable file may be the one that says which providers the code means.
		return err
	}
	named := map[string]bool{}
	constraints := map[string][]string{}
	for _, m := range in.survey.Modules {
		for _, p := range m.Providers {
			address := p.Address(in.survey.Engine.Registry())
			named[p.Source] = true
			constraints[address] = append(constraints[address], p.Constraint)
		}
	}
	for _, lock := range tfconfig.ForEngine(locks, in.survey.Engine, func(source string) bool { return named[source] }) {
		broken := slices.DeleteFunc(constraints[lock.Source],
			func(constraint string) bool { return tfconfig.AllowsProvider(constraint, lock.Version) })
		if len(broken) > 0 {
			in.faults.add(path.Join(in.root.Dir, tfconfig.LockFile), "This locks %s %s, but the code needs %s. "+
				"Run the engine's `init -upgrade` and commit the file, or delete the provider's entry.",
				tfconfig.ShortSource(lock.Source), lock.Version, slices.Min(broken))
		}
	}
	return nil
}

func (in *inspection) readVariableFiles() error {
	for _, name := range in.variableFiles() {
		data, err := in.tree.ReadFile(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			in.faults.addAt(name, Fault{Missing: true, Message: "This variable file is not in the repository at this " +
				"commit. Commit it, which .gitignore must not prevent, or correct the deployment's variable files."})
		case err != nil:
			return err
		default:
			in.faults.addUnreadable(in.survey.AddVariableFile(name, data))
		}
	}
	return nil
}

// variableFiles returns the paths in the repository of all the variable files that a plan reads, each once.
func (in *inspection) variableFiles() []string {
	// The error is ignored because a missing directory has already been reported as a fault.
	siblings, _ := in.tree.List(in.root.Dir)
	automatic := slices.DeleteFunc(siblings, func(name string) bool { return !autoVariableFile.MatchString(name) })
	names := map[string]bool{}
	for _, relative := range append(automatic, in.spec.VariableFiles...) {
		name, _ := tfconfig.Join(in.root.Dir, relative)
		names[name] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// used returns the files and directories that a plan can depend on, and their digest.
func (in *inspection) used(versions versionFiles) (paths []string, digest string) {
	if len(in.survey.ComputedReads()) > 0 {
		return []string{""}, in.wholeDigest()
	}
	reads := append(in.survey.Reads(), in.variableFiles()...)
	dirs := []string{in.spec.Path}
	for _, file := range versions {
		reads = append(reads, file.path)
	}
	for _, m := range in.survey.Modules {
		dirs = append(dirs, m.Dir)
		for _, call := range m.Calls {
			// Include the path as the call spells it too. It may be a symbolic link, which a later commit can point
			// elsewhere.
			relative, isLocal := call.Local()
			if named, inside := tfconfig.Join(m.Dir, relative); isLocal && inside {
				dirs = append(dirs, named)
			}
		}
	}
	return slices.Concat(reads, dirs), in.digest(reads, dirs)
}
