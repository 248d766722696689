# The connection is limited to rg-app. A name says what is expected: inside, outside or unknown.
variable "subscription" {}

provider "azurerm" {
  features {}
  subscription_id                 = var.subscription
  resource_provider_registrations = "none"
}

locals {
  hub     = "/subscriptions/${var.subscription}/resourceGroups/rg-hub"
  account = azurerm_storage_account.inside.id
}

resource "terraform_data" "late" {}

resource "azurerm_resource_group" "inside" {
  name     = "RG-App"
  location = "westeurope"
}

resource "azurerm_resource_group" "unknown" {
  name     = "rg-app${terraform_data.late.id}"
  location = "westeurope"
}

resource "azurerm_storage_account" "inside" {
  name                     = "stapp"
  resource_group_name      = azurerm_resource_group.inside.name
  location                 = "westeurope"
  account_tier             = "Standard"
  account_replication_type = "LRS"
}

resource "azurerm_storage_container" "inside" {
  name               = "data"
  storage_account_id = azurerm_storage_account.inside.id
}

resource "azurerm_storage_container" "unknown" {
  name               = "data"
  storage_account_id = local.account
}

resource "azurerm_storage_blob" "inside" {
  name                   = "a"
  type                   = "Block"
  storage_account_name   = azurerm_storage_account.inside.name
  storage_container_name = azurerm_storage_container.inside.name
}

resource "azurerm_storage_blob" "unknown" {
  name                   = "a"
  type                   = "Block"
  storage_account_name   = "stother"
  storage_container_name = azurerm_storage_container.inside.name
}

resource "azurerm_role_assignment" "inside" {
  scope              = azurerm_storage_container.inside.id
  principal_id       = terraform_data.late.id
  role_definition_id = "/providers/Microsoft.Authorization/roleDefinitions/${var.subscription}"
}

resource "azurerm_role_assignment" "unknown" {
  scope                = sensitive("/subscriptions/${var.subscription}/resourceGroups/rg-secret")
  principal_id         = var.subscription
  role_definition_name = "Reader"
}

resource "azurerm_management_lock" "outside" {
  name       = "lock"
  scope      = local.hub
  lock_level = "ReadOnly"
}

resource "azurerm_monitor_diagnostic_setting" "inside" {
  name                       = "logs"
  target_resource_id         = "${azurerm_storage_account.inside.id}/blobServices/default"
  log_analytics_workspace_id = "${local.hub}/providers/Microsoft.OperationalInsights/workspaces/logs"
  enabled_log {
    category = "StorageRead"
  }
}

resource "azurerm_monitor_diagnostic_setting" "outside" {
  name               = "logs"
  target_resource_id = "${local.hub}/providers/Microsoft.Network/virtualNetworks/hub"
  storage_account_id = azurerm_storage_account.inside.id
  enabled_log {
    category = "VMProtectionAlerts"
  }
}

resource "azurerm_management_group" "unknown" {
  display_name = "all"
}

module "network_inside" {
  source = "./network"
  group  = azurerm_resource_group.inside.name
}

module "network_outside" {
  source = "./network"
  group  = "rg-hub"
}

module "child_inside" {
  source    = "./child"
  for_each  = module.network_inside.subnet_ids
  subnet_id = each.value
  hub       = local.hub
}

module "child_outside" {
  source    = "./child"
  subnet_id = module.network_outside.subnet_ids["a"]
  hub       = local.hub
}

module "either_outside" {
  source      = "./child"
  subnet_id   = module.network_inside.subnet_ids["a"]
  existing_id = "/subscriptions/0/resourceGroups/rg-hub/providers/Microsoft.Network/virtualNetworks/hub/subnets/a"
  hub         = local.hub
}
