# It does not name the provider that it hands on.
module "leaf" {
  source = "../leaf"
}
