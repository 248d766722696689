package scopecheck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// place is where in Azure an object lives. Without a group it is the subscription itself, and without either it is the
// tenant. A group without a subscription is in that of whoever signs in.
type place struct{ subscription, group string }

var errCrooked = errors.New("is not a plain resource id")

// parseID returns the place in an ARM id, or no place if text is something else, such as a URL or a GUID.
func parseID(text string) ([]place, error) {
	steps := strings.Split(strings.Trim(text, "/"), "/")
	inSubscription := len(steps) > 1 && strings.EqualFold(steps[0], "subscriptions")
	switch {
	case !inSubscription && !strings.HasPrefix(text, "/") && !strings.EqualFold(steps[0], "providers"):
		return nil, nil
	case climbs(text):
		return nil, errCrooked
	case !inSubscription:
		return []place{{}}, nil
	case steps[1] == "":
		return nil, errCrooked
	case len(steps) > 3 && strings.EqualFold(steps[2], "resourceGroups"):
		return []place{{subscription: steps[1], group: steps[3]}}, nil
	}
	return []place{{subscription: steps[1]}}, nil
}

var pathSpellings = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", `\`, "/")

// climbs reports whether text, as part of a URL's path, could lead out of what stands before it.
func climbs(text string) bool {
	return slices.Contains(strings.Split(pathSpellings.Replace(strings.ToLower(text)), "/"), "..")
}

// phrase names the place for someone who expects a subscription.
func (p place) phrase(expected string) string {
	switch {
	case p == place{}:
		return "at the level of the tenant or of a management group"
	case p.group == "":
		return "at the level of the subscription " + p.subscription
	case p.subscription == "" || strings.EqualFold(p.subscription, expected):
		return fmt.Sprintf("in the resource group %q", p.group)
	}
	return fmt.Sprintf("in the resource group %q of another subscription, %s", p.group, p.subscription)
}

// finder gathers places, and keeps the first reason why one cannot be told.
type finder struct {
	places []place
	err    error
}

func (f *finder) add(places []place, err error) {
	f.places, f.err = append(f.places, places...), cmp.Or(f.err, err)
}

func (f *finder) result() ([]place, error) {
	slices.SortFunc(f.places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.subscription, b.subscription), cmp.Compare(a.group, b.group))
	})
	return slices.CompactFunc(f.places, func(a, b place) bool {
		return strings.EqualFold(a.subscription, b.subscription) && strings.EqualFold(a.group, b.group)
	}), f.err
}
