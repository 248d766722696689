package tags

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/policy"
)

func TestOnlyDNSAndTrafficManagerRefuseSpaces(t *testing.T) {
	for resourceType, want := range map[string]bool{
		"azurerm_dns_zone":                              true,
		"azurerm_dns_cname_record":                      true,
		"azurerm_private_dns_zone":                      true,
		"azurerm_private_dns_a_record":                  true,
		"azurerm_private_dns_zone_virtual_network_link": true,
		"azurerm_traffic_manager_profile":               true,
		"azurerm_private_dns_resolver":                  false,
		"azurerm_cdn_frontdoor_profile":                 false,
		"azurerm_resource_group":                        false,
		"google_dns_managed_zone":                       false,
	} {
		assert.Equal(t, want, RefusesSpaces(resourceType), resourceType)
	}
}

func TestTheGuardrailNamesTheSameTypes(t *testing.T) {
	library, err := policy.Files.ReadFile("lib/tags.rego")
	require.NoError(t, err)
	assert.Contains(t, string(library), "`"+refusingSpaces.String()+"`")
}
