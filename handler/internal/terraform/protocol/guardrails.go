package protocol

import "encoding/json"

// Guardrails are those in force when an operation was claimed. Only the runner has a plan's real values, so it judges
// by whichever of them read a secret, and after an apply by all.
type Guardrails struct {
	// Deployment, Environment and Author are what policies read at input.plangate.
	Deployment  string      `json:"deployment"`
	Environment string      `json:"environment"`
	Author      string      `json:"author"`
	InForce     []Guardrail `json:"in_force,omitempty"`
}

// Bundles returns the digests of the guardrails' files.
func (g Guardrails) Bundles() []string {
	var digests []string
	for _, guardrail := range g.InForce {
		if guardrail.Bundle != "" {
			digests = append(digests, guardrail.Bundle)
		}
	}
	return digests
}

// Guardrail names the rules to run. Levels and waivers are the service's to apply.
type Guardrail struct {
	Name       string          `json:"name"`
	Version    int             `json:"version,omitempty"`
	Parameters json.RawMessage `json:"parameters,omitempty"`
	// Bundle is the digest of its files, which are fetched as JSON like an archive. A built-in guardrail has none.
	Bundle string `json:"bundle,omitempty"`
}
