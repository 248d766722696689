variable "token" {
  sensitive = true
}

variable "note" {}

module "inner" {
  source = "./inner"
  note   = var.note
}
