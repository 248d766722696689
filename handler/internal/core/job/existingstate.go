package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// stateGuardrail names the findings about state that a plan does not start from.
const stateGuardrail = "existing-state"

// stateFindings asks for a review wherever there may be objects that the plan does not know of, and would create again.
func (s *Service) stateFindings(
	ctx context.Context, loaded operation.Loaded, content deployment.Content, onRunner []string,
) ([]rules.Finding, error) {
	var findings []rules.Finding
	add := func(format string, args ...any) {
		message := wording.Truncate(fmt.Sprintf(format, args...), 1000)
		findings = append(findings, rules.Finding{
			ID: digest([]byte(message))[:12], Guardrail: stateGuardrail, Level: rules.Review, Message: message,
		})
	}
	const copied = "A failed write left a copy of the state %s. It may hold objects that this plan would create again: " +
		"send it to the backend with `state push`, unless that has been done, and delete it."
	d := loaded.Deployment
	if c := content.Checkout; c != nil && d.LastApply == nil {
		if other := otherState(c.Backend, content.State, loaded.Op.Backend, d.ExpectsState()); other != "" {
			add("The code's backend at %s names %s, and the deployment uses another state. Whatever is in that one would be "+
				"created again: have an admin adopt it with state.key, or acknowledge that this is a new copy.",
				c.Backend.At, other)
		}
		if c.StateCopy != "" {
			add(copied, "in the repository, as "+c.StateCopy)
		}
	}
	if d.LastApply != nil && d.LastApply.Outcome != deployment.StatusApplied {
		failed, err := s.Operations.Load(ctx, d, d.LastApply.Operation)
		if err != nil {
			return nil, err
		}
		if failed.Op.SavedState != "" {
			add(copied, "in the state's container, as "+failed.Op.SavedState)
		}
		onRunner = append(onRunner, failed.Op.KeptState)
	}
	slices.Sort(onRunner)
	for _, file := range slices.Compact(onRunner) {
		if file != "" {
			add(copied, "on the runner, in "+file)
		}
	}
	return findings, nil
}

// otherState describes the state that a root module's own backend names, unless that is the deployment's or it names
// none.
func otherState(own *tfconfig.Backend, state deployment.State, used protocol.Backend, adopted bool) string {
	if own == nil || len(own.Settings)+len(own.Computed) == 0 && own.Type != "cloud" && own.Type != "remote" {
		return ""
	}
	var named []string
	differs := own.Type != "azurerm" && own.Type != used.Type
	for _, name := range slices.Sorted(maps.Keys(own.Settings)) {
		value := own.Settings[name]
		named = append(named, fmt.Sprintf("%s %q", name, value))
		if name == "key" || name == "path" {
			differs = differs || value != state.Key
		} else if inUse, has := used.Settings[name]; has {
			differs = differs || value != inUse
		}
	}
	// Where the rest of the place is given at init, an adopted state is taken to be that one.
	if !differs && adopted {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("a state of the type %s with %s", own.Type, strings.Join(named, ", ")), " with ")
}
