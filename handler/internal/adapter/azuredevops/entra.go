package azuredevops

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
)

// scope is the OAuth scope of Azure DevOps, which has this application id in every Entra tenant.
const scope = "499b84ac-1321-427f-aa17-267ca6975798/.default"

var entraCodePattern = regexp.MustCompile(`AADSTS\d+`)

// entraTokens returns the source of a service principal's tokens.
func (c *Client) entraTokens(credential connection.Credential, endpoint *hostapi.Endpoint) hostapi.TokenSource {
	options := &azidentity.ClientSecretCredentialOptions{
		DisableInstanceDiscovery: true,
		ClientOptions: azcore.ClientOptions{
			Cloud:     cloud.AzurePublic,
			Transport: hostapi.PlainClient(c.config.Transport),
			Retry:     policy.RetryOptions{MaxRetries: -1}, // The caller retries temporary errors.
		},
	}
	return func(ctx context.Context) (hostapi.Token, error) {
		// The endpoint's client caches the token. The SDK's credential is created again each time, because its own
		// cache would return a token that Azure DevOps has just rejected.
		identity, err := azidentity.NewClientSecretCredential(credential.Settings["tenant_id"],
			credential.Settings["client_id"], credential.Secrets["client_secret"].Reveal(), options)
		if err != nil {
			return hostapi.Token{}, problem.InField("connection",
				"%q needs a tenant_id, a client_id and a client_secret", credential.Name)
		}
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if err != nil {
			return hostapi.Token{}, explainEntra(err, credential.Name, endpoint)
		}
		expires := c.config.Now().Add(time.Until(token.ExpiresOn))
		return hostapi.Token{Header: secret.New("Bearer " + token.Token), Expires: expires}, nil
	}
}

func explainEntra(err error, connection string, endpoint *hostapi.Endpoint) error {
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failed.RawResponse != nil {
		status := failed.RawResponse.StatusCode
		endpoint.Pause(failed.RawResponse.Header, status == http.StatusTooManyRequests)
		code := entraCodePattern.FindString(err.Error())
		rejected := status == http.StatusBadRequest || status == http.StatusUnauthorized
		if rejected && code != "" {
			return problem.New(problem.Invalid, "credential_rejected", "Plangate could not sign in: the credential was "+
				"rejected by Entra (%s). Check the tenant_id and client_id of the connection %q, and give it a "+
				"client_secret that has not expired.", code, connection)
		}
	}
	return problem.New(problem.Upstream, "git_host_failed",
		"Entra could not issue a token for the connection %q, but did not reject its credential. Try again later.",
		connection)
}
