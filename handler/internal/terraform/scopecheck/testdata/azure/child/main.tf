variable "subnet_id" {}
variable "hub" {}

variable "existing_id" {
  default = null
}

resource "azurerm_subnet_route_table_association" "this" {
  subnet_id      = coalesce(var.subnet_id, var.existing_id)
  route_table_id = "${var.hub}/providers/Microsoft.Network/routeTables/shared"
}
