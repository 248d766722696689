variable "group" {}

resource "azurerm_subnet" "this" {
  for_each             = toset(["a", "b"])
  name                 = each.key
  resource_group_name  = var.group
  virtual_network_name = "vnet"
  address_prefixes     = ["10.0.0.0/24"]
}

output "subnet_ids" {
  value = { for name, subnet in azurerm_subnet.this : name => subnet.id }
}
