provider "azurerm" {
  resource_provider_registrations = "none"
  features {}
}

provider "azurerm" {
  alias                           = "hub"
  resource_provider_registrations = "none"
  features {}
}

provider "azurerm" {
  alias                           = "other"
  resource_provider_registrations = "none"
  features {}
}

resource "azurerm_resource_group" "default" {
  name     = "rg-hub"
  location = "westeurope"
}

resource "azurerm_resource_group" "hub" {
  provider = azurerm.hub
  name     = "rg-hub"
  location = "westeurope"
}

resource "azurerm_resource_group" "other" {
  provider = azurerm.other
  name     = "rg-hub"
  location = "westeurope"
}

module "default" {
  source = "./leaf"
}

module "hub" {
  source    = "./leaf"
  providers = { azurerm = azurerm.hub }
}

module "hub_nested" {
  source    = "./declaring"
  providers = { azurerm = azurerm.hub }
}

module "hub_aliased" {
  source    = "./aliased"
  providers = { azurerm.hub = azurerm.hub }
}

module "other_called_hub" {
  source    = "./aliased"
  providers = { azurerm.hub = azurerm.other }
}

module "untold_wrapper" {
  source = "./wrapper"
}

module "untold_empty_block" {
  source    = "./empty_block"
  providers = { azurerm = azurerm.hub }
}
