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

func addResource(v *visit, d deployment.Deployment) error {
	if v.query("module") == "" {
		return chooseModule(v, d)
	}
	r := deployment.ResourceRequest{Module: v.query("module"), Version: v.query("version")}
	if _, err := d.Resource(r.Module); err != nil {
		r.Name = r.Module
	}
	return v.askForResource(d, r, "Add a Resource", func(r deployment.ResourceRequest) error {
		// Adding overwrites nothing, so it does not matter what else has changed.
		return errorOf(v.Deployments.AddResource(v.ctx, v.caller, d.Name, catalog.AnyEdition, r))
	})
}

func chooseModule(v *visit, d deployment.Deployment) error {
	found, err := v.Modules.List(v.ctx, v.caller, v.query("search"), v.paging())
	if err != nil {
		return err
	}
	here := path("deployments", d.Name, "add")
	rows := ui.Each(found.Items, func(m module.Module) []any {
		use := ui.Button(ui.Small, "Use "+m.Name, with(here, "module", m.Name, "version", m.Latest))
		return []any{ui.Titled(m.Name, m.Description), cmp.Or(m.Latest, "None approved"), ui.If(m.Latest != "", use)}
	})
	return v.show(ui.Page{
		Title: "Choose a module", Crumbs: deploymentCrumbs(d.Name),
		Body: []any{ui.Card("", nil, ui.Filters(here, v.filter("search", "Search modules")),
			ui.Table([]string{"Module", "Version", ""}, rows, "No module matches. Register one in the module registry."),
			v.more(found.NextCursor))},
	})
}

func editResource(v *visit, d deployment.Deployment) error {
	r, err := d.Resource(v.r.PathValue("resource"))
	if err != nil {
		return err
	}
	r.Version = cmp.Or(v.query("version"), r.Version)
	return v.askForResource(d, r.ResourceRequest, "Edit "+r.Name, func(edited deployment.ResourceRequest) error {
		return errorOf(v.Deployments.UpdateResource(v.ctx, v.caller, d.Name, r.Name, v.edition(), edited))
	})
}

// askForResource shows the form that a module version's schema describes.
func (v *visit) askForResource(
	d deployment.Deployment, old deployment.ResourceRequest, title string, save func(deployment.ResourceRequest) error,
) error {
	version, err := v.Modules.GetVersion(v.ctx, v.caller, old.Module, old.Version)
	if err != nil {
		return err
	}
	inputs, err := inputsSchema("inputs", version.Schema, old.Inputs, old.SecretInputs)
	if err != nil {
		return err
	}
	outputs, err := v.referableOutputs(d, v.r.PathValue("resource"))
	if err != nil {
		return err
	}
	return ask(v, dialog[deployment.ResourceRequest]{
		Title: title, Submit: "Save and plan", Also: "Save", Crumbs: deploymentCrumbs(d.Name),
		Intro: v.versionChoice(version), Value: old, Edition: d.ETag(), Outputs: outputs, Pasteable: true,
		Shape: func(s *form.Schema) {
			*s.At("inputs") = *inputs
			s.Omit("module", "version", "secret_inputs", "remove_secret_inputs")
			s.At("name").Help = "How this deployment refers to it. Renaming it later changes nothing in the cloud."
			s.At("aliases.*").Options = slices.Sorted(maps.Keys(d.Definition.Connections))
			if len(d.Definition.Connections) < 2 && len(old.Aliases) == 0 {
				s.Omit("aliases")
			}
		},
		Do: func(r deployment.ResourceRequest) error {
			r.Module, r.Version = version.Module, version.Version
			if err := save(keepSecret(r, old)); err != nil || v.posted("also") != "" {
				return v.then(path("deployments", d.Name), err)
			}
			op, err := v.Scheduler.Start(v.ctx, v.caller, d.Name, operation.Request{Kind: protocol.Plan}, rand.Text())
			if err != nil {
				return v.savedButNotPlanned(d, err)
			}
			return v.redirect(operationPath(op.Operation))
		},
	})
}

