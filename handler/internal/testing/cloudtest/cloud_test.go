package cloudtest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c *Cloud) bySecret(clientID, secret string) azcore.TokenCredential {
	credential, err := azidentity.NewClientSecretCredential(TenantID, clientID, secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: c.Client()}})
	require.NoError(c.t, err)
	return credential
}

func (c *Cloud) byAssertion(clientID, assertion string) azcore.TokenCredential {
	credential, err := azidentity.NewClientAssertionCredential(TenantID, clientID,
		func(context.Context) (string, error) { return assertion, nil },
		&azidentity.ClientAssertionCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: c.Client()}})
	require.NoError(c.t, err)
	return credential
}

func signIn(t *testing.T, credential azcore.TokenCredential, resource string) (string, error) {
	issued, err := credential.GetToken(t.Context(),
		policy.TokenRequestOptions{Scopes: []string{"https://" + resource + "/.default"}})
	return issued.Token, err
}

func (c *Cloud) send(method, address, bearer, body string) (int, string) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(body))
	require.NoError(c.t, err)
	req.Header.Set("Authorization", "Bearer "+bearer)
	resp, err := c.Client().Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(c.t, err)
	return resp.StatusCode, string(answer)
}

func TestOnlyAPrincipalsOwnCredentialSignsIn(t *testing.T) {
	c := New(t)
	secret := c.AddPrincipal(Principal{Secret: "right"}).ClientID
	federated := c.AddPrincipal(Principal{Trusts: func(assertion string) bool { return assertion == "right" }}).ClientID
	for credential, accepted := range map[azcore.TokenCredential]bool{
		c.bySecret(secret, "right"): true, c.byAssertion(federated, "right"): true,
		c.bySecret(secret, "wrong"): false, c.byAssertion(federated, "wrong"): false,
		c.bySecret(federated, "right"): false, c.byAssertion(secret, "right"): false, c.bySecret("nobody", "right"): false,
	} {
		_, err := signIn(t, credential, armHost)
		assert.Equal(t, accepted, err == nil, "%v", err)
	}
}

func TestResourceManagerKeepsWhatItsSubscriptionsPrincipalsPut(t *testing.T) {
	c := New(t)
	p := c.AddPrincipal(Principal{Secret: "s"})
	bearer, err := signIn(t, c.bySecret(p.ClientID, "s"), armHost)
	require.NoError(t, err)
	forStorage, err := signIn(t, c.bySecret(p.ClientID, "s"), "storage.azure.com")
	require.NoError(t, err)
	group := "/subscriptions/" + p.SubscriptionID + "/resourceGroups/Billing"
	status := func(method, id, bearer string) int {
		status, _ := c.send(method, "https://"+armHost+id, bearer, `{"location": "westeurope"}`)
		return status
	}

	assert.Equal(t, http.StatusUnauthorized, status(http.MethodPut, group, forStorage))
	assert.Equal(t, http.StatusForbidden, status(http.MethodPut, "/subscriptions/other/resourceGroups/a", bearer))
	assert.Equal(t, http.StatusOK, status(http.MethodPut, group, bearer))
	assert.Equal(t, Call{ClientID: p.ClientID, Method: http.MethodPut, Path: group}, c.Calls()[1])

	c.Tag(group, "by", "hand")
	_, body := c.send(http.MethodGet, "https://"+armHost+strings.ToLower(group), bearer, "")
	assert.JSONEq(t, `{"id": "`+group+`", "name": "Billing", "location": "westeurope", "tags": {"by": "hand"},
		"properties": {"provisioningState": "Succeeded"}}`, body)

	c.MountResource(group+"/mounted", http.RedirectHandler("", http.StatusTeapot))
	assert.Equal(t, http.StatusTeapot, status(http.MethodGet, group+"/mounted/below", bearer))
	c.Put(group+"/child", Resource{})
	assert.Equal(t, http.StatusOK, status(http.MethodDelete, group, bearer))
	assert.Equal(t, http.StatusNotFound, status(http.MethodGet, group+"/child", bearer))
}

func TestAContainerAllowsOnlyPrincipalsOfItsSubscription(t *testing.T) {
	c := New(t)
	owner, other := c.AddPrincipal(Principal{Secret: "s"}), c.AddPrincipal(Principal{Secret: "s"})
	container := c.AddContainer(owner.SubscriptionID, "account", "tfstate")
	upload := func(p Principal) error {
		client, err := azblob.NewClient("https://account"+blobSuffix, c.bySecret(p.ClientID, "s"),
			&azblob.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: c.Client()}})
		require.NoError(t, err)
		_, err = client.UploadBuffer(t.Context(), "tfstate", "a/b c", []byte("content"), nil)
		return err
	}
	assert.ErrorContains(t, upload(other), "AuthorizationPermissionMismatch")
	require.NoError(t, upload(owner))
	assert.Equal(t, "content", container.Read("a/b c"))
}

func TestOnlyMountedHostsAnswerAndOnlyOverTLS(t *testing.T) {
	c := New(t)
	c.Mount("mounted.test", http.RedirectHandler("", http.StatusTeapot))
	for address, want := range map[string]int{
		"https://mounted.test": http.StatusTeapot, "http://mounted.test": http.StatusForbidden, "https://other.test": 0,
	} {
		status, _ := c.send(http.MethodGet, address, "", "")
		assert.Equal(t, want, status, address)
	}
	assert.ElementsMatch(t, []string{"mounted.test", "other.test"}, c.Refused())
}
