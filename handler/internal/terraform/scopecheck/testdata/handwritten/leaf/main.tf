terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

resource "azurerm_resource_group" "this" {
  name     = "rg-hub"
  location = "westeurope"
}
