package arm_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/arm/armtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/state"
)

const subscription = "00000000-0000-0000-0000-00000000000a"

var container = arm.Container{SubscriptionID: subscription, ResourceGroup: "rg(é)", Account: "acme", Name: "tfstate"}

// cannedTransport gives responses that the armtest double cannot give.
type cannedTransport func(path string) (status int, body string)

func (c cannedTransport) Do(r *http.Request) (*http.Response, error) {
	status, body := c(r.URL.Path)
	return &http.Response{
		StatusCode: status, Request: r, Body: io.NopCloser(strings.NewReader(body)),
		Header: http.Header{"Content-Type": {"application/json"}, "Retry-After-Ms": {"1"}},
	}, nil
}

func check(t *testing.T, transport policy.Transporter, c arm.Container) ([]state.Gap, error) {
	return arm.CheckContainer(t.Context(), &fake.TokenCredential{}, transport, c)
}

func missing(t *testing.T, transport policy.Transporter) (protections []arm.Protection) {
	t.Helper()
	failures, err := check(t, transport, container)
	require.NoError(t, err)
	for _, failure := range failures {
		protections = append(protections, arm.Protection(failure.Protection))
	}
	return protections
}

func TestEachMissingProtectionIsReportedWithItsCommand(t *testing.T) {
	const (
		scope   = " --subscription " + subscription + " --resource-group 'rg(é)' "
		account = "az storage account update" + scope + "--name acme "
		service = "az storage account blob-service-properties update" + scope + "--account-name acme "
	)
	fixes := map[arm.Protection]string{
		arm.SharedKeysOff:       account + "--allow-shared-key-access false",
		arm.MinimumTLS:          account + "--min-tls-version TLS1_2",
		arm.AccountPrivate:      account + "--allow-blob-public-access false",
		arm.Versioning:          service + "--enable-versioning true",
		arm.BlobSoftDelete:      service + "--enable-delete-retention true --delete-retention-days 14",
		arm.ContainerSoftDelete: service + "--enable-container-delete-retention true --container-delete-retention-days 14",
		arm.ContainerPrivate: "az rest --method patch --url '/subscriptions/" + subscription + "/resourceGroups/rg(é)" +
			"/providers/Microsoft.Storage/storageAccounts/acme/blobServices/default/containers/tfstate" +
			`?api-version=2024-01-01' --body '{"properties":{"publicAccess":"None"}}'`,
	}
	double := armtest.New(container)
	for protection, fix := range fixes {
		double.Set(protection, false)
		failures, err := check(t, double, container)
		require.NoError(t, err)
		require.Len(t, failures, 1)
		assert.EqualValues(t, protection, failures[0].Protection)
		assert.Equal(t, fix, failures[0].Fix)
		double.Set(protection, true)
	}
	assert.Empty(t, missing(t, double))

	for protection := range fixes {
		double.Set(protection, false)
	}
	assert.Equal(t, arm.Protections(), missing(t, double))
}

func TestSettingsAreReadAsAzureMeansThem(t *testing.T) {
	const compliant = `"allowSharedKeyAccess":false,"allowBlobPublicAccess":false,"isVersioningEnabled":true,`
	for properties, want := range map[string][]arm.Protection{
		``: {
			arm.SharedKeysOff, arm.MinimumTLS, arm.AccountPrivate, arm.Versioning, arm.BlobSoftDelete, arm.ContainerSoftDelete,
		},
		compliant + `"minimumTlsVersion":"TLS1_3","deleteRetentionPolicy":{"enabled":true,"days":13},
			"containerDeleteRetentionPolicy":{"enabled":true,"days":365}`: {arm.BlobSoftDelete},
		compliant + `"minimumTlsVersion":"TLS1_1","deleteRetentionPolicy":{"enabled":true,"days":14},
			"containerDeleteRetentionPolicy":{"enabled":false,"days":30},"publicAccess":"Container"`: {
			arm.MinimumTLS, arm.ContainerSoftDelete, arm.ContainerPrivate,
		},
	} {
		answer := cannedTransport(func(string) (int, string) { return http.StatusOK, `{"properties":{` + properties + `}}` })
		assert.Equal(t, want, missing(t, answer), properties)
	}
}

func TestACheckThatCannotBeMadeSaysWhy(t *testing.T) {
	refusing := func(status int) policy.Transporter {
		double := armtest.New(container)
		double.Refuse(status)
		return double
	}
	answering := func(status int, body string) cannedTransport {
		return func(string) (int, string) { return status, body }
	}
	otherAccount, otherContainer := container, container
	otherAccount.Account, otherContainer.Name = "other", "other"
	for _, c := range []struct {
		transport  policy.Transporter
		code, text string
	}{
		{armtest.New(otherAccount), "state_account_not_found", "az storage account list --subscription " + subscription},
		{armtest.New(otherContainer), "state_container_not_found", "--storage-account acme --name tfstate"},
		{refusing(http.StatusUnauthorized), "credential_rejected", "(InvalidAuthenticationToken)"},
		{refusing(http.StatusForbidden), "state_account_unreadable", "--role Reader --scope '" + container.AccountID() + "'"},
		{answering(http.StatusServiceUnavailable, ""), "state_check_failed", "answered 503"},
		{answering(http.StatusOK, "{}"), "state_check_failed", "no properties"},
		{answering(http.StatusOK, "<html>"), "state_check_failed", "no usable answer"},
	} {
		_, err := check(t, c.transport, container)
		assert.Equal(t, c.code, problem.Code(err))
		assert.ErrorContains(t, err, c.text)
	}
}

func TestASecretThatEntraRejectsIsReportedByItsCode(t *testing.T) {
	const authority = "https://login.microsoftonline.com/tenant"
	entra := cannedTransport(func(path string) (int, string) {
		if strings.HasSuffix(path, "/token") {
			return http.StatusUnauthorized, `{"error":"invalid_client","error_description":"AADSTS7000222: marker"}`
		}
		return http.StatusOK, `{"issuer":"` + authority + `/v2.0","token_endpoint":"` + authority + `/token",` +
			`"authorization_endpoint":"` + authority + `/authorize"}`
	})
	credential, err := azidentity.NewClientSecretCredential("tenant", "client", "marker",
		&azidentity.ClientSecretCredentialOptions{
			ClientOptions: azcore.ClientOptions{Transport: entra}, DisableInstanceDiscovery: true,
		})
	require.NoError(t, err)

	_, err = arm.CheckContainer(t.Context(), credential, armtest.New(container), container)
	assert.Equal(t, "credential_rejected", problem.Code(err))
	require.ErrorContains(t, err, "(AADSTS7000222)")
	assert.NotContains(t, err.Error(), "marker")
}
