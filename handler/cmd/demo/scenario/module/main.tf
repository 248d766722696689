terraform {
  required_providers {
    local  = { source = "hashicorp/local" }
    random = { source = "hashicorp/random" }
  }
}

variable "directory" {
  type        = string
  description = "Where banner.txt is read and greeting.txt is written."
}

variable "greeting" {
  type = string
}

variable "mode" {
  type    = string
  default = "0644"
}

data "local_file" "banner" {
  filename = "${var.directory}/banner.txt"
}

resource "random_pet" "name" {
  keepers = { greeting = var.greeting }
}

resource "local_file" "greeting" {
  filename        = "${var.directory}/greeting.txt"
  file_permission = var.mode
  content         = "${var.greeting}, ${random_pet.name.id}! ${data.local_file.banner.content}"
}

output "name" {
  value = random_pet.name.id
}
