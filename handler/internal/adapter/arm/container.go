// Package arm checks through Azure Resource Manager that a container is fit to hold Terraform state, and what an
// identity can reach. It reads settings only, and never a blob.
package arm

import "github.com/plangate/plangate/handler/internal/catalog/state"

// Container names a blob container. The names are those of a [state.Location], and were checked when it was registered.
type Container struct {
	SubscriptionID, ResourceGroup, Account, Name string
}

// ContainerAt returns the container at a location.
func ContainerAt(at state.Location) Container {
	return Container{
		SubscriptionID: at.SubscriptionID, ResourceGroup: at.ResourceGroup, Account: at.Account, Name: at.Container,
	}
}

// AccountID returns the resource id of the storage account.
func (c Container) AccountID() string {
	return "/subscriptions/" + c.SubscriptionID + "/resourceGroups/" + c.ResourceGroup +
		"/providers/Microsoft.Storage/storageAccounts/" + c.Account
}

// ID returns the resource id of the container.
func (c Container) ID() string { return c.AccountID() + "/blobServices/default/containers/" + c.Name }

// az returns a command on the account, which each command names with a flag of its own.
func (c Container) az(command, accountFlag, flags string) string {
	return "az storage " + command + " --subscription " + c.SubscriptionID + " --resource-group '" + c.ResourceGroup +
		"' " + accountFlag + " " + c.Account + " " + flags
}
