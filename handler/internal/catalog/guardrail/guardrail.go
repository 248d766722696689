// Package guardrail keeps a tenant's guardrails and waivers, and judges plans by them.
package guardrail

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const (
	noun              = "guardrail"
	maxGuardrails     = 100
	maxParametersSize = 4 << 10
)

// Scope says which plans a guardrail judges: those of the named environments and deployments, or all if it names none.
type Scope struct {
	Environments []string `json:"environments,omitempty" maxItems:"200"`
	Deployments  []string `json:"deployments,omitempty" maxItems:"1000"`
}

// UnmarshalJSON keeps an empty scope, which means every plan, apart from an absent one, which changes nothing.
func (s *Scope) UnmarshalJSON(data []byte) error {
	type plain Scope
	*s = Scope{Environments: []string{}, Deployments: []string{}}
	return json.Unmarshal(data, (*plain)(s))
}

func (s Scope) covers(environment, deployment string) bool {
	return len(s.Environments)+len(s.Deployments) == 0 ||
		slices.Contains(s.Environments, environment) || slices.Contains(s.Deployments, deployment)
}

// Settings say whether and how a guardrail judges plans. An update that leaves out the level, version, parameters or
// scope keeps them, since losing one would change verdicts in silence.
type Settings struct {
	Description string          `json:"description,omitempty" maxLength:"1000"`
	Disabled    bool            `json:"disabled,omitempty"`
	Level       rules.Level     `json:"level,omitempty" enum:"block,review,advise" doc:"A new guardrail blocks if this is absent."`
	Version     int             `json:"version,omitempty" doc:"The version that judges. A built-in has none."`
	Parameters  json.RawMessage `json:"parameters,omitempty" doc:"An object, which the policy reads at input.plangate.parameters."`
	Scope       Scope           `json:"scope,omitzero" doc:"{} for every plan."`
}

// Guardrail is a versioned bundle of Rego with its settings.
type Guardrail struct {
	catalog.Meta
	Settings
	Builtin  bool     `json:"builtin,omitempty"`
	Latest   int      `json:"latest_version,omitempty"`
	Warnings []string `json:"warnings,omitempty" doc:"What looks wrong in the latest version."`
}

// Version is one immutable bundle.
type Version struct {
	Guardrail   string           `json:"guardrail"`
	Number      int              `json:"version"`
	Digest      string           `json:"digest"`
	TestsPassed int              `json:"tests_passed"`
	Warnings    []string         `json:"warnings,omitempty"`
	CreatedBy   evidence.Actor   `json:"created_by"`
	CreatedAt   time.Time        `json:"created_at"`
	Files       evaluator.Bundle `json:"files,omitempty" doc:"Left out of lists."`
}

// unconfigured returns a built-in as it is until a tenant changes it.
func unconfigured(b builtin.Builtin) Guardrail {
	return Guardrail{Meta: catalog.Meta{Name: b.Name, Edition: 1}, Builtin: true, Settings: Settings{
		Description: b.Description, Disabled: !b.OnByDefault, Level: b.Level, Parameters: b.Parameters,
	}}
}

// with returns the guardrail under other settings.
func (g Guardrail) with(settings Settings) (Guardrail, error) {
	settings.Level, settings.Version = cmp.Or(settings.Level, g.Level), cmp.Or(settings.Version, g.Version)
	if settings.Parameters == nil {
		settings.Parameters = g.Parameters
	}
	if settings.Scope.Environments == nil && settings.Scope.Deployments == nil {
		settings.Scope = g.Scope
	}
	var faults problem.Fields
	if !settings.Level.Valid() {
		faults.Add("level", "choose block, review or advise")
	}
	if settings.Version < 0 || settings.Version > g.Latest {
		faults.Add("version", "%q has no version %d; leave this out, or choose one from its list", g.Name, settings.Version)
	}
	for i, name := range settings.Scope.Deployments {
		catalog.CheckName(fmt.Sprintf("scope.deployments[%d]", i), name, &faults)
	}
	var object map[string]json.RawMessage
	b, _ := builtin.Find(g.Name)
	switch given := settings.Parameters; {
	case len(given) > maxParametersSize || len(given) > 0 && json.Unmarshal(given, &object) != nil:
		faults.Add("parameters", "give a JSON object of at most %d KiB; more belongs in a data file", maxParametersSize>>10)
	case g.Builtin && !settings.Disabled:
		faults.Nest("parameters", b.CheckParameters(given))
	}
	if g.Builtin {
		settings.Description = b.Description
	}
	g.Settings = settings
	return g, faults.Err()
}
