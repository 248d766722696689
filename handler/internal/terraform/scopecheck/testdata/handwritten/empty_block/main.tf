provider "azurerm" {}

resource "azurerm_resource_group" "this" {
  name     = "rg-hub"
  location = "westeurope"
}
