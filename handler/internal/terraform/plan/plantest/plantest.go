// Package plantest provides plans for tests and benchmarks: recorded real plans, and large generated plans of the same
// form.
package plantest

import (
	"embed"
	"testing"

	"github.com/stretchr/testify/require"
)

// The real plans, as Terraform 1.15.5 and OpenTofu 1.11.5 made them with azurerm 4.74.0.
const (
	// NoChange changes nothing and has no drift.
	NoChange = "azure-no-change"
	// Drift removes the tag cost-centre, which azurerm_resource_group.hand_tagged was given by hand.
	Drift = "azure-drift"
	// Change has the update of Drift, two replacements, a delete, an import, a move and a forget.
	Change = "azure-change"
	// Create creates 11 resources, several of which break a built-in guardrail, and holds two secrets.
	Create = "azure-create"
)

// The engines that made each plan.
const (
	Terraform = "terraform"
	OpenTofu  = "tofu"
)

// Canary starts every secret in the real and the generated plans.
const Canary = "CANARY-"

//go:embed plans/*.json
var plans embed.FS

// Names lists the real plans.
func Names() []string { return []string{NoChange, Drift, Change, Create} }

// Engines lists the engines that made them.
func Engines() []string { return []string{Terraform, OpenTofu} }

// JSON returns the output of show -json for a real plan.
func JSON(tb testing.TB, name, engine string) []byte {
	tb.Helper()
	data, err := plans.ReadFile("plans/" + name + "." + engine + ".json")
	require.NoError(tb, err)
	return data
}