// savedButNotPlanned leaves the form, since submitting it again would save twice.
func (v *visit) savedButNotPlanned(d deployment.Deployment, cause error) error {
	return v.show(ui.Page{Title: "Saved, but not planned", Crumbs: deploymentCrumbs(d.Name), Body: []any{
		v.refusal(cause, ui.Button(ui.Normal, "Back to "+d.Name, path("deployments", d.Name))),
	}})
}

// inputsSchema returns the property that holds a module's inputs: those that its JSON Schema declares, and
// whatever else is stored, so that nothing is dropped unseen.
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

// keepSecret moves the inputs that were secret back among the secrets, unless they have become references.
func keepSecret(r, old deployment.ResourceRequest) deployment.ResourceRequest {
	r.SecretInputs = map[string]json.RawMessage{}
	for name := range old.SecretInputs {
		var reference struct {
			Output string `json:"$output"`
		}
		if value, given := r.Inputs[name]; given && (json.Unmarshal(value, &reference) != nil || reference.Output == "") {
			r.SecretInputs[name] = value
			delete(r.Inputs, name)
		}
	}
	r.RemoveSecretInputs = removed(old.SecretInputs, r.SecretInputs)
	return r
}

// removed returns the names of the stored secrets that a form has not sent back. A field that is left empty comes back
// as null, so one is missing only if its row was removed, or its box was ticked.
func removed[S, T any](stored map[string]S, sent map[string]T) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(name string) bool {
		_, isSent := sent[name]
		return isSent
	})
}

// versionCache reads each module version once, however many of a deployment's Resources use it.
type versionCache map[module.Pin]module.Version

func (cache versionCache) get(v *visit, resource deployment.ResourceRequest) (module.Version, error) {
	pin := module.Pin{Module: resource.Module, Version: resource.Version}
	if version, known := cache[pin]; known {
		return version, nil
	}
	version, err := v.Modules.GetVersion(v.ctx, v.caller, pin.Module, pin.Version)
	if err == nil {
		cache[pin] = version
	}
	return version, err
}

// referableOutputs lists the outputs that a Resource's inputs can refer to, which are those of every other Resource.
func (v *visit) referableOutputs(d deployment.Deployment, except string) (outputs []string, err error) {
	versions := versionCache{}
	for _, resource := range d.Resources {
		if resource.Name == except {
			continue
		}
		version, err := versions.get(v, resource.ResourceRequest)
		if err != nil {
			return nil, err
		}
		for _, output := range version.Outputs {
			outputs = append(outputs, resource.Name+"."+output.Name)
		}
	}
	return outputs, nil
}

// versionChoice names the version in use, and links to the form of other approved ones.
func (v *visit) versionChoice(current module.Version) []any {
	choice := []any{
		"From ", ui.A(current.Module+" "+current.Version, path("modules", current.Module, "versions", current.Version)),
		". ", current.Warning(),
	}
	releases, _ := v.Modules.ListVersions(v.ctx, v.caller, current.Module, store.Paging{Limit: 8}) // They are a nicety.
	lead := " Switch to "
	for _, r := range releases.Items {
		if r.Status == module.Approved && r.Version != current.Version {
			choice, lead = append(choice, lead, ui.A(r.Version, v.here("version", r.Version))), ", "
		}
	}
	return choice
}

func removeResource(v *visit, d deployment.Deployment) error {
	type request struct {
		Mode deployment.Removal `json:"mode" enum:"destroy,forget"`
	}
	name := v.r.PathValue("resource")
	return ask(v, dialog[request]{
		Title: "Remove " + name, Submit: "Remove", Danger: true, Crumbs: deploymentCrumbs(d.Name), Edition: d.ETag(),
		Intro: "Nothing changes in the cloud until the next plan is reviewed and applied.",
		Value: request{Mode: deployment.Destroy},
		Shape: func(s *form.Schema) {
			s.At("mode").Label = "What it built"
			s.At("mode").Labels = map[string]string{"destroy": "Destroy it", "forget": "Forget it, and leave it running"}
		},
		Do: func(r request) error {
			_, err := v.Deployments.RemoveResource(v.ctx, v.caller, d.Name, name, v.edition(), r.Mode)
			return v.then(path("deployments", d.Name), err)
		},
	})
}
