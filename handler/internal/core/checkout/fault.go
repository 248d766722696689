package checkout

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const maxFaults = 20

// Fault is one reason why a commit may not be planned.
type Fault struct {
	File    string `json:"file,omitempty" doc:"The path in the repository; absent if the fault has no one place."`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message" doc:"What is wrong and how to fix it."`
	Missing bool   `json:"missing,omitempty" doc:"True if only a module or a variable file is missing, which a step before init can write."`
}

// String gives the place and the message on one line.
func (f Fault) String() string {
	switch {
	case f.File == "":
		return f.Message
	case f.Line == 0:
		return f.File + ": " + f.Message
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message)
}

// faults keeps the first few faults and only counts the rest, because a checkout is stored with every revision.
type faults struct {
	first             []Fault
	more, moreMissing int
}

func (f *faults) list() []Fault {
	if f.more > 0 {
		return append(f.first, Fault{Message: tfconfig.MoreFaults(f.more), Missing: f.moreMissing == f.more})
	}
	return f.first
}

// add records a fault at "file:line", "file" or "".
func (f *faults) add(at, format string, args ...any) {
	f.addAt(at, Fault{Message: fmt.Sprintf(format, args...)})
}

func (f *faults) addAt(at string, fault Fault) {
	fault.File, fault.Message = at, fmt.Sprintf("%.1000s", fault.Message)
	if colon := strings.LastIndex(at, ":"); colon >= 0 {
		if line, err := strconv.Atoi(at[colon+1:]); err == nil {
			fault.File, fault.Line = at[:colon], line
		}
	}
	if len(f.first) < maxFaults {
		f.first = append(f.first, fault)
	} else {
		f.more++
		if fault.Missing {
			f.moreMissing++
		}
	}
}

func (f *faults) addUnreadable(found tfconfig.Faults) {
	for _, fault := range found {
		if fault.More > 0 {
			f.more += fault.More
		} else {
			f.add(fault.At, "%s", fault.Message)
		}
	}
}

func (f *faults) addObstacles(obstacles []tfconfig.Obstacle) {
	for _, o := range obstacles {
		f.addAt(o.At, Fault{Message: o.Message + " " + o.Fix, Missing: o.Missing})
	}
}
