package web

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
)

func exportDeployment(v *visit) error {
	file, err := v.Deployments.Export(v.ctx, v.caller, v.name())
	return v.download(v.name()+".json", file, err)
}

func importDeployment(v *visit) error {
	type request struct {
		File            secret.Value               `json:"file" doc:"Paste what an export gave. You are then asked for its secrets."`
		SecretInputs    map[string]json.RawMessage `json:"secret_inputs,omitempty"`
		SecretVariables map[string]json.RawMessage `json:"secret_variables,omitempty"`
	}
	// The pasted file decides which fields the form has. If it cannot be read it needs none, and Do says why.
	file, unreadable := readExport(v.posted("f.file"))
	askForSecrets, err := v.secretFields(file)
	if err != nil {
		return err
	}
	return ask(v, dialog[request]{
		Title: "Import a deployment", Submit: "Import", Crumbs: []ui.Link{deploymentsLink},
		Shape: func(s *form.Schema) {
			s.At("file").Code = true
			askForSecrets(s)
		},
		Do: func(r request) error {
			if unreadable != nil {
				return unreadable
			}
			file, err := file.With(deployment.Copy{SecretInputs: r.SecretInputs, SecretVariables: r.SecretVariables})
			if err != nil {
				return err
			}
			d, err := v.Deployments.Import(v.ctx, v.caller, file)
			return v.then(path("deployments", d.Name), err)
		},
	})
}

// readExport quotes none of the text, which may hold secrets.
func readExport(pasted string) (deployment.File, error) {
	var file deployment.File
	text := []byte(strings.TrimPrefix(pasted, "\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&file) != nil {
		return deployment.File{}, problem.InField("file", "this is not an exported deployment; paste the whole file")
	}
	if err := form.Validate(&file, text); err != nil {
		return deployment.File{}, err
	}
	return file.With(deployment.Copy{}) // This works out SecretsNeeded, which an edited file has wrong.
}

// secretFields returns a function that gives a form one field for each secret that a file needs.
func (v *visit) secretFields(file deployment.File) (func(*form.Schema), error) {
	inputs := form.Schema{Kind: form.Object, Name: "secret_inputs", Flat: true}
	variables := form.Schema{Kind: form.Object, Name: "secret_variables", Flat: true}
	versions := versionCache{}
	for _, name := range file.SecretsNeeded {
		field := &form.Schema{
			Kind: form.String, Name: name, Label: name, Secret: true, Required: true, Help: "Secrets are never copied.",
		}
		resource, input, _ := strings.Cut(name, ".")
		i := slices.IndexFunc(file.Resources, func(r deployment.ResourceRequest) bool { return r.Name == resource })
		if i < 0 {
			variables.Properties = append(variables.Properties, field)
			continue
		}
		version, err := versions.get(v, file.Resources[i])
		if err != nil {
			return nil, err
		}
		if declared, _ := version.Variable(input); declared.Type != "string" {
			field.Kind = form.JSON
		}
		inputs.Properties = append(inputs.Properties, field)
	}
	return func(s *form.Schema) { *s.At("secret_inputs"), *s.At("secret_variables") = inputs, variables }, nil
}

func cloneDeployment(v *visit, d deployment.Deployment) error {
	file, err := v.Deployments.Export(v.ctx, v.caller, d.Name)
	if err != nil {
		return err
	}
	askForSecrets, err := v.secretFields(file)
	if err != nil {
		return err
	}
	return ask(v, dialog[deployment.Copy]{
		Title: "Clone " + d.Name, Submit: "Clone", Crumbs: deploymentCrumbs(d.Name),
		Intro: "The copy builds the same, with a state of its own. What you leave empty stays the same.",
		Shape: func(s *form.Schema) {
			s.At("environment").Options, s.At("runner").Options = v.environmentNames(), v.runnerNames()
			s.At("state_container").Options, s.At("connections.*").Options = v.containerNames(), v.connectionNames()
			s.At("variable_sets.*").Options = v.variableSetNames()
			shapePlainRows(s.At("variables"))
			askForSecrets(s)
			if d.Definition.Source == nil {
				s.Omit("variable_files", "workspace", "variable_sets", "variables")
			}
		},
		Do: func(changes deployment.Copy) error {
			clone, err := v.Deployments.Clone(v.ctx, v.caller, d.Name, changes)
			return v.then(path("deployments", clone.Name), err)
		},
	})
}

func adopt(v *visit, d deployment.Deployment) error {
	return ask(v, dialog[deployment.Adoption]{
		Title: "Import or move objects", Submit: "Save", Crumbs: deploymentCrumbs(d.Name),
		Value: d.Adoption, Edition: d.ETag(),
		Intro: "The next plan shows these, and its apply carries them out.",
		Do: func(adoption deployment.Adoption) error {
			_, err := v.Deployments.SetAdoption(v.ctx, v.caller, d.Name, v.edition(), adoption)
			return v.then(path("deployments", d.Name), err)
		},
	})
}
