package protocol

import "encoding/json"

// Guardrails lists the guardrails that were in force when an operation was claimed. Only the runner has a plan's real
// values. So the runner evaluates each guardrail that reads a secret, and after an apply it evaluates all of them.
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

// Guardrail identifies the rules to evaluate. The service, not the runner, applies levels and waivers.
type Guardrail struct {
	Name       string          `json:"name"`
	Version    int             `json:"version,omitempty"`
	Parameters json.RawMessage `json:"parameters,omitempty"`
	// Bundle is the digest of the guardrail's files, which are fetched as JSON from the archives route. It is empty for
	// a built-in guardrail.
	Bundle string `json:"bundle,omitempty"`
}
