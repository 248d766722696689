package deployment

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

const (
	// FileFormat marks a deployment's file, and the version of its layout.
	FileFormat = "plangate-deployment/1"
	// MaxFileSize is the most bytes that [ReadFile] takes.
	MaxFileSize = 8 << 20
)

// File is a deployment's definition and Resources, without its secrets, its state or its history.
type File struct {
	Format string `json:"format" example:"plangate-deployment/1"`
	New
	SecretsNeeded []string `json:"secrets_needed,omitempty" doc:"The secret inputs, as RESOURCE.INPUT, and the secret variables that are null in this file. An import needs a value for each."`
}

// Copy says how a clone, or an import, differs from its original. Whatever is absent stays as it is.
type Copy struct {
	Name           string                     `json:"name"`
	Environment    string                     `json:"environment,omitempty"`
	Runner         string                     `json:"runner,omitempty"`
	StateContainer string                     `json:"state_container,omitempty"`
	Connections    map[string]string          `json:"connections,omitempty" maxProperties:"50" doc:"Another connection, by alias."`
	VariableFiles  []string                   `json:"variable_files,omitempty" doc:"For a repository deployment: other variable files, in place of the original's."`
	SecretInputs   map[string]json.RawMessage `json:"secret_inputs,omitempty" doc:"A value for every secret input, by RESOURCE.INPUT. They are never copied."`

	Workspace       string                     `json:"workspace,omitempty" doc:"For a repository deployment: another workspace."`
	VariableSets    []string                   `json:"variable_sets,omitempty" doc:"For a repository deployment: other sets, in place of the original's."`
	Variables       map[string]json.RawMessage `json:"variables,omitempty" doc:"For a repository deployment: values on top of the original's."`
	SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty" doc:"A value for every secret variable. They are never copied."`
}

// Export returns a deployment's current revision as a file.
func (s *Service) Export(ctx context.Context, caller access.Caller, name string) (File, error) {
	d, err := s.Get(ctx, caller, name)
	if err != nil {
		return File{}, err
	}
	file := File{Format: FileFormat, New: New{Name: d.Name, Definition: d.Definition}}
	file.State.Key = ""
	// A copy's Resources get new keys, so its patterns must name them.
	names := map[string]string{}
	for _, r := range d.Resources {
		file.Resources = append(file.Resources, r.ResourceRequest)
		key, _ := splitTarget(r.Address)
		names[key] = r.Name
	}
	file.VolatileData = relabel(file.VolatileData, names)
	file.SecretsNeeded = file.missingSecrets()
	return file, nil
}

// Import creates a deployment from a file, with all the checks of [Service.Create].
func (s *Service) Import(ctx context.Context, caller access.Caller, file File) (Deployment, error) {
	if err := cmp.Or(caller.Require(access.Deployer, access.Environment(file.Environment)), file.check()); err != nil {
		return Deployment{}, err
	}
	var faults problem.Fields
	for _, name := range file.missingSecrets() {
		field := "secret_inputs."
		if file.Source != nil {
			field = "secret_variables."
		}
		faults.Add(field+name, "give this secret a value; secrets are neither exported nor cloned")
	}
	if err := faults.Err(); err != nil {
		return Deployment{}, err
	}
	return s.Create(ctx, caller, file.New)
}

// Clone creates a deployment like another, with its own id, state and Resource keys. It is an export and an import,
// so the caller gets no secret and no connection that they could not have had by typing it all in.
func (s *Service) Clone(ctx context.Context, caller access.Caller, name string, changes Copy) (Deployment, error) {
	file, err := s.Export(ctx, caller, name)
	if err == nil {
		file, err = file.With(changes)
	}
	if err != nil {
		return Deployment{}, err
	}
	original, err := s.Records.ByName(ctx, caller.Tenant, name)
	if err != nil {
		return Deployment{}, err
	}
	for _, author := range original.Authors() {
		file.copied = append(file.copied, author.Actor)
	}
	return s.Import(ctx, caller, file)
}

