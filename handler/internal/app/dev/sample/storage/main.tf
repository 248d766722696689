variable "name" {
  type        = string
  description = "The account's name. Changing it replaces the account."
}

variable "account_replication_type" {
  type        = string
  description = "LRS, ZRS or GRS."
  default     = "LRS"
}

variable "tags" {
  type    = map(string)
  default = {}
}

output "id" {
  description = "The id of the account."
  value       = "simulated"
}
