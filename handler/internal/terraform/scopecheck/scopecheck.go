// Package scopecheck judges whether a plan stays within what its aliases may touch: no change through a read-only alias,
// and none outside the resource groups to which a connection is limited.
//
// It reads the plan alone. That catches mistakes and says so before anything is applied; against code written to
// deceive, the boundary is the role assignments of the identity behind the alias.
package scopecheck

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Guardrail is the name under which the findings appear.
const Guardrail = "connection-limits"

// The rules of the findings.
const (
	ruleReadOnly = "read-only"
	ruleOutside  = "outside"
	ruleUnknown  = "unknown-place"
)

// Limits are a deployment's aliases, those without a limit included.
type Limits struct {
	Aliases []Alias
	// Default names the alias whose credential is in ARM_*, and so signs in every Azure provider configuration that
	// has none of its own.
	Default string
	// Handwritten is true for a root module from a repository. There a connection signs in every configuration of its
	// cloud's providers, by the environment, except those that have their own: see [Alias.ProviderAlias].
	Handwritten bool
	// Calls may give, by the name of a module call in the root, the aliases that it is or was passed. A plan does not
	// say through which alias it deletes what has left the configuration, so without this every alias is suspected.
	Calls map[string][]string
}

// Check returns a blocking finding for each change that oversteps its alias, by address.
func (l Limits) Check(p *plan.Plan) []rules.Finding {
	if !slices.ContainsFunc(l.Aliases, Alias.limited) {
		return nil
	}
	s := newSurvey(l, p.Document())
	var findings []rules.Finding
	for _, o := range s.objects {
		if o.verb == "" {
			continue
		}
		if b := s.judge(o); b != nil {
			findings = append(findings, b.finding(o))
		}
	}
	slices.SortFunc(findings, func(a, b rules.Finding) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

// breach is why a change is blocked. Its text goes on from "The plan deletes X".
type breach struct{ rule, text string }

func (b breach) finding(o *object) rules.Finding {
	message := fmt.Sprintf("The plan %s %s %s", o.verb, o.address, b.text)
	sum := sha256.Sum256([]byte(Guardrail + " " + message))
	return rules.Finding{
		ID: hex.EncodeToString(sum[:8]), Guardrail: Guardrail, Rule: b.rule, Level: rules.Block,
		Address: o.address, Message: message,
	}
}

func (s *survey) judge(o *object) *breach {
	if alias, known := s.aliasOf(o); known {
		return s.through(alias, o)
	}
	b := s.throughAny(s.limits.suspects(o), o)
	switch {
	case b == nil:
	case s.providerConfig(o) == nil:
		b.text += " The object is not in the configuration, so the plan does not say which alias it uses."
	default:
		b.text += " The plan does not say which alias the object's module uses, so each must allow the change. " +
			"To show it, name the provider in required_providers of every module on the way there, and remove " +
			"their empty provider blocks."
	}
	return b
}

func (s *survey) through(a Alias, o *object) *breach {
	if a.ReadOnly {
		return &breach{ruleReadOnly, fmt.Sprintf("through the alias %q, which is read-only. "+
			"Use a read-write alias, or read the object with a data source.", a.Name)}
	}
	if len(a.Groups) == 0 || !isAzure(o.provider) {
		return nil
	}
	places, err := s.touched(o)
	if err != nil {
		return &breach{ruleUnknown, fmt.Sprintf("in a place that cannot be told: %v. %s, so the plan must show where "+
			"the object is: use a known value or a direct reference, or apply its parent first.", err, a.limit())}
	}
	for _, p := range places {
		if !a.contains(p) {
			return &breach{ruleOutside, fmt.Sprintf("%s. %s. Keep the object inside, or ask an admin to widen the limit.",
				p.phrase(a.Subscription), a.limit())}
		}
	}
	return nil
}

// throughAny judges a change whose alias is one of the suspects. Each of them must allow it, unless the id of a
// deleted object shows whose it is.
func (s *survey) throughAny(suspects []Alias, o *object) *breach {
	if o.after == nil && isAzure(o.provider) {
		if places, err := s.touched(o); err == nil && len(places) == 1 {
			suspects = owners(suspects, places[0])
		}
	}
	for _, a := range suspects {
		if b := s.through(a, o); b != nil {
			return b
		}
	}
	return nil
}
