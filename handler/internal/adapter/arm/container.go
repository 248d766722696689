// Package arm talks to Azure Resource Manager. It signs in as a connection, checks that a blob container is safe to
// hold Terraform state, and tests what an identity can access. It reads settings only, and never a blob.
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

// az returns an `az storage` command for the account. accountFlag is the flag that takes the account's name, which
// differs between commands.
func (c Container) az(command, accountFlag, flags string) string {
	return "az storage " + command + " --subscription " + c.SubscriptionID + " --resource-group '" + c.ResourceGroup +
		"' " + accountFlag + " " + c.Account + " " + flags
}
