package dependency

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// guardrail names the findings about deployments that use a plan's outputs.
const guardrail = "dependents"

// Findings says which deployments a plan affects. Changing an output that they use is for information, because each of
// them gets a plan of its own. Taking it away needs review.
func (s *Service) Findings(
	ctx context.Context, l operation.Loaded, p *plan.Plan, names rootmodule.Names,
) (findings []rules.Finding, _ error) {
	dependents, err := s.Operations.Deployments.Dependents(ctx, l.Deployment)
	if err != nil || len(dependents) == 0 {
		return nil, err
	}
	add := func(level rules.Level, what string, users []deployment.Record) {
		message := fmt.Sprintf("This plan %s %s: %s.", what, describeUsers(users), deployment.NamesOf(users))
		findings = append(findings, rules.Finding{Guardrail: guardrail, Level: level, Message: message}.WithID())
	}
	if l.Op.Destroy {
		add(rules.Review, "destroys a deployment whose outputs", dependents)
		return findings, nil
	}
	published, err := s.newReading(l.Deployment.Tenant).outputsOf(ctx, l.Deployment.ID)
	if err != nil {
		return nil, err
	}
	for _, output := range p.Outputs() {
		users := map[effect][]deployment.Record{}
		for _, d := range dependents {
			worst := published.worstEffect(output, d)
			users[worst] = append(users[worst], d)
		}
		name := rootmodule.DisplayName(output.Name, names)
		for _, e := range slices.Sorted(maps.Keys(users)) {
			if e != unaffected {
				add(effects[e].level, fmt.Sprintf("%s `%s`, which", effects[e].verb, name), users[e])
			}
		}
	}
	return findings, nil
}

// effect is what a change to an output does to a deployment that uses it. A greater one is worse.
type effect int

const (
	unaffected effect = iota
	changed
	hidden
	partRemoved
	removed
)

var effects = map[effect]struct {
	level rules.Level
	verb  string
}{
	changed:     {rules.Advise, "changes"},
	hidden:      {rules.Review, "puts a secret in"},
	partRemoved: {rules.Review, "removes a part of"},
	removed:     {rules.Review, "removes"},
}

// worstEffect returns the worst that a change to an output does to any of a deployment's uses of it.
func (p published) worstEffect(output plan.Output, d deployment.Record) (worst effect) {
	for _, use := range d.OutputsUsedOf(p.Record) {
		if use.RootName() == output.Name {
			_, refusal := p.valueFor(d, use)
			worst = max(worst, effectOn(use.Selector(), output, refusal == nil))
		}
	}
	return worst
}

// effectOn returns what a change to an output does to a part of it, which may be of no use as it is.
func effectOn(part rootmodule.Selector, output plan.Output, isUsable bool) effect {
	before, _ := part.Select(output.Before)
	after, remains := part.Select(output.After)
	// A plan has no value where one is unknown until apply.
	mayBeUnknown := output.Unknown && after == nil
	switch {
	case output.Action == plan.Delete:
		return removed
	case isUsable && !output.Unknown && plan.IsRedacted(output.After):
		return hidden
	case isUsable && !output.Unknown && !remains:
		return partRemoved
	case mayBeUnknown || output.Secret || !reflect.DeepEqual(before, after):
		return changed
	default:
		return unaffected
	}
}

// describeUsers returns a phrase such as "12 deployments use (9 in dev, 3 in prod)".
func describeUsers(users []deployment.Record) string {
	counts := map[string]int{}
	for _, d := range users {
		counts[d.Environment]++
	}
	var parts []string
	for _, environment := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d in %s", counts[environment], environment))
	}
	verb := "use"
	if len(users) == 1 {
		verb = "uses"
	}
	return fmt.Sprintf("%s %s (%s)", wording.Count(len(users), "deployment"), verb, strings.Join(parts, ", "))
}
