# The name that this module uses for the read-only alias is the root's name for the other one.
terraform {
  required_providers {
    random = { source = "hashicorp/random", configuration_aliases = [random.writer] }
  }
}

resource "random_id" "default" {
  byte_length = 1
}

resource "random_id" "misnamed" {
  provider    = random.writer
  byte_length = 1
}

module "passed" {
  source    = "../plain"
  providers = { random = random.writer }
}

module "inherited" {
  source = "../plain"
}
