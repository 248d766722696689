package existing

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/arm/armtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// azure is an offline Azure with a protected state container, which the connection "main" signs in to.
type azure struct {
	*scene
	cloud     *cloudtest.Cloud
	main, hub cloudtest.Principal
	blobs     *cloudtest.Container
}

func onAzure(t *testing.T, engine testenv.Engine) azure {
	t.Helper()
	a := azure{cloud: cloudtest.New(t)}
	a.scene = newScene(t, engine, func(o *devtest.Options) {
		o.Transport = a.cloud.Transport()
		o.RunnerEnv = append(o.RunnerEnv, a.cloud.Env()...)
	})
	connect := func(name string) cloudtest.Principal {
		p := a.cloud.AddPrincipal(cloudtest.Principal{Secret: "the-secret-of-" + name})
		a.admin.Must("POST /connections", object{
			"name": name, "kind": "azure", "usable_by": []string{"everyone"}, "settings": p.Settings(),
			"secrets": object{"client_secret": p.Secret},
		})
		return p
	}
	a.main, a.hub = connect("main"), connect("hub")
	at := arm.Container{SubscriptionID: a.main.SubscriptionID, ResourceGroup: "rg", Account: "state", Name: "tfstate"}
	a.cloud.MountResource(at.AccountID(), armtest.New(at))
	a.blobs = a.cloud.AddContainer(at.SubscriptionID, at.Account, at.Name)
	a.admin.Must("POST /state-containers", object{
		"name": "state", "usable_by": []string{"everyone"}, "subscription_id": at.SubscriptionID,
		"resource_group": at.ResourceGroup, "storage_account": at.Account, "container": at.Name,
	})
	t.Cleanup(func() { assert.Empty(t, a.cloud.Refused(), "hosts that were asked for") })
	return a
}

const twoSubscriptions = `
variable "plangate_tags" { type = map(string) }
provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
provider "azurerm" {
  alias = "hub"
  features {}
  resource_provider_registrations = "none"
}
resource "azurerm_resource_group" "spoke" {
  name     = "rg-spoke"
  tags     = var.plangate_tags
  location = "westeurope"
}
resource "azurerm_resource_group" "hub" {
  provider = azurerm.hub
  name     = "rg-hub"
  tags     = var.plangate_tags
  location = "westeurope"
}
`

func TestAProviderAliasSignsInAsTheConnectionOfItsName(t *testing.T) {
	t.Parallel()
	a := onAzure(t, testenv.Engines(t)[1])
	a.repo.Commit(files{"main.tf": twoSubscriptions})
	linking := func(alias, access string) object {
		return a.definition(object{"workspace": "blue"}, object{
			"state":       object{"container": "state", "alias": "main"},
			"connections": object{"main": object{"connection": "main"}, alias: object{"connection": "hub", "access": access}},
		})
	}
	a.deployer.Deploy("app", linking("hub", "read-only"))
	refusal := a.deployer.Refused("invalid_input", "PUT /deployments/app", linking("hbu", "read-only"))
	assert.Contains(t, marshal(t, refusal), "Its provider aliases are: hub")
	blocked := a.admin.Read(a.run(aPlan, operation.Blocked)).Unwaived(rules.Block)
	require.Len(t, blocked, 1)
	assert.Equal(t, "azurerm_resource_group.hub", blocked[0].Address)

	a.deployer.Must("PUT /deployments/app", linking("hub", "read-write"))
	fresh := a.deployer.Held("app", aFreshApply)
	a.approver.Approve(fresh)
	a.deployer.Await(fresh, operation.Applied)
	state := a.blobs.Read(a.app().Definition.State.Key + "env:blue")
	for group, p := range map[string]cloudtest.Principal{"rg-spoke": a.main, "rg-hub": a.hub} {
		id := "/subscriptions/" + p.SubscriptionID + "/resourceGroups/" + group
		assert.Contains(t, a.cloud.Calls(), cloudtest.Call{ClientID: p.ClientID, Method: http.MethodPut, Path: id})
		assert.Contains(t, state, id)
		assert.NotContains(t, state, p.Secret)
	}
}

const securityGroups = `
variable "plangate_tags" { type = map(string) }
provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
resource "azurerm_network_security_group" "empty" {
  name                = "empty"
  resource_group_name = "rg"
  location            = "westeurope"
  tags                = var.plangate_tags
}
resource "terraform_data" "sources" { input = ["*"] }
resource "azurerm_network_security_group" "generated" {
  name                = "generated"
  resource_group_name = "rg"
  location            = "westeurope"
  tags                = var.plangate_tags
  dynamic "security_rule" {
    for_each = terraform_data.sources.output
    content {
      name                       = "ssh"
      priority                   = 100
      direction                  = "Inbound"
      access                     = "Allow"
      protocol                   = "Tcp"
      source_port_range          = "*"
      destination_port_range     = "22"
      source_address_prefix      = security_rule.value
      destination_address_prefix = "*"
    }
  }
}
`

func TestAnOperationTellsAnEmptySecurityGroupFromOneWhoseRulesAreUnknown(t *testing.T) {
	t.Parallel()
	a := onAzure(t, testenv.Engines(t)[0])
	a.repo.Commit(files{"main.tf": securityGroups})
	a.deployer.Deploy("app", a.definition(nil, object{"connections": object{"main": object{"connection": "main"}}}))
	findings := a.admin.Read(a.run(aPlan, operation.Planned)).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, []any{"azurerm_network_security_group.generated", rules.Review, true},
		[]any{findings[0].Address, findings[0].Level, findings[0].Undecided})
}

const storageAccounts = `
variable "plangate_tags" { type = map(string) }
provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}
resource "terraform_data" "tier" { input = "Cool" }
locals {
  plain    = { a = { tier = null } }
  accounts = local.plain
  late     = { a = { tier = terraform_data.tier.output } }
}
`

func storageAccount(name, accounts string) string {
	return fmt.Sprintf(`
resource "azurerm_storage_account" %[1]q {
  for_each                 = %[2]s
  name                     = %[1]q
  resource_group_name      = "rg"
  location                 = "westeurope"
  account_tier             = "Standard"
  account_replication_type = "GRS"
  access_tier              = each.value.tier
  tags                     = var.plangate_tags
}`, name, accounts)
}

func TestANullFromALocalValueIsLeftToTheProviderAndAnUnknownOneIsUndecided(t *testing.T) {
	t.Parallel()
	a := onAzure(t, testenv.Engines(t)[0])
	a.admin.Must("POST /guardrails", object{"name": "hot", "files": files{
		"main.rego": `package main
deny contains "cool" if input.resource_changes[_].change.after.access_tier == "Cool"`,
	}})
	a.repo.Commit(files{
		"main.tf": storageAccounts + storageAccount("computed", "local.accounts") + storageAccount("late", "local.late"),
	})
	a.deployer.Deploy("app", a.definition(nil, object{"connections": object{"main": object{"connection": "main"}}}))
	findings := a.admin.Read(a.run(aPlan, operation.Planned)).Findings
	require.Len(t, findings, 1)
	assert.Equal(t, `azurerm_storage_account.late["a"]`, findings[0].Address)
}
