terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm", configuration_aliases = [azurerm.hub] }
  }
}

resource "azurerm_resource_group" "this" {
  provider = azurerm.hub
  name     = "rg-hub"
  location = "westeurope"
}