// ReadFile reads an exported file, in whichever encoding an editor or a shell has saved it.
func ReadFile(data []byte) (File, error) {
	if len(data) > MaxFileSize {
		return File{}, problem.New(problem.TooLarge, "too_large", "A deployment's file has at most %d MiB.", MaxFileSize>>20)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return File{}, err
	}
	var file File
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return File{}, errNoFile(describeJSONFault(text, err))
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return File{}, errNoFile("more text follows the JSON object")
	}
	return file, file.check()
}

func describeJSONFault(text []byte, err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it is empty or cut off"
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
		return fmt.Sprintf("line %d is not JSON (%v)", line, err)
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

func errNoFile(why string) error {
	return problem.New(problem.Invalid, "invalid_file",
		"This is not a deployment's file: %.200s. Mend it, or export the deployment again.", why)
}

func (f File) check() error {
	if f.Format != FileFormat {
		return problem.InField("format", "this release reads %q; give a file that it exported", FileFormat)
	}
	return nil
}

// With returns the file with changes made.
func (f File) With(changes Copy) (File, error) {
	var faults problem.Fields
	f.Name, f.Environment = cmp.Or(changes.Name, f.Name), cmp.Or(changes.Environment, f.Environment)
	f.Runner, f.State.Container = cmp.Or(changes.Runner, f.Runner), cmp.Or(changes.StateContainer, f.State.Container)
	f.Connections, f.Resources = maps.Clone(f.Connections), slices.Clone(f.Resources)
	f.changeSource(changes, &faults)
	for name, connection := range sorted(changes.Connections) {
		alias, found := f.Connections[name]
		if !found {
			faults.Add("connections."+name, "the original has no such alias; it has: %s",
				listOrNone(slices.Sorted(maps.Keys(f.Connections))))
			continue
		}
		alias.Connection = connection
		f.Connections[name] = alias
	}
	for name, value := range sorted(changes.SecretInputs) {
		resourceName, input, _ := strings.Cut(name, ".")
		i := slices.IndexFunc(f.Resources, func(r ResourceRequest) bool { return r.Name == resourceName })
		if i < 0 || input == "" {
			faults.Add("secret_inputs."+name, "write RESOURCE.INPUT, with one of the original's Resources")
			continue
		}
		f.Resources[i].SecretInputs = merged(f.Resources[i].SecretInputs, map[string]json.RawMessage{input: value})
	}
	f.SecretsNeeded = f.missingSecrets()
	return f, faults.Err()
}

// changeSource makes the changes that only a repository deployment can have.
func (f *File) changeSource(changes Copy, faults *problem.Fields) {
	if len(changes.VariableSets) > 0 {
		f.VariableSets = changes.VariableSets
	}
	// A variable that is given as a secret is no longer a plain one.
	f.Variables = maps.Clone(f.Variables)
	maps.DeleteFunc(f.Variables, func(name string, _ json.RawMessage) bool {
		return !variableset.IsNull(changes.SecretVariables[name])
	})
	f.Variables = merged(f.Variables, changes.Variables)
	f.SecretVariables = merged(f.SecretVariables, changes.SecretVariables)
	switch {
	case f.Source != nil:
		f.Source = new(*f.Source)
		f.Source.Workspace = cmp.Or(changes.Workspace, f.Source.Workspace)
		if len(changes.VariableFiles) > 0 {
			f.Source.VariableFiles = changes.VariableFiles
		}
	case len(changes.VariableFiles) > 0:
		faults.Add("variable_files", "only a repository deployment has variable files; leave this out")
	case changes.Workspace != "":
		faults.Add("workspace", "only a repository deployment has a workspace; leave this out")
	}
}

func merged(base, over map[string]json.RawMessage) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

func (f File) missingSecrets() []string {
	var names []string
	for name, value := range sorted(f.SecretVariables) {
		if variableset.IsNull(value) && variableset.IsNull(f.Variables[name]) {
			names = append(names, name)
		}
	}
	for _, r := range f.Resources {
		for name, value := range sorted(r.SecretInputs) {
			if variableset.IsNull(value) && variableset.IsNull(r.Inputs[name]) {
				names = append(names, r.Name+"."+name)
			}
		}
	}
	return names
}
