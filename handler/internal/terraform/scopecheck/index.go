package scopecheck

import (
	"maps"
	"regexp"
	"slices"
)

// planIndex links the objects in a plan to the blocks of its configuration.
type planIndex struct {
	limits  Limits
	doc     map[string]any
	objects []*object
	// blocks and instances are keyed by the address of a block, which has no instance keys.
	blocks    map[string]block
	instances map[string][]*object
	// parents holds objects under the names by which a child, such as a blob, can refer to them: an id, a URL, or a
	// storage account's name.
	parents map[string]*object
	traced  map[string]*placeSet
	// rootConfigs are the root module's provider configurations, by the provider's source address.
	rootConfigs map[string][]any
}

// object is a resource instance or an invoked action.
type object struct {
	address, blockAddress, resourceType, provider string
	// verb is empty unless the plan changes the object.
	verb string
	// before is nil unless the object exists, and after is nil unless it will.
	before, after map[string]any
	// unknown marks the parts of after that are known only after apply.
	unknown any
	// isNew is true if after describes a new object, as in a creation or a replacement.
	isNew bool
}

// block is a resource or an action in the configuration.
type block struct {
	body   any
	module *module
}

// module is a module call in the configuration, or the root.
type module struct {
	prefix     string
	body, call any
	parent     *module
	children   map[string]*module
}

func newPlanIndex(limits Limits, doc map[string]any) *planIndex {
	s := &planIndex{
		limits: limits, doc: doc, blocks: map[string]block{}, instances: map[string][]*object{},
		parents: map[string]*object{}, traced: map[string]*placeSet{}, rootConfigs: map[string][]any{},
	}
	configs := members(doc, "configuration", "provider_config")
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		if config := configs[key]; text(config, "module_address") == "" {
			source := text(config, "full_name")
			s.rootConfigs[source] = append(s.rootConfigs[source], config)
		}
	}
	s.addModule(&module{body: member(doc, "configuration", "root_module")})
	for _, entry := range list(doc["resource_changes"]) {
		s.add(newResource(entry))
	}
	for _, entry := range list(doc["action_invocations"]) {
		obj := newObject(entry)
		obj.verb = "invokes"
		obj.isNew = true
		obj.after = members(entry, "config_values")
		obj.unknown = member(entry, "config_unknown")
		s.add(obj)
	}
	return s
}

func (s *planIndex) addModule(m *module) {
	for _, body := range slices.Concat(list(member(m.body, "resources")), list(member(m.body, "actions"))) {
		s.blocks[m.prefix+text(body, "address")] = block{body: body, module: m}
	}
	m.children = map[string]*module{}
	for name, call := range members(m.body, "module_calls") {
		m.children[name] = &module{
			prefix: m.prefix + "module." + name + ".", body: member(call, "module"), call: call, parent: m,
		}
		s.addModule(m.children[name])
	}
}

func (s *planIndex) add(obj *object) {
	s.objects = append(s.objects, obj)
	if obj.after != nil {
		s.instances[obj.blockAddress] = append(s.instances[obj.blockAddress], obj)
	}
	if !isAzure(obj.provider) {
		return
	}
	names := []string{text(obj.before, "id"), text(obj.before, "url"), text(obj.before, "versionless_id")}
	if obj.resourceType == "azurerm_storage_account" {
		names = append(names, text(obj.before, "name"), text(obj.after, "name"))
	}
	for _, name := range names {
		if name != "" {
			s.parents[name] = obj
		}
	}
}

func newObject(entry any) *object {
	address := text(entry, "address")
	return &object{
		address: address, blockAddress: withoutKeys(address),
		resourceType: text(entry, "type"), provider: text(entry, "provider_name"),
	}
}

func newResource(entry any) *object {
	obj := newObject(entry)
	change := member(entry, "change")
	obj.before, obj.after = members(change, "before"), members(change, "after")
	obj.unknown = member(change, "after_unknown")
	does := func(action string) bool { return slices.Contains(list(member(change, "actions")), any(action)) }
	obj.isNew = does("create") || does("read")
	if does("forget") {
		obj.before = nil
	}
	switch {
	case text(entry, "mode") == "data":
	case does("create") && does("delete"):
		obj.verb = "replaces"
	case does("create"):
		obj.verb = "creates"
	case does("delete"):
		obj.verb = "deletes"
	case member(change, "importing") != nil:
		obj.verb = "imports"
	case does("update"):
		obj.verb = "updates"
	}
	return obj
}

var instanceKey = regexp.MustCompile(`\[("(?:[^"\\]|\\.)*"|[^\]]*)\]`)

func withoutKeys(address string) string { return instanceKey.ReplaceAllString(address, "") }

func member(value any, path ...string) any {
	for _, name := range path {
		parent, _ := value.(map[string]any)
		value = parent[name]
	}
	return value
}

func members(value any, path ...string) map[string]any {
	found, _ := member(value, path...).(map[string]any)
	return found
}

func text(value any, path ...string) string {
	found, _ := member(value, path...).(string)
	return found
}

func list(value any) []any {
	found, _ := value.([]any)
	return found
}
