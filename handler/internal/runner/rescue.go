package runner

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// rescueTimeout is long because a hosted machine is deleted after the run, and with it the only record of the objects
// that were created.
const rescueTimeout = 5 * time.Minute

// rescueState saves a state that the engine could not write to the backend. It returns an error that says where the
// state is now, or nil if there was no such state.
func (r *run) rescueState(interrupt context.Context, result *protocol.Result) error {
	kept, err := r.workspace.rescueState()
	if err != nil || kept == "" {
		return err
	}
	const advice = "the engine could not write the state, which is kept %s: " +
		"send it to the backend with `state push` before the next plan, then delete it"
	if r.job.Backend.Type == "azurerm" {
		blob := r.job.Backend.Settings["key"] + strings.TrimPrefix(kept, r.workspace.dir)
		if err := r.upload(interrupt, kept, blob); err != nil {
			r.log.printf("Warning: the state could not be saved to its container either: %v", err)
		} else {
			result.SavedState = blob
			return errors.Join(fmt.Errorf(advice, "in its container as "+blob), os.Remove(kept))
		}
	}
	result.KeptState = kept
	return fmt.Errorf(advice, "on the runner in "+kept)
}

func (r *run) upload(interrupt context.Context, path, blob string) error {
	// An interrupt does not stop the upload, because nothing is more important at this point than saving the state.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupt), rescueTimeout)
	defer cancel()
	state, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	options := azcore.ClientOptions{
		Cloud: cloud.AzurePublic, Transport: &http.Client{Transport: r.transport},
		Retry: policy.RetryOptions{MaxRetries: 8},
	}
	credential, err := r.stateCredential(options)
	if err != nil {
		return err
	}
	settings := r.job.Backend.Settings
	client, err := azblob.NewClient("https://"+settings["storage_account_name"]+".blob.core.windows.net", credential,
		&azblob.ClientOptions{ClientOptions: options})
	if err != nil {
		return err
	}
	_, err = client.UploadBuffer(ctx, settings["container_name"], blob, state, nil)
	return err
}

// stateCredential signs in with the same credential as the backend. It never falls back to the machine's identity.
func (r *run) stateCredential(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	env := r.credentials.Env
	tenant, client := env["ARM_TENANT_ID"], env["ARM_CLIENT_ID"]
	switch {
	case env[certificateVariable] != "":
		key, certificate, err := r.stateCertificate()
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientCertificateCredential(tenant, client, []*x509.Certificate{certificate}, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options})
	case env["ARM_CLIENT_SECRET"] != "":
		return azidentity.NewClientSecretCredential(tenant, client, env["ARM_CLIENT_SECRET"],
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	case env["ARM_USE_OIDC"] == "true":
		tokens, err := r.platform.azureTokens(env[stateConnectionVariable])
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientAssertionCredential(tenant, client, tokens.Token,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options})
	default:
		return nil, errors.New("the operation has no credential for the state")
	}
}
