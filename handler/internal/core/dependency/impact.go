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
	for _, output := range p.Outputs() {
		users := slices.DeleteFunc(slices.Clone(dependents), func(d deployment.Record) bool {
			return !slices.ContainsFunc(d.OutputsUsedOf(l.Deployment), func(use deployment.OutputUse) bool {
				return affects(output, use)
			})
		})
		name := rootmodule.DisplayName(output.Name, names)
		switch {
		case len(users) == 0:
		case output.Action == plan.Delete:
			add(rules.Review, fmt.Sprintf("removes `%s`, which", name), users)
		default:
			add(rules.Advise, fmt.Sprintf("changes `%s`, which", name), users)
		}
	}
	return findings, nil
}

// affects reports whether a change to an output may change the part of it that is used.
func affects(output plan.Output, use deployment.OutputUse) bool {
	if output.Name != use.RootName() {
		return false
	}
	before, _ := use.Selector().Select(output.Before)
	after, _ := use.Selector().Select(output.After)
	// A plan has no value where one is unknown until apply.
	return after == nil || output.Secret || !reflect.DeepEqual(before, after)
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
