package engine

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Change is what a plan does to one managed object.
type Change struct {
	Address string
	// Action is create, update, replace, delete, forget, import or move.
	Action string
	// steps are the calls to the provider that the change needs. An import, a move or a forget needs none.
	steps []string
}

// Deletes reports whether the change destroys an object.
func (c Change) Deletes() bool { return slices.Contains(c.steps, "delete") }

func changes(resources []*tfjson.ResourceChange) []Change {
	var all []Change
	for _, planned := range resources {
		if planned.Mode != tfjson.ManagedResourceMode || planned.Change == nil {
			continue
		}
		change := Change{Address: planned.Address, Action: actionOf(planned)}
		for _, action := range planned.Change.Actions {
			if action != tfjson.ActionNoop && action != tfjson.ActionForget {
				change.steps = append(change.steps, string(action))
			}
		}
		if change.Action != "" {
			all = append(all, change)
		}
	}
	return all
}

func actionOf(planned *tfjson.ResourceChange) string {
	switch actions := planned.Change.Actions; {
	case len(actions) > 1:
		return "replace"
	case len(actions) == 1 && !actions.NoOp():
		return string(actions[0])
	case planned.Change.Importing != nil:
		return "import"
	case planned.PreviousAddress != "" && planned.PreviousAddress != planned.Address:
		return "move"
	}
	return ""
}

// NotStarted returns the outcomes of changes whose apply never began.
func NotStarted(planned []Change) []protocol.ChangeResult {
	results := make([]protocol.ChangeResult, len(planned))
	for i, change := range planned {
		results[i] = protocol.ChangeResult{Address: change.Address, Action: change.Action, Progress: protocol.NotStarted}
	}
	return results
}

// Outcomes reports how far an apply got with each planned change. The engine prints no events for imports, moves and
// forgets, so their outcome is read from the state after the apply. after is nil if that state could not be read.
func (t *Transcript) Outcomes(planned []Change, after *State) []protocol.ChangeResult {
	errorsAt := map[string][]string{}
	for _, d := range t.errors {
		errorsAt[d.Address] = append(errorsAt[d.Address], d.reason())
	}
	// A deposed object has the same address as the current object, and events do not distinguish them. So the steps at
	// an address count as finished only when all of them have completed.
	needed := map[step]int{}
	for _, change := range planned {
		for _, action := range change.steps {
			needed[step{change.Address, action}]++
		}
	}
	results := NotStarted(planned)
	for i, change := range planned {
		result := &results[i]
		switch {
		case t.succeeded:
			result.Progress = protocol.Finished
		case len(change.steps) > 0:
			result.Progress, result.Error = t.progressOf(change, needed)
		case after == nil:
			result.Error = "The state could not be read, so this may have finished. The next plan will show whether it did."
		case after.Has(change.Address) != (change.Action == "forget"):
			result.Progress = protocol.Finished
		}
		if reasons := errorsAt[change.Address]; len(reasons) > 0 {
			result.Error = strings.TrimSpace(result.Error + "\n" + strings.Join(reasons, "\n\n"))
			if result.Progress == protocol.NotStarted {
				result.Progress = protocol.Errored
			}
		}
	}
	return results
}

func (t *Transcript) progressOf(change Change, needed map[step]int) (protocol.Progress, string) {
	var done []string
	started := false
	for _, action := range change.steps {
		s := step{change.Address, action}
		started = started || t.started[s] > 0
		if t.completed[s] >= needed[s] {
			done = append(done, action)
		}
	}
	switch {
	case len(done) == len(change.steps):
		return protocol.Finished, ""
	case slices.Contains(done, "delete"):
		return protocol.Errored, "The old object was deleted, but its replacement was not completed."
	case slices.Contains(done, "create"):
		return protocol.Errored, "The replacement was created, but the old object was not deleted."
	case started:
		return protocol.Errored, ""
	}
	return protocol.NotStarted, ""
}
