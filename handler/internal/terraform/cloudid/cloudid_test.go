package cloudid

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	anID         = "0b1f6471-1bf0-4dda-aec3-cb9272f09590"
	subscription = "/subscriptions/" + anID
	group        = subscription + "/resourceGroups/Shop"
	site         = group + "/providers/Microsoft.Web/sites/Front"
	management   = "/providers/Microsoft.Management/managementGroups/Platform"
	secret       = "https://shop.vault.azure.net/secrets/password"
)

func TestOnlyAnIDThatNamesOneObjectInTheWorldHasAKey(t *testing.T) {
	for _, id := range []string{
		subscription, group, site, site + "|logs", subscription + "|activity", management, secret,
		"/providers/Microsoft.Authorization/roleDefinitions/" + anID + "|" + management,
		"https://shop.blob.core.windows.net/images/logo.png", "https://shop.table.core.windows.net/Tables('orders')",
		"https://shop.azconfig.io/kv/color?label=live", "https://shop.azconfig.io/kv/color?label=",
		"/groups/" + anID, "/servicePrincipals/" + anID, "arn:aws:s3:::shop", "arn:aws-cn:iam::123456789012:role/shop",
		"projects/shop/global/networks/main", "https://www.googleapis.com/compute/v1/projects/shop/global/networks/main",
	} {
		assert.Equal(t, strings.ToLower(id), Key(id))
	}
	for _, id := range []string{
		"", "happy-cat", anID, "vpc-0a1b2c3d", "/subscriptions/shop", "https://example.com/shop",
		"https://shop.blob.core.windows.net/images?sig=secret", "https://shop.azconfig.io/kv/color?label=a&sig=secret",
		site + strings.Repeat("a", maxLength),
	} {
		assert.Empty(t, Key(id), id)
	}
}

func TestEveryVersionOfAKeyVaultItemIsTheSameObject(t *testing.T) {
	assert.Equal(t, secret, Key(secret+"/"+strings.Repeat("0f", 16)))
}

func TestAnARNStandsInForAnID(t *testing.T) {
	assert.Equal(t, "arn:aws:s3:::shop", Of(map[string]any{"id": "shop", "arn": "arn:aws:s3:::shop"}))
	assert.Empty(t, Of(map[string]any{"id": 7}))
}

func TestALinkLeadsToItsObjectAndNeverToTheGroupAroundIt(t *testing.T) {
	const portal = "https://portal.azure.com/"
	escaped := url.QueryEscape(site)
	for pasted, want := range map[string][]string{
		" <" + site + "/>\n": {site},
		"https://management.azure.com" + site + "?api-version=2024-04-01":                  {site},
		portal + "#@example.com/resource" + subscription + "/resourceGroups":               {subscription},
		portal + "#@example.com/resource" + group + "/overview":                            {group},
		portal + "#@example.com/asset/HubsExtension/ResourceGroups" + group:                {group},
		portal + "?l=en.en-us#@/resource" + site + "/slots/next/appServices":               {site + "/slots/next", site},
		"https://portal.azure.com#@" + anID + "/blade/Logs/resourceId/" + escaped:          {site},
		"https://ms.portal.azure.com/#view/Sites/Menu/~/overview/id/" + escaped + "/tab/a": {site + "/tab/a", site},
		portal + "#view/Sites/Menu/id/" + url.QueryEscape(escaped):                         {site},
		portal + "#view/Sites/Menu/input/" + url.QueryEscape(`{"id":"`+site+`"}`):          {site},
		portal + "#@/resource" + management + "/overview":                                  {management},
		portal + "#view/ManagementGroups/Menu/~/overview/tenantId//mgId/Platform":          {management},
		portal + "#@example.com/asset/Microsoft_Azure_KeyVault/Secret/" + secret:           {secret},
		"https://entra.microsoft.com/#view/IAM/Group/~/Overview/groupId/" + anID:           {"/groups/" + anID},
		portal + "#view/Users/UserProfileMenuBlade/~/overview/userId/" + anID:              {"/users/" + anID},
		portal + "#blade/IAM/ManagedAppMenuBlade/Overview/objectId/" + anID + "/appId/x": {
			"/servicePrincipals/" + anID, "/applications/" + anID,
		},
		portal + "#home":                         nil,
		"https://example.com/#@/resource" + site: nil,
	} {
		assert.Equal(t, strings.ToLower(strings.Join(want, " ")), strings.Join(Candidates(pasted), " "), pasted)
	}
}
