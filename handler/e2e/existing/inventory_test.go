package existing

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const namedObjects = `
variable "plangate_tags" { type = map(string) }
provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
data "azurerm_client_config" "this" {}
locals {
  names = { plain = "plain", marked = sensitive("only-marked"), leaky = "with-the-secret-of-main" }
}
resource "azurerm_ssh_public_key" "this" {
  for_each            = toset(["plain", "marked", "leaky"])
  name                = local.names[each.key]
  resource_group_name = "rg"
  location            = "westeurope"
  tags                = var.plangate_tags
  public_key          = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
}
resource "terraform_data" "last" {
  input = azurerm_ssh_public_key.this["plain"].id
  lifecycle {
    postcondition {
      condition     = self.output == ""
      error_message = "This fails the apply once the keys exist."
    }
  }
}
`

func (s *scene) objects() (objects []protocol.Object) {
	s.T.Helper()
	for _, o := range devtest.Answer[store.Page[inventory.Object]](s.admin, "GET /deployments/app/objects", nil).Items {
		objects = append(objects, o.Object)
	}
	return objects
}

func TestAFailedApplyReportsItsObjectsWithoutWhatIsMarkedOrSecret(t *testing.T) {
	t.Parallel()
	a := onAzure(t, testenv.Engines(t)[0])
	a.repo.Commit(files{"main.tf": namedObjects})
	a.deployer.Deploy("app", a.definition(nil,
		object{"environment": "dev", "connections": object{"main": object{"connection": "main"}}}))
	failed := a.run(aFreshApply, operation.Failed)
	require.Contains(t, failed.Message, "once the keys exist")

	const kind = "azurerm_ssh_public_key"
	id := "/subscriptions/" + a.main.SubscriptionID + "/resourceGroups/rg/providers/Microsoft.Compute/sshPublicKeys/plain"
	assert.Equal(t, []protocol.Object{
		{Address: kind + `.this["leaky"]`, Type: kind, Location: "westeurope"},
		{Address: kind + `.this["marked"]`, Type: kind, Location: "westeurope"},
		{Address: kind + `.this["plain"]`, Type: kind, ID: id, Name: "plain", Location: "westeurope"},
		{Address: "terraform_data.last", Type: "terraform_data"},
	}, a.objects())
	link := url.QueryEscape("https://portal.azure.com/#@example.com/resource" + id + "/overview")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var found store.Page[inventory.Found]
		require.NoError(t, a.admin.Try("GET /objects?id="+link, nil, &found))
		require.Len(t, found.Items, 1)
		assert.Equal(t, failed.Number, found.Items[0].LastChange.Operation)
	}, time.Minute, 20*time.Millisecond)
}

func TestADriftCheckDropsAnObjectThatWasDeletedOutside(t *testing.T) {
	s := onTofu(t)
	file := filepath.Join(t.TempDir(), "note")
	s.repo.Commit(files{"main.tf": fmt.Sprintf(`
resource "terraform_data" "kept" {}
resource "local_file" "lost" {
  filename = %q
  content  = "text"
}`, file)})
	s.deployer.Deploy("app", s.definition(nil, object{"environment": "dev"}))
	s.run(aFreshApply, operation.Applied)
	require.Len(t, s.objects(), 2)

	require.NoError(t, os.Remove(file))
	s.run(operation.Request{Kind: operation.Drift}, operation.Planned)
	assert.Equal(t, []protocol.Object{{Address: "terraform_data.kept", Type: "terraform_data"}}, s.objects())
}
