package scopecheck

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// place is where an object is in Azure. A place without a group is the subscription itself, and a place with neither is
// the tenant. A group without a subscription is in the subscription of the credential that is used.
type place struct{ subscription, group string }

var errNotPlainID = errors.New("is not a plain resource id")

// parseID returns the place in an ARM id, or no place if text is something else, such as a URL or a GUID.
func parseID(text string) ([]place, error) {
	steps := strings.Split(strings.Trim(text, "/"), "/")
	inSubscription := len(steps) > 1 && strings.EqualFold(steps[0], "subscriptions")
	switch {
	case !inSubscription && !strings.HasPrefix(text, "/") && !strings.EqualFold(steps[0], "providers"):
		return nil, nil
	case hasDotDot(text):
		return nil, errNotPlainID
	case !inSubscription:
		return []place{{}}, nil
	case steps[1] == "":
		return nil, errNotPlainID
	case len(steps) > 3 && strings.EqualFold(steps[2], "resourceGroups"):
		return []place{{subscription: steps[1], group: steps[3]}}, nil
	}
	return []place{{subscription: steps[1]}}, nil
}

var pathSpellings = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", `\`, "/")

// hasDotDot reports whether text has a ".." segment in any spelling. In a URL, that would lead out of the resource
// group that the id starts with.
func hasDotDot(text string) bool {
	return slices.Contains(strings.Split(pathSpellings.Replace(strings.ToLower(text)), "/"), "..")
}

// describe describes the place for a message. It mentions a group's subscription only if that is not the expected one.
func (p place) describe(expected string) string {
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

// placeSet collects places. It also keeps the first error that says why a place could not be determined.
type placeSet struct {
	places []place
	err    error
}

func (f *placeSet) add(places []place, err error) {
	f.places = append(f.places, places...)
	if f.err == nil {
		f.err = err
	}
}

func (f *placeSet) result() ([]place, error) {
	slices.SortFunc(f.places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.subscription, b.subscription), cmp.Compare(a.group, b.group))
	})
	return slices.CompactFunc(f.places, func(a, b place) bool {
		return strings.EqualFold(a.subscription, b.subscription) && strings.EqualFold(a.group, b.group)
	}), f.err
}
