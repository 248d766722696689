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

// scope names Azure DevOps itself, which has this application id in every tenant.
const scope = "499b84ac-1321-427f-aa17-267ca6975798/.default"

var entraCodePattern = regexp.MustCompile(`AADSTS\d+`)

// entraTokens returns the source of a service principal's tokens.
func (c *Client) entraTokens(credential connection.Credential, link *hostapi.Link) hostapi.TokenSource {
	options := &azidentity.ClientSecretCredentialOptions{
		DisableInstanceDiscovery: true,
		ClientOptions: azcore.ClientOptions{
			Cloud:     cloud.AzurePublic,
			Transport: hostapi.PlainClient(c.config.Transport),
			Retry:     policy.RetryOptions{MaxRetries: -1}, // Whoever called repeats what may pass.
		},
	}
	return func(ctx context.Context) (hostapi.Token, error) {
		// The link keeps the token. An identity that was kept too would hand back one that has been rejected.
		identity, err := azidentity.NewClientSecretCredential(credential.Settings["tenant_id"],
			credential.Settings["client_id"], credential.Secrets["client_secret"].Reveal(), options)
		if err != nil {
			return hostapi.Token{}, problem.InField("connection",
				"%q needs a tenant_id, a client_id and a client_secret", credential.Name)
		}
		token, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		if err != nil {
			return hostapi.Token{}, explainEntra(err, credential.Name, link)
		}
		expires := c.config.Now().Add(time.Until(token.ExpiresOn))
		return hostapi.Token{Header: secret.New("Bearer " + token.Token), Expires: expires}, nil
	}
}

func explainEntra(err error, connection string, link *hostapi.Link) error {
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failed.RawResponse != nil {
		status := failed.RawResponse.StatusCode
		link.Pause(failed.RawResponse.Header, status == http.StatusTooManyRequests)
		if code := entraCodePattern.FindString(err.Error()); code != "" &&
			(status == http.StatusBadRequest || status == http.StatusUnauthorized) {
			return problem.New(problem.Invalid, "credential_rejected", "Plangate could not sign in: the credential was "+
				"rejected by Entra (%s). Check the tenant_id and client_id of the connection %q, and give it a "+
				"client_secret that has not expired.", code, connection)
		}
	}
	return problem.New(problem.Upstream, "git_host_failed",
		"Entra gave no token for the connection %q, and did not refuse one. Try again later.", connection)
}
