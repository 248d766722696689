variable "password" {
  sensitive = true
  default   = "CANARY-new-password"
}

removed {
  from = terraform_data.released
  lifecycle {
    destroy = false
  }
}

moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}

resource "terraform_data" "new_name" {}

import {
  to = terraform_data.adopted
  id = "found"
}

resource "terraform_data" "adopted" {}

resource "terraform_data" "rotated" {
  input = var.password
}

resource "terraform_data" "stuck" {
  lifecycle {
    create_before_destroy = true
  }
}

resource "random_password" "regrown" {
  length  = 20
  special = false
}

resource "local_file" "lost" {
  filename = "lost.txt"
  content  = "deleted by hand"
}

ephemeral "random_password" "passing" {
  length = 8
}

data "local_file" "now" {
  filename = "now.txt"
}

data "local_file" "later" {
  filename   = "lost.txt"
  depends_on = [local_file.lost]
}

module "app" {
  source   = "./app"
  for_each = toset(["eu.west"])
  token    = "CANARY-argument"
  # The data source's result reaches the plan only behind an unknown value.
  note = "${data.local_file.now.content}${local_file.lost.id}"
}
