package tfconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// withLanguage matches the releases of OpenTofu that support the language block. Those releases ignore required_version
// in a .tf file, which they assume is meant for Terraform.
const withLanguage = ">= 1.12.0"

// EngineVersion is one constraint on the engine's version.
type EngineVersion struct {
	Constraint string
	// Language is true if the constraint comes from a language block. Shared is true if it is a required_version in a
	// file that both engines read.
	Language, Shared bool
}

func (l *loader) requiredVersion(attribute *hcl.Attribute) EngineVersion {
	_, extension := splitName(attribute.Range.Filename)
	return EngineVersion{Constraint: l.constraint(attribute.Expr), Shared: !strings.HasPrefix(extension, ".tofu")}
}

func (l *loader) language(b *block) {
	constraints := []string{withLanguage}
	for _, nested := range b.nested {
		if attribute, has := l.open(nested).attributes["opentofu"]; has {
			constraints = append(constraints, l.constraint(attribute.Expr))
		}
	}
	for _, constraint := range constraints {
		l.module.EngineVersions = append(l.module.EngineVersions, EngineVersion{Constraint: constraint, Language: true})
	}
}

// EngineNeeds is what a set of modules requires of one engine.
type EngineNeeds struct {
	Unsupported string   `json:"unsupported,omitempty" doc:"Why no version of this engine can run the module."`
	Versions    []string `json:"versions,omitempty" doc:"Each constraint on its version."`
	Lapsing     []string `json:"lapsing,omitempty" doc:"Those of the constraints that OpenTofu ignores from 1.12 on, since they are in .tf files."`
}

// EngineNeeds returns what the surveyed modules require of the engine.
func (s Survey) EngineNeeds() (needs EngineNeeds) {
	var lasting []string
	for _, m := range s.Modules {
		for _, v := range m.EngineVersions {
			switch isTofu := s.Engine.Name == protocol.OpenTofu; {
			case v.Language && !isTofu:
				return EngineNeeds{Unsupported: "Terraform knows no language block, and here one is outside a .tofu file."}
			case !v.Shared || !isTofu:
				lasting = append(lasting, v.Constraint)
			}
			needs.Versions = append(needs.Versions, v.Constraint)
		}
	}
	needs.Versions = sortedSet(needs.Versions)
	needs.Lapsing = slices.DeleteFunc(slices.Clone(needs.Versions),
		func(c string) bool { return slices.Contains(lasting, c) })
	return needs
}

// Check returns the reasons why an engine cannot run the modules.
func (n EngineNeeds) Check(engine protocol.Engine) []Obstacle {
	if n.Unsupported != "" {
		return []Obstacle{{Code: "engine", Message: n.Unsupported, Fix: "Use the other engine, or fix the files."}}
	}
	var obstacles []Obstacle
	for _, constraint := range n.Versions {
		lapsed := slices.Contains(n.Lapsing, constraint) && AllowsEngine(withLanguage, engine.Version)
		if !lapsed && !AllowsEngine(constraint, engine.Version) {
			obstacles = append(obstacles, Obstacle{
				Code: "engine",
				Message: fmt.Sprintf("A required_version or a language block asks for %q, which rules out %s %s.",
					constraint, engine.Name, engine.Version),
				Fix: "Widen the constraint, or ask a Plangate admin for an engine version that meets it.",
			})
		}
	}
	return obstacles
}
