package hostapi

import (
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
)

// A search for a run whose id is not known covers this many pages of the runs of this past time, newest first.
const (
	RunsPerPage = 100
	MaxRunPages = 10
	RunLookback = 24 * time.Hour
)

// ChooseRun picks among the runs for one operation, given newest first. After a doubled dispatch the one to wait for
// is the oldest that has not ended.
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
