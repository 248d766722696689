package scopecheck

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// survey is a plan's objects, joined with its configuration.
type survey struct {
	limits  Limits
	doc     map[string]any
	objects []*object
	// blocks and instances are by the address of a block, which has no instance keys.
	blocks    map[string]block
	instances map[string][]*object
	// handles are the objects by what a data-plane child calls them: a URL, or a storage account's name.
	handles map[string]*object
	traced  map[string]*finder
	// rootConfigs are the root module's provider configurations, by the provider's source address.
	rootConfigs map[string][]any
}

// object is a resource instance or an invoked action.
type object struct {
	address, blockAddress, typ, provider string
	// verb is empty unless the plan changes the object.
	verb string
	// before is nil unless the object exists, and after is nil unless it will.
	before, after map[string]any
	// unknown marks the parts of after that are known only after apply.
	unknown any
	// isNew is true if after describes another object than before.
	isNew bool
}

// block is a resource or an action in the configuration.
type block struct {
	body any
	in   *module
}

// module is a module call in the configuration, or the root.
type module struct {
	prefix     string
	body, call any
	parent     *module
	children   map[string]*module
}

func newSurvey(limits Limits, doc map[string]any) *survey {
	s := &survey{
		limits: limits, doc: doc, blocks: map[string]block{}, instances: map[string][]*object{},
		handles: map[string]*object{}, traced: map[string]*finder{}, rootConfigs: map[string][]any{},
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
		o := newObject(entry)
		o.verb, o.isNew = "invokes", true
		o.after, o.unknown = members(entry, "config_values"), member(entry, "config_unknown")
		s.add(o)
	}
	return s
}

func (s *survey) addModule(m *module) {
	for _, body := range slices.Concat(list(member(m.body, "resources")), list(member(m.body, "actions"))) {
		s.blocks[m.prefix+text(body, "address")] = block{body: body, in: m}
	}
	m.children = map[string]*module{}
	for name, call := range members(m.body, "module_calls") {
		m.children[name] = &module{
			prefix: m.prefix + "module." + name + ".", body: member(call, "module"), call: call, parent: m,
		}
		s.addModule(m.children[name])
	}
}

func (s *survey) add(o *object) {
	s.objects = append(s.objects, o)
	if o.after != nil {
		s.instances[o.blockAddress] = append(s.instances[o.blockAddress], o)
	}
	if !isAzure(o.provider) {
		return
	}
	handles := []string{text(o.before, "id"), text(o.before, "url"), text(o.before, "versionless_id")}
	if o.typ == "azurerm_storage_account" {
		handles = append(handles, text(o.before, "name"), text(o.after, "name"))
	}
	for _, handle := range handles {
		if handle != "" {
			s.handles[handle] = o
		}
	}
}

func newObject(entry any) *object {
	address := text(entry, "address")
	return &object{
		address: address, blockAddress: withoutKeys(address),
		typ: text(entry, "type"), provider: text(entry, "provider_name"),
	}
}

func newResource(entry any) *object {
	o, change := newObject(entry), member(entry, "change")
	o.before, o.after = members(change, "before"), members(change, "after")
	o.unknown = member(change, "after_unknown")
	does := func(action string) bool { return slices.Contains(list(member(change, "actions")), any(action)) }
	o.isNew = does("create") || does("read")
	if does("forget") {
		o.before = nil
	}
	switch {
	case text(entry, "mode") == "data":
	case does("create") && does("delete"):
		o.verb = "replaces"
	case does("create"):
		o.verb = "creates"
	case does("delete"):
		o.verb = "deletes"
	case member(change, "importing") != nil:
		o.verb = "imports"
	case does("update"):
		o.verb = "updates"
	}
	return o
}

func (s *survey) providerConfig(o *object) any {
	return member(s.doc, "configuration", "provider_config", text(s.blocks[o.blockAddress].body, "provider_config_key"))
}

// aliasOf returns the limits on an object's provider configuration, if the plan shows which that is. The engines
// have already followed the providers that each module call passes.
func (s *survey) aliasOf(o *object) (alias Alias, known bool) {
	config := s.providerConfig(o)
	if text(config, "module_address") == "" {
		return s.limits.signer(o.provider, text(config, "alias")), config != nil
	}
	// A module's own provider block gets no alias's credential, whatever its name. But a configuration without
	// settings may be any of the root's: the engines lose the trail at an empty provider block, and at a module that
	// hands a provider on without naming it.
	return s.limits.signer(o.provider, ""), len(members(config, "expressions")) > 0
}

// subscriptionOf returns the subscription in which an object's provider looks for resource groups.
func (s *survey) subscriptionOf(o *object) (string, error) {
	config := s.providerConfig(o)
	alias, known := s.aliasOf(o)
	if !known && config != nil && s.limits.Handwritten {
		return s.onlySubscription(o.provider)
	}
	subscription, err := s.subscriptionSetBy(config)
	if err == nil && known && subscription == "" {
		return alias.Subscription, nil
	}
	return subscription, err
}

// onlySubscription returns the subscription, if any, on which all the root's blocks of a provider that set one agree.
func (s *survey) onlySubscription(provider string) (string, error) {
	only := ""
	for _, config := range s.rootConfigs[provider] {
		subscription, err := s.subscriptionSetBy(config)
		if err != nil {
			return "", err
		}
		if only != "" && subscription != "" && !strings.EqualFold(only, subscription) {
			return "", errors.New("the root module's provider blocks name several")
		}
		only = cmp.Or(only, subscription)
	}
	return only, nil
}

func (s *survey) subscriptionSetBy(config any) (string, error) {
	setting := member(config, "expressions", "subscription_id")
	value, references := member(setting, "constant_value"), referencesOf(setting)
	if len(references) == 1 && text(config, "module_address") == "" {
		if steps := strings.Split(references[0], "."); steps[0] == "var" && len(steps) > 1 {
			if variable := member(s.doc, "variables", steps[1]); variable != nil {
				value = member(member(variable, "value"), steps[2:]...)
				references = nil
			}
		}
	}
	subscription, _ := value.(string)
	if len(references) > 0 || plan.IsRedacted(value) || setting != nil && len(members(setting)) == 0 {
		return "", errors.New("its provider's subscription_id is secret, or is neither a literal nor a root variable")
	}
	return subscription, nil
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
