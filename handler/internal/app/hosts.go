package app

import (
	"context"
	"crypto/x509"
	"maps"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/azuredevops"
	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/github"
	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/cli/starter"
)

// hosts are the outside systems that the service calls with a tenant's connections.
type hosts struct {
	outside     Outside
	connections *connection.Service
	github      *github.Client
	azureDevOps *azuredevops.Client
	platforms   map[dispatch.Kind]dispatch.Platform
	sources     source.Host
	identity    azcore.TokenCredential
}

func newHosts(p Parts, connections *connection.Service) *hosts {
	config := hostapi.Config{
		Connections: connections, Audience: p.URL, RunnerChecksum: starter.Checksum, Transport: p.Transport, Now: p.Now,
	}
	h := &hosts{
		outside: p.Outside, connections: connections, identity: p.Identity,
		github: github.New(config), azureDevOps: azuredevops.New(config),
	}
	h.platforms = map[dispatch.Kind]dispatch.Platform{dispatch.GitHub: h.github, dispatch.AzureDevOps: h.azureDevOps}
	maps.Copy(h.platforms, p.Shortcuts.Platforms)
	h.sources = sources{
		connections: connections,
		byKind:      map[connection.Kind]source.Host{connection.GitHub: h.github, connection.AzureDevOps: h.azureDevOps},
		others:      git.NewRemote(git.Config{AllowedHosts: p.GitHosts, Connections: connections, Transport: p.Transport}),
	}
	if p.Shortcuts.Sources != nil {
		h.sources = p.Shortcuts.Sources(h.sources)
	}
	return h
}

// inspectState is a [state.Inspector].
func (h *hosts) inspectState(ctx context.Context, at state.Location, as connection.Credential) ([]state.Gap, error) {
	credential, err := h.azureCredential(as)
	if err != nil {
		return nil, err
	}
	return arm.CheckContainer(ctx, credential, h.outside.client(), inARM(at))
}

func inARM(at state.Location) arm.Container {
	return arm.Container{
		SubscriptionID: at.SubscriptionID, ResourceGroup: at.ResourceGroup, Account: at.Account, Name: at.Container,
	}
}

// azureCredential signs in as an azure connection. One that uses OIDC can sign in only from inside a CI run, so the
// service's own identity stands in for it.
func (h *hosts) azureCredential(c connection.Credential) (azcore.TokenCredential, error) {
	if c.UsesOIDC() {
		if h.identity == nil {
			return nil, problem.New(problem.Invalid, "no_identity",
				"The connection %q has no secret, and this service has no Azure identity of its own to check with.", c.Name)
		}
		return h.identity, nil
	}
	options := azcore.ClientOptions{Transport: h.outside.client()}
	tenant, client := c.Settings["tenant_id"], c.Settings["client_id"]
	if password := c.Secrets["client_secret"]; !password.IsZero() {
		return azidentity.NewClientSecretCredential(tenant, client, password.Reveal(),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	}
	key, certificate, err := connection.OpenCertificate(
		c.Secrets["client_certificate"].Reveal(), c.Secrets["client_certificate_password"].Reveal())
	if err != nil {
		return nil, problem.New(problem.Invalid, "credential_rejected",
			"The certificate of the connection %q cannot be opened. Add a version, and %v.", c.Name, err)
	}
	return azidentity.NewClientCertificateCredential(tenant, client, []*x509.Certificate{certificate}, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options})
}
