// Package scopecheck checks that a plan stays within the limits of its provider aliases. A plan may change nothing
// through a read-only alias, and nothing outside the resource groups to which a connection is limited.
//
// The check reads only the plan. It catches mistakes before anything is applied, but code that is written to deceive
// can get past it. The real security boundary is the role assignments of the identity behind the alias.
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

// Limits holds all of a deployment's aliases, including those that have no limit.
type Limits struct {
	Aliases []Alias
	// Default names the alias whose credential is in the ARM_* variables. Every Azure provider configuration that has
	// no credential of its own uses that one.
	Default string
	// Handwritten is true for a root module from a repository. There, a connection is passed in environment variables,
	// so every provider of its cloud uses it. The exception is a provider block that has its own connection: see
	// [Alias.ProviderAlias].
	Handwritten bool
	// Calls holds the aliases that each module call in the root module is or was passed, by the call's name. It is
	// optional. A plan does not say which alias deletes an object that is no longer in the configuration, so without
	// Calls every alias is a candidate.
	Calls map[string][]string
}

// Check returns a blocking finding for each change that breaks the limits of its alias, sorted by address.
func (l Limits) Check(p *plan.Plan) []rules.Finding {
	if !slices.ContainsFunc(l.Aliases, Alias.limited) {
		return nil
	}
	index := newPlanIndex(l, p.Document())
	var findings []rules.Finding
	for _, obj := range index.objects {
		if obj.verb == "" {
			continue
		}
		if found := index.check(obj); found != nil {
			findings = append(findings, found.finding(obj))
		}
	}
	slices.SortFunc(findings, func(a, found rules.Finding) int {
		return cmp.Or(cmp.Compare(a.Address, found.Address), cmp.Compare(a.Message, found.Message))
	})
	return slices.Compact(findings)
}

// violation says why a change is blocked. Its text continues the sentence "The plan deletes X".
type violation struct{ rule, text string }

func (b violation) finding(obj *object) rules.Finding {
	message := fmt.Sprintf("The plan %s %s %s", obj.verb, obj.address, b.text)
	sum := sha256.Sum256([]byte(Guardrail + " " + message))
	return rules.Finding{
		ID: hex.EncodeToString(sum[:8]), Guardrail: Guardrail, Rule: b.rule, Level: rules.Block,
		Address: obj.address, Message: message,
	}
}

func (s *planIndex) check(obj *object) *violation {
	if alias, known := s.aliasOf(obj); known {
		return s.checkAlias(alias, obj)
	}
	found := s.checkCandidates(s.limits.candidates(obj), obj)
	switch {
	case found == nil:
	case s.providerConfig(obj) == nil:
		found.text += " The object is not in the configuration, so the plan does not say which alias it uses."
	default:
		found.text += " The plan does not say which alias the object's module uses, so each must allow the change. " +
			"To show it, name the provider in required_providers of every module on the way there, and remove " +
			"their empty provider blocks."
	}
	return found
}

func (s *planIndex) checkAlias(a Alias, obj *object) *violation {
	if a.ReadOnly {
		return &violation{ruleReadOnly, fmt.Sprintf("through the alias %q, which is read-only. "+
			"Use a read-write alias, or read the object with a data source.", a.Name)}
	}
	if len(a.Groups) == 0 || !isAzure(obj.provider) {
		return nil
	}
	places, err := s.affectedPlaces(obj)
	if err != nil {
		return &violation{ruleUnknown, fmt.Sprintf("in a place that cannot be told: %v. %s, so the plan must show where "+
			"the object is: use a known value or a direct reference, or apply its parent first.", err, a.describeLimit())}
	}
	for _, p := range places {
		if !a.contains(p) {
			return &violation{ruleOutside, fmt.Sprintf("%s. %s. Keep the object inside, or ask an admin to widen the limit.",
				p.describe(a.Subscription), a.describeLimit())}
		}
	}
	return nil
}

// checkCandidates checks a change that may use any of several aliases. Each of them must allow the change, unless the
// id of a deleted object shows which aliases manage it.
func (s *planIndex) checkCandidates(candidates []Alias, obj *object) *violation {
	if obj.after == nil && isAzure(obj.provider) {
		if places, err := s.affectedPlaces(obj); err == nil && len(places) == 1 {
			candidates = likelyOwners(candidates, places[0])
		}
	}
	for _, a := range candidates {
		if found := s.checkAlias(a, obj); found != nil {
			return found
		}
	}
	return nil
}
