package gate

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/state"
)

// reinspectAfter is the pause after an inspection that failed. Azure limits how often the storage accounts of a
// subscription may be read, and many applies can be waiting at once.
const reinspectAfter = 5 * time.Minute

// Inspection is what Azure said about the protections of a state container.
type Inspection struct {
	Container string    `json:"container"`
	At        time.Time `json:"at"`
	// Gaps are the protections that the container lacks.
	Gaps []state.Gap `json:"gaps,omitempty"`
	// Failure says why Azure could not be asked. The container's protection is then not known.
	Failure string `json:"failure,omitempty"`
}

// Protected reports whether there was an inspection, and it found every protection in place.
func (i *Inspection) Protected() bool { return i != nil && i.Failure == "" && len(i.Gaps) == 0 }

// FailedLately reports whether there was an inspection, it failed, and the pause after that has not ended yet.
func (i *Inspection) FailedLately(now time.Time) bool {
	return i != nil && i.Failure != "" && now.Before(i.At.Add(reinspectAfter))
}

// stateProtection holds an apply unless its state container is known to be protected. An inspection that is merely old
// matters only once nothing else holds the apply, so an apply that goes on waiting never asks Azure.
func (f Facts) stateProtection(a Attempt, nothingElseHolds bool) Holds {
	container, inspection := f.Uses.value.StateContainer, f.StateInspection
	if !a.WritesState && a.Kind != Apply || container == "" {
		return nil
	}
	unchecked := Hold{
		Code: CodeStateUnchecked, Temporary: true,
		Message: fmt.Sprintf("needs a check of the protections of the state container %q", container),
	}
	switch {
	case inspection == nil || inspection.Container != container:
		return Holds{unchecked}
	case inspection.Failure != "":
		unchecked.Until = inspection.At.Add(reinspectAfter)
		unchecked.Message += ", and the last check failed: " + inspection.Failure
		return Holds{unchecked}
	case len(inspection.Gaps) > 0:
		return refusedBy(state.Unprotected(container, inspection.Gaps))
	case a.Binding && nothingElseHolds && !f.JustInspected:
		return Holds{unchecked}
	default:
		return nil
	}
}

// InspectionIsDue reports whether all that holds an attempt is an inspection of its state container, and Azure may be
// asked now.
func (holds Holds) InspectionIsDue(now time.Time) bool {
	return holds.Only(CodeStateUnchecked) && !now.Before(holds[0].Until)
}
