// Package tags knows Azure's limits on the names of tags.
package tags

import "regexp"

// refusingSpaces matches the types for [RefusesSpaces]. A test checks that policy/lib/tags.rego has the same pattern.
var refusingSpaces = regexp.MustCompile(
	`^azurerm_((private_)?dns_(zone|[a-z]+_record)|private_dns_zone_virtual_network_link|traffic_manager_profile)$`)

// RefusesSpaces reports whether an azurerm resource type does not allow a space in a tag's name. That is true of public
// and private Azure DNS, and of Traffic Manager. Azure DNS drops such a tag without an error, so every later plan would
// add it again.
func RefusesSpaces(resourceType string) bool { return refusingSpaces.MatchString(resourceType) }
