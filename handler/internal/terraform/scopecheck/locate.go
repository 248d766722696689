package scopecheck

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

var errNoPlace = errors.New("nothing in it names a resource group, so it may belong to the subscription or the tenant")

// touched returns every place in which a change acts.
func (s *survey) touched(o *object) ([]place, error) {
	var f finder
	if o.before != nil || o.after == nil {
		f.add(s.existing(o))
	}
	switch {
	case o.isNew || o.before == nil && o.after != nil:
		f.add(s.planned(o))
	case o.after != nil:
		// An update keeps its id. Should a provider let one move the object, the arguments say where to.
		f.add(s.byArguments(o, o.after, o.unknown, certainHomes(o, o.after)))
	}
	return f.result()
}

// existing returns where an object is now.
func (s *survey) existing(o *object) ([]place, error) {
	// An id of several parts starts with the object that holds the rest. Only a role definition's ends with it.
	id, scope, _ := strings.Cut(text(o.before, "id"), "|")
	if o.typ == "azurerm_role_definition" {
		id = scope
	}
	if places, err := parseID(id); len(places) > 0 && !plan.IsRedacted(id) {
		return places, err
	}
	return s.described(o, o.before, nil)
}

// planned returns where an object will be.
func (s *survey) planned(o *object) ([]place, error) {
	if o.isNew || o.before == nil {
		return s.described(o, o.after, o.unknown)
	}
	return s.existing(o)
}

func (s *survey) described(o *object, values map[string]any, unknown any) ([]place, error) {
	if isEntra(o.provider) || o.typ == "azurerm_monitor_aad_diagnostic_setting" {
		return []place{{}}, nil
	}
	names := slices.DeleteFunc(certainHomes(o, values), func(name string) bool {
		return text(values, name) == "" && !s.awaits(o, unknown, name)
	})
	if len(names) == 0 && !isAzAPI(o.provider) && homes[strings.TrimPrefix(o.typ, "azurerm_")] == nil {
		all := slices.AppendSeq(slices.Collect(maps.Keys(values)), maps.Keys(members(unknown)))
		slices.Sort(all)
		names = slices.DeleteFunc(slices.Compact(all), func(name string) bool { return !mayBeHome(name) })
	}
	places, err := s.byArguments(o, values, unknown, names)
	if err == nil && len(places) == 0 {
		err = errNoPlace
	}
	return places, err
}

// awaits reports whether an argument is set, but known only after apply. What the provider computes is not set.
func (s *survey) awaits(o *object, unknown any, name string) bool {
	expressions := members(s.blocks[o.blockAddress].body, "expressions")
	return member(unknown, name) == true && (expressions == nil || expressions[name] != nil)
}

func (s *survey) byArguments(o *object, values map[string]any, unknown any, names []string) ([]place, error) {
	var f finder
	for _, name := range names {
		if places, err := s.byArgument(o, name, text(values, name), s.awaits(o, unknown, name)); err != nil {
			f.add(nil, fmt.Errorf("its %s %w", name, err))
		} else {
			f.add(places, nil)
		}
	}
	if isAzAPI(o.provider) && (climbs(text(values, "name")) || climbs(text(values, "action"))) {
		f.add(nil, errors.New(`its name or action has a ".." in it`))
	}
	return f.result()
}

func (s *survey) byArgument(o *object, name, value string, awaited bool) ([]place, error) {
	isGroup := name == groupArgument || name == "name"
	switch {
	case plan.IsRedacted(value):
		return nil, errors.New("is secret")
	case awaited && isGroup:
		return nil, errors.New("is known only after apply")
	case awaited:
		return s.follow(o, name)
	case value == "":
		return nil, nil
	case isGroup:
		return s.group(o, value)
	}
	if places, err := parseID(value); err != nil || len(places) > 0 {
		return places, err
	}
	if name != "storage_account_name" && !strings.Contains(value, "://") {
		return nil, nil
	}
	switch parent := s.handles[value]; {
	case parent == nil || parent == o:
		return nil, errors.New("names something that this deployment does not manage")
	case text(parent.before, "name") != value && name == "storage_account_name":
		// The name may be another's, in which case only a child that waits for the creation fails with it.
		return s.follow(o, name)
	default:
		return s.once("handle "+value, func() ([]place, error) { return s.existing(parent) })
	}
}

func (s *survey) group(o *object, name string) ([]place, error) {
	subscription, err := s.subscriptionOf(o)
	if err != nil {
		return nil, fmt.Errorf("may be in any subscription, since %w", err)
	}
	if !isAzAPI(o.provider) {
		return []place{{subscription: subscription, group: name}}, nil
	}
	// The parent of a group is a subscription, which is the provider's unless it is given.
	parent := text(o.after, "parent_id")
	if s.awaits(o, o.unknown, "parent_id") || plan.IsRedacted(parent) {
		return nil, errors.New("may be in any subscription, since its parent_id is secret or known only after apply")
	}
	if parent == "" {
		return []place{{subscription: subscription, group: name}}, nil
	}
	return parseID(parent + "/resourceGroups/" + name)
}
