package web

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func addResource(req *pageRequest, dep deployment.Deployment) error {
	if req.query("module") == "" {
		return chooseModule(req, dep)
	}
	r := deployment.ResourceRequest{Module: req.query("module"), Version: req.query("version")}
	if _, err := dep.Resource(r.Module); err != nil {
		r.Name = r.Module
	}
	return req.askForResource(dep, r, "Add a Resource", func(r deployment.ResourceRequest) error {
		// Adding overwrites nothing, so it does not matter what else has changed.
		return errorOf(req.Deployments.AddResource(req.ctx, req.caller, dep.Name, catalog.AnyEdition, r))
	})
}

func chooseModule(req *pageRequest, dep deployment.Deployment) error {
	found, err := req.Modules.List(req.ctx, req.caller, req.query("search"), req.paging())
	if err != nil {
		return err
	}
	here := path("deployments", dep.Name, "add")
	rows := ui.Each(found.Items, func(m module.Module) []any {
		use := ui.Button(ui.Small, "Use "+m.Name, withQuery(here, "module", m.Name, "version", m.Latest))
		return []any{ui.Titled(m.Name, m.Description), cmp.Or(m.Latest, "None approved"), ui.If(m.Latest != "", use)}
	})
	return req.show(ui.Page{
		Title: "Choose a module", Crumbs: deploymentCrumbs(dep.Name),
		Body: []any{ui.Card("", nil, ui.Filters(here, req.filter("search", "Search modules")),
			ui.Table([]string{"Module", "Version", ""}, rows, "No module matches. Register one in the module registry."),
			req.nextPageLink(found.NextCursor))},
	})
}

func editResource(req *pageRequest, d deployment.Deployment) error {
	r, err := d.Resource(req.r.PathValue("resource"))
	if err != nil {
		return err
	}
	r.Version = cmp.Or(req.query("version"), r.Version)
	return req.askForResource(d, r.ResourceRequest, "Edit "+r.Name, func(edited deployment.ResourceRequest) error {
		return errorOf(req.Deployments.UpdateResource(req.ctx, req.caller, d.Name, r.Name, req.edition(), edited))
	})
}

// askForResource shows the form that a module version's schema describes.
func (req *pageRequest) askForResource(
	dep deployment.Deployment, old deployment.ResourceRequest, title string, save func(deployment.ResourceRequest) error,
) error {
	version, err := req.Modules.GetVersion(req.ctx, req.caller, old.Module, old.Version)
	if err != nil {
		return err
	}
	inputs, err := inputsSchema("inputs", version.Schema, old.Inputs, old.SecretInputs)
	if err != nil {
		return err
	}
	outputs, err := req.referableOutputs(dep, req.r.PathValue("resource"))
	if err != nil {
		return err
	}
	return serveDialog(req, dialog[deployment.ResourceRequest]{
		Title: title, Submit: "Save and plan", Also: "Save", Crumbs: deploymentCrumbs(dep.Name),
		Intro: req.versionChoice(version), Value: old, Edition: dep.ETag(), Outputs: outputs, Pasteable: true,
		Shape: func(s *form.Schema) {
			*s.At("inputs") = *inputs
			s.Omit("module", "version", "secret_inputs", "remove_secret_inputs")
			s.At("name").Help = "How this deployment refers to it. Renaming it later changes nothing in the cloud."
			s.At("aliases.*").Options = slices.Sorted(maps.Keys(dep.Definition.Connections))
			if len(dep.Definition.Connections) < 2 && len(old.Aliases) == 0 {
				s.Omit("aliases")
			}
		},
		Do: func(r deployment.ResourceRequest) error {
			r.Module, r.Version = version.Module, version.Version
			if err := save(keepInputsSecret(r, old)); err != nil || req.posted("also") != "" {
				return req.redirectOnSuccess(path("deployments", dep.Name), err)
			}
			op, err := req.Scheduler.Start(req.ctx, req.caller, dep.Name, operation.Request{Kind: protocol.Plan}, rand.Text())
			if err != nil {
				return req.savedButNotPlanned(dep, err)
			}
			return req.redirect(operationPath(op.Operation))
		},
	})
}

// savedButNotPlanned shows a new page in place of the form, because submitting the form again would save the Resource
// twice.
func (req *pageRequest) savedButNotPlanned(d deployment.Deployment, cause error) error {
	return req.show(ui.Page{Title: "Saved, but not planned", Crumbs: deploymentCrumbs(d.Name), Body: []any{
		req.refusal(cause, ui.Button(ui.Normal, "Back to "+d.Name, path("deployments", d.Name))),
	}})
}

