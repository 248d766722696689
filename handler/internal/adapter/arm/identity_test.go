package arm_test

import (
	"net/http"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
)

func TestARoleOnALaterPageCountsIfThatPageIsResourceManagers(t *testing.T) {
	for next, want := range map[string]string{
		"https://management.azure.com/second":     "",
		"https://management.azure.com:443/second": "",
		"":                                     "may not read the blobs",
		"https://management.azure.com/endless": "no usable answer",
		"https://elsewhere.test/second":        "no usable answer",
	} {
		identity, err := arm.NewIdentity("client", &fake.TokenCredential{}, cannedTransport(func(path string) (int, string) {
			if path == "/second" {
				return http.StatusOK, `{"value": [{"dataActions": ["Microsoft.Storage/*"]}]}`
			}
			return http.StatusOK, `{"value": [{"actions": ["*"], "dataActions": []}], "nextLink": "` + next + `"}`
		}))
		require.NoError(t, err)
		if err := identity.CheckBlobAccess(t.Context(), container); want == "" {
			assert.NoError(t, err, next)
		} else {
			assert.ErrorContains(t, err, want, next)
		}
	}
}
