package plantest

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
)

type object = map[string]any

const provider = "registry.terraform.io/hashicorp/azurerm"

// Generate returns a plan that creates n azurerm resources, at about 2.1 kB each.
//
// Resource i is of the kind i%5: a resource group, a storage account, a virtual network, a security group, or a
// database with a password of its own. They stand 50 to a module instance. Resource i lacks the tag owner if i%20 is 1,
// and opens port 22 to everyone if i%50 is 3. Nothing else breaks a built-in guardrail that is on by default.
func Generate(n int) []byte { return generate(n, false) }

// GenerateUpdate returns a plan for the resources of [Generate] once they exist, with a prior state and with keys in
// each storage account. Resource i has its tag release updated if i%10 is 0, and is replaced if i%100 is 7.
func GenerateUpdate(n int) []byte { return generate(n, true) }

// perModule is how many resources an instance of the one module has.
const perModule = 50

func generate(n int, exists bool) []byte {
	changes, planned, prior, blocks := []any{}, []any{}, []any{}, []any{}
	for first := 0; first < n; first += perModule {
		var will, was []any
		for i := first; i < min(first+perModule, n); i++ {
			r := newResource(i)
			change := r.creation()
			if exists {
				change = r.update()
				was = append(was, r.inState(change["before"]))
			}
			will = append(will, r.inState(change["after"]))
			changes = append(changes, with(r.header(), object{"module_address": r.module(), "change": change}))
			if first == 0 {
				blocks = append(blocks, r.block())
			}
		}
		address := newResource(first).module()
		planned = append(planned, object{"address": address, "resources": will})
		prior = append(prior, object{"address": address, "resources": was})
	}
	values := func(modules []any) object { return object{"root_module": object{"child_modules": modules}} }
	doc := object{
		"format_version": "1.2", "terraform_version": "1.15.5", "timestamp": "2026-01-15T10:00:00Z",
		"applyable": true, "complete": true, "errored": false,
		"planned_values": values(planned), "resource_changes": changes, "configuration": configuration(blocks),
	}
	if exists {
		doc["prior_state"] = object{"format_version": "1.0", "terraform_version": "1.15.5", "values": values(prior)}
	}
	data, err := json.Marshal(doc)
	if err != nil {
		panic(err)
	}
	return data
}

func configuration(blocks []any) object {
	return object{
		"provider_config": object{"azurerm": object{
			"name": "azurerm", "full_name": provider, "expressions": object{"features": []any{object{}}},
		}},
		"root_module": object{"module_calls": object{"team": object{
			"source":              "./team",
			"for_each_expression": object{"references": []any{"local.teams"}},
			"module":              object{"resources": blocks},
		}}},
	}
}

type resource struct {
	kind
	i int
}

func newResource(i int) resource {
	r := resource{kind: kinds[i%len(kinds)](i), i: i}
	tags := object{
		"environment": "prod", "owner": r.team() + "@example.com", "project": r.team(), "release": "2026.1",
		"IaC Technology": "Terraform", "IaC Source": "https://github.com/example/estate",
	}
	if i%20 == 1 {
		delete(tags, "owner")
	}
	r.values = with(r.values, object{
		"name": fmt.Sprintf("%s%05d", r.prefix, i), "location": "westeurope", "tags": tags, "timeouts": nil,
	})
	if r.typ != resourceGroupType {
		r.values["resource_group_name"] = r.group()
	}
	return r
}

func (r resource) team() string   { return fmt.Sprintf("team-%03d", r.i/perModule) }
func (r resource) module() string { return fmt.Sprintf("module.team[%q]", r.team()) }
func (r resource) name() string   { return fmt.Sprintf("%s_%d", r.prefix, r.i%perModule) }
func (r resource) group() string  { return fmt.Sprintf("rg%05d", r.i-r.i%len(kinds)) }

func (r resource) header() object {
	return object{
		"address": r.module() + "." + r.typ + "." + r.name(), "mode": "managed", "type": r.typ, "name": r.name(),
		"provider_name": provider,
	}
}

func (r resource) inState(values any) object {
	return with(r.header(), object{"schema_version": 0, "values": values, "sensitive_values": r.marks()})
}

func (r resource) block() object {
	return object{
		"address": r.typ + "." + r.name(), "mode": "managed", "type": r.typ, "name": r.name(),
		"provider_config_key": "azurerm", "schema_version": 0,
		"expressions": object{
			"location": object{"constant_value": "westeurope"},
			"name":     object{"references": []any{"var.names"}},
			"tags":     object{"references": []any{"var.tags"}},
		},
	}
}

func (r resource) marks() object { return mask(r.values, r.sensitive) }

func (r resource) creation() object {
	return object{
		"actions": []any{"create"}, "before": nil, "after": r.values,
		"after_unknown":    mask(r.values, append([]string{"id"}, r.computed...)),
		"before_sensitive": false, "after_sensitive": r.marks(),
	}
}

func (r resource) update() object {
	id := fmt.Sprintf("/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/%s/providers/%s/%s",
		r.group(), r.typ, r.values["name"])
	before := with(r.values, object{"id": id})
	for _, name := range r.computed {
		before[name] = fmt.Sprintf("%s-%d", name, r.i)
	}
	for _, name := range r.sensitive {
		before[name] = secret(name, r.i)
	}
	change := object{
		"actions": []any{"no-op"}, "before": before, "after": before, "after_unknown": object{},
		"before_sensitive": r.marks(), "after_sensitive": r.marks(),
	}
	switch {
	case r.i%100 == 7:
		return with(r.creation(), object{
			"actions": []any{"delete", "create"}, "before": with(before, object{"location": "northeurope"}),
			"before_sensitive": r.marks(), "replace_paths": []any{[]any{"location"}},
		})
	case r.i%10 == 0:
		tags, _ := before["tags"].(object)
		return with(change, object{
			"actions": []any{"update"}, "after": with(before, object{"tags": with(tags, object{"release": "2026.2"})}),
		})
	}
	return change
}

// mask returns an object for after_unknown or after_sensitive that is true at the given names. Like the engines' own,
// it also has an entry for every object and list among the values.
func mask(values object, names []string) object {
	m := object{}
	for name, value := range values {
		switch value := value.(type) {
		case object:
			m[name] = object{}
		case []any:
			elements := make([]any, len(value))
			for i, element := range value {
				elements[i] = false
				if block, ok := element.(object); ok {
					elements[i] = mask(block, nil)
				}
			}
			m[name] = elements
		}
	}
	for _, name := range names {
		m[name] = true
	}
	return m
}

// secret is as long and as random as a storage account's key.
func secret(name string, i int) string {
	sum := sha512.Sum512(fmt.Appendf(nil, "%s %d", name, i))
	return Canary + base64.StdEncoding.EncodeToString(sum[:])
}

func with(base, more object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}
