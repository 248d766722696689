variable "note" {}

variable "unused" {
  sensitive = true
  default   = "CANARY-default"
}

resource "terraform_data" "deep" {
  input = { note = var.note, copy = "see CANARY-new-password" }
}
