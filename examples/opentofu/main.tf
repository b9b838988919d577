variable "replicas" {
  type    = number
  default = 3
}

# Stands in for real infrastructure, and needs no provider. Each deployment appends a line to a file.
resource "terraform_data" "service" {
  triggers_replace = { replicas = var.replicas }

  provisioner "local-exec" {
    command = "echo ${var.replicas} >> deployments.log"
  }
}
