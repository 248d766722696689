package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// source is a root module from a repository that has been unpacked into the workspace.
type source struct {
	// tree is the repository, with what the steps have written.
	tree tfconfig.Tree
	// path is the root module's directory within the repository, and dir is the same directory on disk.
	path, dir string
	// names lists the files that the directory held before Plangate added its override files.
	names     []string
	varFiles  []string
	overrides rootmodule.Overrides
}

// layOutSource writes the whole commit, so that the code finds every file that it would find in a clone.
func (r *run) layOutSource(ctx context.Context, config *engine.Config) error {
	spec := r.job.Source
	if spec == nil {
		return fmt.Errorf("only a root module from a repository takes a job of the kind %s", r.job.Kind)
	}
	files, err := r.packages.Fetch(ctx, spec.Archive)
	if err != nil {
		return err
	}
	s, err := unpackSource(spec.Path, files, r.workspace.root())
	if err != nil {
		return err
	}
	if len(r.stepsOf(protocol.BeforeInit)) > 0 {
		if err := r.runStepsBeforeInit(ctx, s.dir, config); err != nil {
			return err
		}
		s.tree = tfconfig.Dir(r.workspace.root())
	}
	if r.job.OnlyFormat {
		spec.VariableFiles = nil // A step may be what writes them.
	}
	module, err := s.read(*spec, r.job.Engine.Name)
	if err != nil {
		return err
	}
	if r.opensState() {
		if err := s.requireNoLocalState(); err != nil {
			return err
		}
		s.overrides = rootmodule.Overrides{
			Backend: r.job.Backend.Type, SignIns: spec.Aliases, Credentials: r.credentials.Aliases,
		}
	}
	if err := s.supplyVariables(*spec, module.Variables, r.workspace.varFile()); err != nil {
		return err
	}
	config.Variables, err = s.writeOverrides()
	if err != nil {
		return err
	}
	config.Dir = s.dir
	config.FromRepository = true
	config.VarFiles = append(slices.Clone(s.varFiles), r.workspace.varFile())
	config.Ephemeral = slices.ContainsFunc(module.Variables, func(v inputs.Variable) bool { return v.Ephemeral })
	r.source = s
	return os.Symlink(s.dir, r.workspace.link())
}

func unpackSource(modulePath string, files archive.Files, root string) (*source, error) {
	tree, err := archive.NewTree(files)
	if err != nil {
		return nil, err
	}
	s := &source{tree: tree}
	s.path, err = tree.Real(modulePath)
	if err != nil {
		return nil, errNoRootModule(modulePath)
	}
	s.dir = filepath.Join(root, filepath.FromSlash(s.path))
	if err := files.Write(root); err != nil {
		return nil, fmt.Errorf("unpacking the repository: %w", err)
	}
	return s, nil
}

// read reads the root module, and makes its directory ready for the engine.
func (s *source) read(spec protocol.Source, engineName string) (tfconfig.Module, error) {
	// Syntax errors are ignored here, because the engine explains them better.
	module, _, err := tfconfig.Read(s.tree, s.path, engineName)
	if err != nil || len(module.Files) == 0 {
		// In a directory without code, the engine would plan to destroy everything.
		return module, errNoRootModule(spec.Path)
	}
	s.names, _ = s.tree.List(s.path) // The directory was read above.
	for _, name := range spec.VariableFiles {
		if err := s.addVarFile(name); err != nil {
			return module, fmt.Errorf("the variable file %.200q: %w", name, err)
		}
	}
	return module, s.removeUnwantedFiles()
}

func errNoRootModule(path string) error {
	return fmt.Errorf("the repository has no root module in %.200q: correct the deployment's path", path)
}

// addVarFile registers a variable file and rewrites it as UTF-8, the only encoding that the engines read. A file made
// with PowerShell's > operator is UTF-16.
func (s *source) addVarFile(name string) error {
	inTree, inside := tfconfig.Join(s.path, name)
	data, err := s.tree.ReadFile(inTree)
	if !inside || err != nil {
		return errors.New("it is not in the repository. Give its path from the root module's directory")
	}
	data, err = textfile.Decode(data)
	if err != nil {
		return err
	}
	relative := filepath.Join(".", filepath.FromSlash(name))
	s.varFiles = append(s.varFiles, relative)
	return os.WriteFile(filepath.Join(s.dir, relative), data, 0o600)
}

// testFile matches the files of the engines' test command. Init would install the modules and providers that they name.
var testFile = regexp.MustCompile(`\.(tf|tofu)test\.(hcl|json)$`)

// removeUnwantedFiles deletes test files, and any working files of an engine that someone has committed. Committed
// working files would otherwise choose the workspace, the backend, and the code of modules and providers.
func (s *source) removeUnwantedFiles() error {
	unwanted := []string{engine.DataDir, "terraform.d", erroredState}

	for _, dir := range []string{".", "tests"} {
		names, _ := s.tree.List(path.Join(s.path, dir)) // Most modules have no tests.
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !testFile.MatchString(name) }) {
			unwanted = append(unwanted, filepath.Join(dir, name))
		}
	}
	for _, name := range unwanted {
		if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) requireNoLocalState() error {
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.d"} {
		if slices.Contains(s.names, name) {
			return fmt.Errorf("the repository holds %s, whose objects would be created a second time. "+
				"Move that state to the deployment's container, and remove it from the repository", name)
		}
	}
	return nil
}

// supplyVariables writes the job's variables to varFile, leaving out those that the root module does not declare. It
// also arranges for the secret variables to be marked as sensitive.
func (s *source) supplyVariables(spec protocol.Source, declared []inputs.Variable, varFile string) error {
	values := map[string]json.RawMessage{}
	for _, variable := range declared {
		if value, isPlain := spec.Variables[variable.Name]; isPlain {
			values[variable.Name] = value
		} else if value, isSecret := spec.Secrets[variable.Name]; isSecret {
			values[variable.Name] = value
			if !variable.Sensitive {
				s.overrides.SensitiveVariables = append(s.overrides.SensitiveVariables, variable.Name)
			}
		}
	}
	text, err := json.Marshal(values)
	if err != nil {
		return errors.New("a variable's value is not JSON")
	}
	return os.WriteFile(varFile, text, 0o600)
}

// writeOverrides writes the override files. It returns the ephemeral variables that they need, by TF_VAR_ name.
func (s *source) writeOverrides() (map[string]string, error) {
	root, err := s.overrides.Render(s.names)
	if err != nil {
		return nil, err
	}
	return root.Env, writeFiles(s.dir, root.Files)
}

// markOutputs marks the named outputs as sensitive, provided that Plangate has marked a variable which they could
// derive from. It reports whether any output was newly marked.
func (s *source) markOutputs(names []string) (bool, error) {
	overrides := &s.overrides
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(overrides.SensitiveOutputs, name) })
	if len(names) == 0 || len(overrides.SensitiveVariables) == 0 {
		return false, nil
	}
	overrides.SensitiveOutputs = append(overrides.SensitiveOutputs, names...)
	_, err := s.writeOverrides()
	return err == nil, err
}
