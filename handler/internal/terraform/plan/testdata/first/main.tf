# What exists before the plan under test.

variable "fail" {
  default = 0
}

resource "terraform_data" "released" {}

resource "terraform_data" "old_name" {}

resource "terraform_data" "rotated" {
  input = sensitive("CANARY-old-password")
}

# Replacing this with fail = 1 leaves a deposed object and a tainted one.
resource "terraform_data" "stuck" {
  lifecycle {
    create_before_destroy = true
  }
  provisioner "local-exec" {
    command = "exit ${var.fail}"
  }
}

resource "random_password" "regrown" {
  length  = 16
  special = false
}

resource "local_file" "lost" {
  filename = "lost.txt"
  content  = "deleted by hand"
}

output "generated" {
  value     = random_password.regrown.result
  sensitive = true
}
