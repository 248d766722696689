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
	first []Fault
	more  int
}

func (f *faults) list() []Fault {
	if f.more > 0 {
		return append(f.first, Fault{Message: tfconfig.MoreFaults(f.more)})
	}
	return f.first
}

// add records a fault at "file:line", "file" or "".
func (f *faults) add(at, format string, args ...any) {
	fault := Fault{File: at, Message: fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))}
	if colon := strings.LastIndex(at, ":"); colon >= 0 {
		if line, err := strconv.Atoi(at[colon+1:]); err == nil {
			fault.File, fault.Line = at[:colon], line
		}
	}
	if len(f.first) < maxFaults {
		f.first = append(f.first, fault)
	} else {
		f.more++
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
		f.add(o.At, "%s %s", o.Message, o.Fix)
	}
}
