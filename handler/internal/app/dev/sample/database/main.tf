variable "name" {
  type        = string
  description = "The server's name. Changing it replaces the server."

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]+$", var.name))
    error_message = "Use lower-case letters, digits and hyphens."
  }
}

variable "administrator_password" {
  type        = string
  description = "The password of the first login."
  sensitive   = true
}

variable "network_id" {
  type        = string
  description = "The network that it joins."
}

variable "sku_name" {
  type        = string
  description = "The size of the server."
  default     = "B_Standard_B1ms"
}

variable "maintenance_window" {
  type = object({
    day_of_week = number
    start_hour  = optional(number, 2)
  })
  description = "When Azure may patch it."
  default     = null
}

variable "tags" {
  type    = map(string)
  default = {}
}

output "id" {
  description = "The id of the server."
  value       = "simulated"
}
