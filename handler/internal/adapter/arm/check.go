package arm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/state"
)

// CheckContainer returns every protection that a container lacks. An error means that the check could not be made, and
// the caller must then treat the container as unprotected. If transport is nil, the SDK's default is used.
func CheckContainer(
	ctx context.Context, credential azcore.TokenCredential, transport policy.Transporter, container Container,
) ([]state.Gap, error) {
	clients, err := armstorage.NewClientFactory(container.SubscriptionID, credential, clientOptions(transport))
	if err != nil {
		return nil, fmt.Errorf("making a Resource Manager client: %w", err)
	}
	group, accountName := container.ResourceGroup, container.Account
	account, err := clients.NewAccountsClient().GetProperties(ctx, group, accountName, nil)
	if err != nil {
		return nil, container.explain(ctx, err, container.noAccount())
	}
	service, err := clients.NewBlobServicesClient().GetServiceProperties(ctx, group, accountName, nil)
	if err != nil {
		return nil, container.explain(ctx, err, container.noAccount())
	}
	properties, err := clients.NewBlobContainersClient().Get(ctx, group, accountName, container.Name, nil)
	if err != nil {
		return nil, container.explain(ctx, err, container.noContainer())
	}
	blobs := service.BlobServiceProperties.BlobServiceProperties
	if account.Properties == nil || blobs == nil || properties.ContainerProperties == nil {
		return nil, container.checkFailed("its response had no properties")
	}
	return slices.Concat(
		container.accountGaps(*account.Properties),
		container.serviceGaps(*blobs),
		container.containerGaps(*properties.ContainerProperties),
	), nil
}

// explain turns a failed call into a problem, and returns notFound for a 404. The problem includes Azure's error code
// but not Azure's message, which may quote the request.
func (c Container) explain(ctx context.Context, err, notFound error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refusal := asRejectedCredential(err); refusal != nil {
		return refusal
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !ok:
		return errors.Join(c.checkFailed("it or Entra ID gave no usable answer"), err)
	case answer.StatusCode == http.StatusForbidden:
		return problem.New(problem.Invalid, "state_account_unreadable",
			"The connection's identity may not read the settings of the storage account %q; data roles do not allow "+
				"that. Give it the Reader role, and allow a few minutes. If the connection has no secret, the service "+
				"checks as its own identity, so give the role to that: "+
				"az role assignment create --assignee CLIENT_ID --role Reader --scope '%s'", c.Account, c.AccountID())
	case answer.StatusCode == http.StatusNotFound:
		return notFound
	}
	return c.checkFailed(fmt.Sprintf("it answered %d %s", answer.StatusCode, answer.ErrorCode))
}

func (c Container) noAccount() error {
	return problem.New(problem.Invalid, "state_account_not_found",
		"There is no storage account %q in the resource group %q of subscription %s. Check these names against: "+
			"az storage account list --subscription %[3]s --output table", c.Account, c.ResourceGroup, c.SubscriptionID)
}

func (c Container) noContainer() error {
	return problem.New(problem.Invalid, "state_container_not_found",
		"The storage account %q has no container %q. Create it: %s",
		c.Account, c.Name, c.az("container-rm create", "--storage-account", "--name "+c.Name))
}

func (c Container) checkFailed(reason string) error {
	return problem.New(problem.Upstream, "state_check_failed",
		"Azure Resource Manager could not check the storage account %q: %s. Try again.", c.Account, reason)
}
