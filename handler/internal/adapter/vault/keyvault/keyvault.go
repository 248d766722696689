// Package keyvault stores secrets in Azure Key Vault.
//
// Every secret gets a new name, because the name of a deleted secret stays reserved for as long as Key Vault can
// recover it. Deleted secrets are left to Key Vault's own retention policy, so the service does not need permission to
// purge.
package keyvault

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

const (
	// format is the prefix of every stored value. It also ensures that an empty secret is not stored as an empty value.
	format = "v1:"
	// throttleWindow is the period over which Key Vault counts requests.
	throttleWindow = 10 * time.Second
	tryTimeout     = 20 * time.Second
)

// refPattern matches a reference, which is an id and a version. Because the version is pinned, setting a new value in
// the Azure portal does not change what the service reads. Only Delete accepts a reference without a version.
var refPattern = regexp.MustCompile(`^([a-z2-7]{1,64})(?:\.([0-9a-zA-Z]{1,64}))?$`)

// Vault implements [secret.Vault].
type Vault struct {
	client *azsecrets.Client
}

// New returns the vault at a URL, without making a call. If transport is nil, the SDK's default is used.
func New(vaultURL string, credential azcore.TokenCredential, transport policy.Transporter) (*Vault, error) {
	u, err := url.Parse(strings.TrimSpace(vaultURL))
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the Key Vault URL must be the vault's own, such as https://NAME.vault.azure.net")
	}
	if credential == nil {
		return nil, errors.New("a Key Vault needs a credential")
	}
	client, err := azsecrets.NewClient("https://"+u.Host, credential, &azsecrets.ClientOptions{
		ClientOptions: azcore.ClientOptions{
			Transport: transport,
			Retry:     policy.RetryOptions{TryTimeout: tryTimeout, MaxRetryDelay: throttleWindow},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("opening Key Vault: %w", err)
	}
	return &Vault{client: client}, nil
}

// Put implements [secret.Vault].
func (v *Vault) Put(ctx context.Context, tenant, id string, value secret.Value) (secret.Ref, error) {
	if err := secret.Check(value); err != nil {
		return "", err
	}
	parameters := azsecrets.SetSecretParameters{Value: new(format + value.Reveal())}
	resp, err := v.client.SetSecret(ctx, name(tenant, id), parameters, nil)
	if err != nil {
		return "", explain(err, "storing a secret")
	}
	if resp.ID == nil || resp.ID.Version() == "" {
		return "", errors.New("storing a secret: Key Vault's answer has no version")
	}
	return secret.Ref(id + "." + resp.ID.Version()), nil
}

// Get implements [secret.Vault].
func (v *Vault) Get(ctx context.Context, tenant string, ref secret.Ref) (secret.Value, error) {
	parts := refPattern.FindStringSubmatch(string(ref))
	if parts == nil || parts[2] == "" {
		return secret.Value{}, secret.ErrNotFound
	}
	resp, err := v.client.GetSecret(ctx, name(tenant, parts[1]), parts[2], nil)
	switch {
	case isMissing(err):
		return secret.Value{}, secret.ErrNotFound
	case err != nil:
		return secret.Value{}, explain(err, "reading a secret")
	case resp.Value == nil || !strings.HasPrefix(*resp.Value, format):
		return secret.Value{}, fmt.Errorf("secret %s has an unknown format; run the release that wrote it", ref)
	}
	return secret.New(strings.TrimPrefix(*resp.Value, format)), nil
}

// Delete implements [secret.Vault].
func (v *Vault) Delete(ctx context.Context, tenant string, ref secret.Ref) error {
	parts := refPattern.FindStringSubmatch(string(ref))
	if parts == nil {
		return nil
	}
	_, err := v.client.DeleteSecret(ctx, name(tenant, parts[1]), nil)
	if err == nil || isMissing(err) || isBeingDeleted(err) {
		return nil
	}
	return explain(err, "deleting a secret")
}

// name returns a secret's name in Key Vault, which ties the secret to its tenant. The tenant is hashed because Key
// Vault names ignore case and allow few characters.
func name(tenant, id string) string {
	sum := sha256.Sum256([]byte(tenant))
	return fmt.Sprintf("plangate-%x-%s", sum[:16], id)
}

func isMissing(err error) bool {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && answer.ErrorCode == "SecretNotFound"
}

// isBeingDeleted searches the whole response, because Key Vault nests this code under the general code "Conflict".
func isBeingDeleted(err error) bool {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && answer.StatusCode == http.StatusConflict && strings.Contains(answer.Error(), "ObjectIsBeingDeleted")
}

// explain adds a problem for the user to errors that waiting or an administrator can fix. The original error stays
// wrapped, for the log.
func explain(err error, doing string) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		switch answer.StatusCode {
		case http.StatusTooManyRequests:
			busy := problem.New(problem.Busy, "vault_busy", "Key Vault is limiting requests. Try again shortly.")
			busy.RetryAfter = throttleWindow
			err = errors.Join(busy, err)
		case http.StatusUnauthorized, http.StatusForbidden:
			err = errors.Join(problem.New(problem.Unavailable, "vault_refused",
				"Key Vault refused access. Ask whoever runs Plangate to check that its identity has the role Key Vault "+
					"Secrets Officer, that the vault's firewall allows it, and that the secret is enabled."), err)
		}
	}
	return fmt.Errorf("%s: %w", doing, err)
}
