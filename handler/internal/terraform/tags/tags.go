// Package tags knows Azure's limits on the names of tags.
package tags

import "regexp"

// policy/lib/tags.rego has the same pattern.
var refusingSpaces = regexp.MustCompile(
	`^azurerm_((private_)?dns_(zone|[a-z]+_record)|private_dns_zone_virtual_network_link|traffic_manager_profile)$`)

// RefusesSpaces reports whether an azurerm resource type takes no space in a tag's name. Those are the types of Azure
// DNS, public and private, and of Traffic Manager. Azure DNS drops such a tag without an error, so every later plan
// adds it again.
func RefusesSpaces(resourceType string) bool { return refusingSpaces.MatchString(resourceType) }
