package hostapi

import (
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

// These limit the search for a run whose id is not known. The search starts at the newest run, and stops after
// MaxRunPages pages or at runs older than RunLookback.
const (
	RunsPerPage = 100
	MaxRunPages = 10
	RunLookback = 24 * time.Hour
)

// ChooseRun picks one of an operation's runs, which are given newest first. An operation has several runs if it was
// dispatched twice. The run to wait for is then the oldest that has not ended, or the newest if all have ended.
func ChooseRun(runs []dispatch.Run) (dispatch.Run, error) {
	for _, run := range slices.Backward(runs) {
		if run.Ended == "" {
			return run, nil
		}
	}
	if len(runs) == 0 {
		return dispatch.Run{}, dispatch.ErrNoRun
	}
	return runs[0], nil
}
