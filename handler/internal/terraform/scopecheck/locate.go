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

// affectedPlaces returns every place that a change affects: where the object is now, and where it will be.
func (s *planIndex) affectedPlaces(obj *object) ([]place, error) {
	var found placeSet
	if obj.before != nil || obj.after == nil {
		found.add(s.currentPlaces(obj))
	}
	switch {
	case obj.isNew || obj.before == nil && obj.after != nil:
		found.add(s.plannedPlaces(obj))
	case obj.after != nil:
		// An update keeps the object's id. If a provider lets an update move the object, the arguments say where to.
		found.add(s.byArguments(obj, obj.after, obj.unknown, knownLocationArguments(obj, obj.after)))
	}
	return found.result()
}

// currentPlaces returns where an object is now.
func (s *planIndex) currentPlaces(obj *object) ([]place, error) {
	// An association's id joins several ids with "|", and the first is the object that holds it. A role definition's id
	// is the exception, and has its scope last.
	id, scope, _ := strings.Cut(text(obj.before, "id"), "|")
	if obj.resourceType == "azurerm_role_definition" {
		id = scope
	}
	if places, err := parseID(id); len(places) > 0 && !plan.IsRedacted(id) {
		return places, err
	}
	return s.placesFromValues(obj, obj.before, nil)
}

// plannedPlaces returns where an object will be.
func (s *planIndex) plannedPlaces(obj *object) ([]place, error) {
	if obj.isNew || obj.before == nil {
		return s.placesFromValues(obj, obj.after, obj.unknown)
	}
	return s.currentPlaces(obj)
}

// placesFromValues returns where an object is according to its arguments, for an object whose id is not available.
func (s *planIndex) placesFromValues(obj *object, values map[string]any, unknown any) ([]place, error) {
	if isEntra(obj.provider) || obj.resourceType == "azurerm_monitor_aad_diagnostic_setting" {
		return []place{{}}, nil
	}
	names := slices.DeleteFunc(knownLocationArguments(obj, values), func(name string) bool {
		return text(values, name) == "" && !s.isSetButUnknown(obj, unknown, name)
	})
	isListed := locationArguments[strings.TrimPrefix(obj.resourceType, "azurerm_")] != nil
	if len(names) == 0 && !isAzAPI(obj.provider) && !isListed {
		all := slices.AppendSeq(slices.Collect(maps.Keys(values)), maps.Keys(members(unknown)))
		slices.Sort(all)
		names = slices.DeleteFunc(slices.Compact(all), func(name string) bool { return !mayBeLocationArgument(name) })
	}
	places, err := s.byArguments(obj, values, unknown, names)
	if err == nil && len(places) == 0 {
		err = errNoPlace
	}
	return places, err
}

// isSetButUnknown reports whether the code sets an argument to a value that is known only after apply. A value that the
// provider computes does not count.
func (s *planIndex) isSetButUnknown(obj *object, unknown any, name string) bool {
	expressions := members(s.blocks[obj.blockAddress].body, "expressions")
	return member(unknown, name) == true && (expressions == nil || expressions[name] != nil)
}

func (s *planIndex) byArguments(obj *object, values map[string]any, unknown any, names []string) ([]place, error) {
	var found placeSet
	for _, name := range names {
		if places, err := s.byArgument(obj, name, text(values, name), s.isSetButUnknown(obj, unknown, name)); err != nil {
			found.add(nil, fmt.Errorf("its %s %w", name, err))
		} else {
			found.add(places, nil)
		}
	}
	if isAzAPI(obj.provider) && (hasDotDot(text(values, "name")) || hasDotDot(text(values, "action"))) {
		found.add(nil, errors.New(`its name or action has a ".." in it`))
	}
	return found.result()
}

func (s *planIndex) byArgument(obj *object, name, value string, isUnknown bool) ([]place, error) {
	isGroup := name == groupArgument || name == "name"
	switch {
	case plan.IsRedacted(value):
		return nil, errors.New("is secret")
	case isUnknown && isGroup:
		return nil, errors.New("is known only after apply")
	case isUnknown:
		return s.follow(obj, name)
	case value == "":
		return nil, nil
	case isGroup:
		return s.group(obj, value)
	}
	if places, err := parseID(value); err != nil || len(places) > 0 {
		return places, err
	}
	if name != "storage_account_name" && !strings.Contains(value, "://") {
		return nil, nil
	}
	switch parent := s.parents[value]; {
	case parent == nil || parent == obj:
		return nil, errors.New("names something that this deployment does not manage")
	case text(parent.before, "name") != value && name == "storage_account_name":
		// The account is about to be created, and its name may already belong to someone else. The child is safe only
		// if it refers to the account, because it then fails when the creation does.
		return s.follow(obj, name)
	default:
		return s.once("handle "+value, func() ([]place, error) { return s.currentPlaces(parent) })
	}
}

func (s *planIndex) group(obj *object, name string) ([]place, error) {
	subscription, err := s.subscriptionOf(obj)
	if err != nil {
		return nil, fmt.Errorf("may be in any subscription, since %w", err)
	}
	if !isAzAPI(obj.provider) {
		return []place{{subscription: subscription, group: name}}, nil
	}
	// With azapi, a resource group's subscription is its parent_id if that is set, and otherwise the provider's
	// subscription.
	parent := text(obj.after, "parent_id")
	if s.isSetButUnknown(obj, obj.unknown, "parent_id") || plan.IsRedacted(parent) {
		return nil, errors.New("may be in any subscription, since its parent_id is secret or known only after apply")
	}
	if parent == "" {
		return []place{{subscription: subscription, group: name}}, nil
	}
	return parseID(parent + "/resourceGroups/" + name)
}
