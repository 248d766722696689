provider "random" {
  alias = "reader"
}

provider "random" {
  alias = "writer"
}

provider "local" {
  alias = "files"
}

data "local_file" "read" {
  provider = local.files
  filename = "main.tf"
}

resource "random_id" "reader" {
  provider    = random.reader
  byte_length = 1
}

resource "random_id" "default" {
  byte_length = 1
}

module "outer" {
  source    = "./outer"
  for_each  = toset(["a.b[\"]"])
  providers = { random = random.writer, random.writer = random.reader }
}

module "passed" {
  source    = "./plain"
  providers = { random = random.reader }
}

module "inherited" {
  source = "./plain"
}
