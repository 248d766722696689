terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

module "leaf" {
  source = "../leaf"
}
