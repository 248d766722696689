package tfconfig_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestDynamicBlocksAndWhenProvisionersRunAreReadInBothSyntaxes(t *testing.T) {
	for name, text := range map[string]string{
		"main.tf": `
resource "azurerm_linux_web_app" "this" {
  name = var.name
  site_config {
    dynamic "ip_restriction" {
      for_each = var.allowed
      content {
        action     = "Allow"
        ip_address = ip_restriction.value
        headers { x_forwarded_for = var.proxies }
      }
    }
  }
  provisioner "local-exec" { command = "true" }
  provisioner "remote-exec" { when = destroy }
}`,
		"main.tf.json": `{"resource": {"azurerm_linux_web_app": {"this": {
  "name": "${var.name}",
  "site_config": [{"dynamic": {"ip_restriction": {"for_each": "${var.allowed}", "content": {
    "action": "Allow", "ip_address": "${ip_restriction.value}", "headers": {"x_forwarded_for": "${var.proxies}"}}}}}],
  "provisioner": [{"local-exec": {"command": "true"}}, {"remote-exec": {"when": "destroy"}}]}}}}`,
	} {
		resources := files{name: text}.load(t, protocol.OpenTofu).Resources
		require.Len(t, resources, 1, name)
		r := resources[0]
		assert.Equal(t, []string{"site_config.ip_restriction"}, r.Dynamic.Blocks, name)
		assert.Subset(t, r.Dynamic.Arguments,
			[]string{"site_config.ip_restriction.ip_address", "site_config.ip_restriction.headers.x_forwarded_for"}, name)
		assert.NotContains(t, r.Dynamic.Arguments, "site_config.ip_restriction.action", name)
		assert.NotContains(t, r.Dynamic.Arguments, "name", name)
		require.Len(t, r.Provisioners, 2, name)
		assert.Equal(t, []bool{false, true}, []bool{r.Provisioners[0].OnDestroy, r.Provisioners[1].OnDestroy}, name)
	}
}