// inputsSchema returns the part of a form that holds a module's inputs. It includes stored inputs that the module no
// longer declares, so that saving the form drops nothing without the user's knowledge.
func inputsSchema(
	property string, jsonSchema json.RawMessage, plain, secrets map[string]json.RawMessage,
) (*form.Schema, error) {
	s, err := form.OfInputs(jsonSchema)
	if err != nil {
		return nil, err
	}
	s.Name, s.Flat, s.Input = property, true, false
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(plain)), slices.Sorted(maps.Keys(secrets))) {
		if !slices.ContainsFunc(s.Properties, func(p *form.Schema) bool { return p.Name == name }) {
			s.Properties = append(s.Properties, &form.Schema{
				Name: name, Label: name, Input: true, Help: "The module does not declare this. Empty or remove it to drop it.",
			})
		}
	}
	for _, p := range s.Properties {
		_, p.Stored = secrets[p.Name]
		if p.Stored && p.Kind != form.String {
			p.Kind, p.Properties, p.Element = form.JSON, nil, nil
		}
		p.Secret = p.Secret || p.Stored
	}
	return s, nil
}

// keepInputsSecret makes sure that an input which was secret stays secret, unless it now refers to an output.
func keepInputsSecret(r, old deployment.ResourceRequest) deployment.ResourceRequest {
	r.SecretInputs = map[string]json.RawMessage{}
	for name := range old.SecretInputs {
		if value, given := r.Inputs[name]; given && referenceIn(value) == "" {
			r.SecretInputs[name] = value
			delete(r.Inputs, name)
		}
	}
	r.RemoveSecretInputs = removedSecrets(old.SecretInputs, r.SecretInputs)
	return r
}

// referenceIn returns the output that a whole value stands for, or "".
func referenceIn(value json.RawMessage) string {
	var decoded any
	_ = json.Unmarshal(value, &decoded) // What is not JSON is no reference.
	return deployment.FormatReference(decoded)
}

// removedSecrets returns the names of the stored secrets that the user has removed in a form. An empty field is posted
// as null, so a secret is missing only if its row was deleted or its box was ticked.
func removedSecrets[S, T any](stored map[string]S, sent map[string]T) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(name string) bool {
		_, isSent := sent[name]
		return isSent
	})
}

// versionCache reads each module version once, however many of a deployment's Resources use it.
type versionCache map[module.Pin]module.Version

func (cache versionCache) get(req *pageRequest, resource deployment.ResourceRequest) (module.Version, error) {
	pin := module.Pin{Module: resource.Module, Version: resource.Version}
	if version, known := cache[pin]; known {
		return version, nil
	}
	version, err := req.Modules.GetVersion(req.ctx, req.caller, pin.Module, pin.Version)
	if err == nil {
		cache[pin] = version
	}
	return version, err
}

// referableOutputs lists the outputs that a Resource's inputs can refer to, which are those of every other Resource.
func (req *pageRequest) referableOutputs(dep deployment.Deployment, except string) (outputs []string, err error) {
	versions := versionCache{}
	for _, resource := range dep.Resources {
		if resource.Name == except {
			continue
		}
		version, err := versions.get(req, resource.ResourceRequest)
		if err != nil {
			return nil, err
		}
		for _, output := range version.Outputs {
			outputs = append(outputs, resource.Name+"."+output.Name)
		}
	}
	return outputs, nil
}

// versionChoice names the module version in use, and links to the same form for other approved versions.
func (req *pageRequest) versionChoice(current module.Version) []any {
	choice := []any{
		"From ", ui.A(current.Module+" "+current.Version, path("modules", current.Module, "versions", current.Version)),
		". ", current.Warning(),
	}
	releases, _ := req.Modules.ListVersions(req.ctx, req.caller, current.Module,
		store.Paging{Limit: 8}) // The links are optional.
	lead := " Switch to "
	for _, r := range releases.Items {
		if r.Status == module.Approved && r.Version != current.Version {
			choice = append(choice, lead, ui.A(r.Version, req.here("version", r.Version)))
			lead = ", "
		}
	}
	return choice
}

func removeResource(req *pageRequest, dep deployment.Deployment) error {
	type request struct {
		Mode deployment.Removal `json:"mode" enum:"destroy,forget"`
	}
	name := req.r.PathValue("resource")
	return serveDialog(req, dialog[request]{
		Title: "Remove " + name, Submit: "Remove", Danger: true, Crumbs: deploymentCrumbs(dep.Name), Edition: dep.ETag(),
		Intro: "Nothing changes in the cloud until the next plan is reviewed and applied.",
		Value: request{Mode: deployment.Destroy},
		Shape: func(s *form.Schema) {
			s.At("mode").Label = "What it built"
			s.At("mode").Labels = map[string]string{"destroy": "Destroy it", "forget": "Forget it, and leave it running"}
		},
		Do: func(r request) error {
			_, err := req.Deployments.RemoveResource(req.ctx, req.caller, dep.Name, name, req.edition(), r.Mode)
			return req.redirectOnSuccess(path("deployments", dep.Name), err)
		},
	})
}
