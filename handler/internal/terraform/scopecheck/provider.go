package scopecheck

import (
	"cmp"
	"errors"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

func (s *planIndex) providerConfig(obj *object) any {
	return member(s.doc, "configuration", "provider_config", text(s.blocks[obj.blockAddress].body, "provider_config_key"))
}

// aliasOf returns the alias that an object's provider configuration uses, if the plan shows which configuration that
// is. The engines have already resolved the providers that each module call passes.
func (s *planIndex) aliasOf(obj *object) (alias Alias, known bool) {
	config := s.providerConfig(obj)
	if text(config, "module_address") == "" {
		return s.limits.aliasFor(obj.provider, text(config, "alias")), config != nil
	}
	// A provider block inside a module never gets an alias's credential, whatever its name. But a configuration with no
	// settings may really be any of the root module's. The engines report one for an empty provider block, and for a
	// module that passes a provider on without listing it in required_providers.
	return s.limits.aliasFor(obj.provider, ""), len(members(config, "expressions")) > 0
}

// subscriptionOf returns the subscription in which an object's provider looks for resource groups.
func (s *planIndex) subscriptionOf(obj *object) (string, error) {
	config := s.providerConfig(obj)
	alias, known := s.aliasOf(obj)
	if !known && config != nil && s.limits.Handwritten {
		return s.onlySubscription(obj.provider)
	}
	subscription, err := s.subscriptionSetBy(config)
	if err == nil && known && subscription == "" {
		return alias.Subscription, nil
	}
	return subscription, err
}

// onlySubscription returns the subscription that the root module's blocks for a provider set, or "" if none sets one.
// It is an error if they disagree.
func (s *planIndex) onlySubscription(provider string) (string, error) {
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

// subscriptionSetBy returns the subscription_id that a provider configuration sets, or "" if it sets none.
func (s *planIndex) subscriptionSetBy(config any) (string, error) {
	setting := member(config, "expressions", "subscription_id")
	value := member(setting, "constant_value")
	references := referencesOf(setting)
	if len(references) == 1 && text(config, "module_address") == "" {
		if steps := strings.Split(references[0], "."); steps[0] == "var" && len(steps) > 1 {
			if variable := member(s.doc, "variables", steps[1]); variable != nil {
				value = member(member(variable, "value"), steps[2:]...)
				references = nil
			}
		}
	}
	subscription, _ := value.(string)
	// The engines write a function call without references as an empty object.
	isFunctionCall := setting != nil && len(members(setting)) == 0
	if len(references) > 0 || isFunctionCall || plan.IsRedacted(value) {
		return "", errors.New("its provider's subscription_id is secret, or is neither a literal nor a root variable")
	}
	return subscription, nil
}
