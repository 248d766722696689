variable "address_space" {
  type        = list(string)
  description = "The network's address ranges."
}

variable "admin_source" {
  type        = string
  description = "The addresses that may reach port 22."
  default     = "10.0.0.0/8"
}

variable "tags" {
  type    = map(string)
  default = {}
}

output "id" {
  description = "The id of the virtual network."
  value       = "simulated"
}
