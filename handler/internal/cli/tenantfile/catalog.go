package tenantfile

import (
	"context"
	"encoding/json"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

func environmentEntry(e environment.Environment) environment.New {
	return environment.New{Definition: environment.Definition{Description: e.Description, Gates: &e.Gates, Steps: e.Steps}}
}

func (c *comparison) compareEnvironments(ctx context.Context) error {
	for name, want := range sorted(c.files.Environments) {
		want.Name = name
		gates, err := want.Check()
		if !c.accepts(environments.entry(name), err) {
			continue
		}
		want.Preset, want.Gates = "", &gates
		c.requireSteps(environments.entry(name), want.Steps)
		// To the service, an update without a list of steps keeps them. In a file, no list means none.
		update := want.Definition
		update.Steps, want.Steps = append([]string{}, want.Steps...), append([]string(nil), want.Steps...)
		change, refusal := environments.create(name, want), c.caller.Require(access.Admin)
		if has(c.environments, name) {
			current, err := getWhole[environment.Environment](ctx, c.tenant, environments, name, "gates")
			if err != nil {
				return err
			}
			change = environments.change(Update, name, differences(environmentEntry(current), want),
				environments.put(name, current.Edition, update))
			refusal = c.caller.Require(access.Admin, access.Environment(name))
		}
		change.control = hasFieldIn(change.Fields, "gates") || hasFieldIn(change.Fields, "steps")
		c.propose(change, refusal)
	}

	for name, current := range unlisted(c, c.environments, c.files.Environments) {
		if user := c.remainingDeploymentIn(name); user != "" {
			c.note("The environment %s is not in the files. It stays, because the deployment %s does.", name, user)
			continue
		}
		change := environments.remove(name, current.Edition)
		change.control = true
		c.propose(change, c.caller.Require(access.Admin))
	}
	return nil
}

// remainingDeploymentIn returns a deployment of an environment that the files do not list, and that is not deleted.
func (c *comparison) remainingDeploymentIn(environment string) string {
	for name, d := range sorted(c.deployments) {
		stays := d.HasInfrastructure || c.files.Deployments == nil
		if d.Environment == environment && stays && !has(c.files.Deployments, name) {
			return name
		}
	}
	return ""
}

func setEntry(s variableset.Set) variableset.New {
	s.SecretVariables = nil
	return variableset.New{Settings: s.Settings}
}

func (c *comparison) compareSets() {
	refusal := c.caller.Require(access.Admin)
	for name, want := range sorted(c.files.VariableSets) {
		entry := variableSets.entry(name)
		current, exists := c.sets[name]
		if !exists && refusal != nil {
			c.note("The variable set %s was not compared: it is new, or you may not see it.", name)
			continue
		}
		c.refuseSecrets(entry+".variables", want.Variables, current.SecretVariables)
		if !c.accepts(entry, checkName(name)) || !c.accepts(entry, want.Check(current)) {
			continue
		}
		want.Name, want.SecretVariables = name, nil
		change := variableSets.create(name, want)
		if exists {
			change = variableSets.change(Update, name, differences(setEntry(current), want),
				variableSets.put(name, current.Edition, want.Settings))
		}
		c.propose(change, refusal)
	}

	for name, current := range unlisted(c, c.sets, c.files.VariableSets) {
		if len(current.SecretVariables) > 0 {
			c.note("The variable set %s is not in the files. It stays, because no file could restore its secrets.", name)
			continue
		}
		c.propose(variableSets.remove(name, current.Edition), refusal)
	}
}

// refuseSecrets adds a fault for each plain value whose name is that of a secret. Sending it would replace the secret.
func (c *comparison) refuseSecrets(path string, plain, secrets map[string]json.RawMessage) {
	for name := range sorted(plain) {
		if has(secrets, name) {
			c.add(join(path, name), "this is a secret, and a file in git must hold none. "+
				"Remove it, and store it with --secret of the update command")
		}
	}
}

func checkName(name string) error {
	var faults problem.Fields
	catalog.CheckName("name", name, &faults)
	return faults.Err()
}

func moduleEntry(m module.Module) module.New {
	return module.New{Origin: m.Origin, Description: m.Description}
}

func (c *comparison) compareModules() {
	for name, want := range sorted(c.files.Modules) {
		want.Name = name
		if !c.accepts(modules.entry(name), want.Check()) {
			continue
		}
		want.Path = source.CleanDir(want.Path)
		current, exists := c.modules[name]
		if !exists {
			c.propose(modules.create(name, want), c.caller.Require(access.ModuleOwner))
			continue
		}
		for _, field := range differences(current.Origin, want.Origin) {
			c.add(join(modules.entry(name), field.Path),
				"a module's name always refers to the same code, so this cannot change; add a module with another name")
		}
		update := modules.put(name, current.Edition, object{"description": want.Description})
		c.propose(modules.change(Update, name, differences(moduleEntry(current), want), update),
			c.caller.Require(access.ModuleOwner, access.Module(name)))
	}

	for name, current := range unlisted(c, c.modules, c.files.Modules) {
		c.propose(modules.remove(name, current.Edition), c.caller.Require(access.ModuleOwner, access.Module(name)))
	}
}
