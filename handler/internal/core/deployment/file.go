package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

const (
	// FileFormat identifies a deployment's file and the version of its layout.
	FileFormat = "plangate-deployment/1"
	// MaxFileSize is the largest file, in bytes, that can be imported.
	MaxFileSize = 8 << 20
)

// File is a deployment's definition and Resources, without its secrets, its state, its history, its end date or
// the sharing of its outputs.
type File struct {
	Format string `json:"format" example:"plangate-deployment/1"`
	New
	SecretsNeeded []string `json:"secrets_needed,omitempty" doc:"The secret inputs, as RESOURCE.INPUT, and the secret variables that are null in this file. An import needs a value for each."`
}

// Copy says how a cloned or imported deployment differs from its original. An absent field keeps the original's value.
type Copy struct {
	Name           string                     `json:"name"`
	Environment    string                     `json:"environment,omitempty"`
	Runner         string                     `json:"runner,omitempty"`
	StateContainer string                     `json:"state_container,omitempty"`
	Connections    map[string]string          `json:"connections,omitempty" maxProperties:"50" doc:"Connections that replace the original's, by alias."`
	VariableFiles  []string                   `json:"variable_files,omitempty" doc:"Variable files that replace the original's. For a repository deployment only."`
	SecretInputs   map[string]json.RawMessage `json:"secret_inputs,omitempty" doc:"A value for every secret input, by RESOURCE.INPUT. Secrets are never copied."`

	Workspace       string                     `json:"workspace,omitempty" doc:"A workspace that replaces the original's. For a repository deployment only."`
	VariableSets    []string                   `json:"variable_sets,omitempty" doc:"Variable sets that replace the original's. For a repository deployment only."`
	Variables       map[string]json.RawMessage `json:"variables,omitempty" doc:"Values that override or add to the original's. For a repository deployment only."`
	SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty" doc:"A value for every secret variable. Secrets are never copied."`
}

// Export returns a deployment's current revision as a file.
func (s *Service) Export(ctx context.Context, caller access.Caller, name string) (File, error) {
	current, err := s.Get(ctx, caller, name)
	if err != nil {
		return File{}, err
	}
	file := File{Format: FileFormat, New: New{Name: current.Name, Definition: current.Definition}}
	file.State.Key, file.ShareOutputsWith, file.ExpiresAt = "", nil, time.Time{}
	// The Resources of a copy get new keys, so its address patterns must refer to Resources by name.
	names := map[string]string{}
	for _, r := range current.Resources {
		file.Resources = append(file.Resources, r.ResourceRequest)
		key, _ := splitTarget(r.Address)
		names[key] = r.Name
	}
	file.VolatileData = relabel(file.VolatileData, names)
	file.SecretsNeeded = file.missingSecrets()
	record, err := s.Records.ByID(ctx, caller.Tenant, current.ID)
	if err == nil {
		err = s.Records.followRenames(ctx, record, &file.New)
	}
	return file, err
}

// Import creates a deployment from a file, with all the checks of [Service.Create].
func (s *Service) Import(ctx context.Context, caller access.Caller, file File) (Deployment, error) {
	if err := caller.Require(access.Deployer, access.Environment(file.Environment)); err != nil {
		return Deployment{}, err
	}
	if err := file.check(); err != nil {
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

// Clone copies a deployment. The copy has its own id, state and Resource keys. Cloning is an export followed by an
// import, so the caller gets no secret or connection that they could not get by creating the deployment by hand.
func (s *Service) Clone(ctx context.Context, caller access.Caller, name string, changes Copy) (Deployment, error) {
	file, err := s.Export(ctx, caller, name)
	if err != nil {
		return Deployment{}, err
	}
	file, err = file.With(changes)
	if err != nil {
		return Deployment{}, err
	}
	original, err := s.Records.ByName(ctx, caller.Tenant, name)
	if err != nil {
		return Deployment{}, err
	}
	for _, author := range original.Authors() {
		file.copiedAuthors = append(file.copiedAuthors, author.Actor)
	}
	return s.Import(ctx, caller, file)
}

func (f File) check() error {
	if f.Format != FileFormat {
		return problem.InField("format", "this release reads %q; give a file that it exported", FileFormat)
	}
	return nil
}

// With returns a copy of the file with the changes applied.
func (f File) With(changes Copy) (File, error) {
	var faults problem.Fields
	f.Name = cmp.Or(changes.Name, f.Name)
	f.Environment = cmp.Or(changes.Environment, f.Environment)
	f.Runner = cmp.Or(changes.Runner, f.Runner)
	f.State.Container = cmp.Or(changes.StateContainer, f.State.Container)
	f.Connections = maps.Clone(f.Connections)
	f.Resources = slices.Clone(f.Resources)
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
	// A variable that is given a secret value loses its plain value.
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
