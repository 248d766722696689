package tenantfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// places holds where each value is, by a path such as deployments.shop.resources[0].name.
type places map[string]place

// of returns where a value is. For a value that the files lack, it returns the nearest one around it.
func (p places) of(path string) place {
	for ; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if at, found := p[path]; found {
			return at
		}
	}
	return place{}
}

func join(path, field string) string { return strings.Trim(path+"."+field, ".") }

// maxFaults is how many faults are listed.
const maxFaults = 50

type fault struct {
	at      place
	message string
	// denied is true if the entry may be right, and the caller lacks a role for it.
	denied bool
}

// faults collects what is wrong with the files, so that one run reports all of it.
type faults struct {
	places places
	list   []fault
}

func (f *faults) add(path, format string, args ...any) {
	f.addAt(f.places.of(path), path, format, args...)
}

func (f *faults) addAt(at place, path, format string, args ...any) {
	f.list = append(f.list, fault{at: at, message: strings.TrimPrefix(path+": ", ": ") + fmt.Sprintf(format, args...)})
}

// accepts reports whether a check of an entry has passed. If not, it adds the check's faults.
func (f *faults) accepts(entry string, err error) bool {
	switch refusal, ok := problem.As(err); {
	case err == nil:
		return true
	case !ok || len(refusal.Fields) == 0:
		f.add(entry, "%v", err)
		f.list[len(f.list)-1].denied = problem.Is(err, problem.Forbidden)
	default:
		for _, field := range refusal.Fields {
			f.add(join(entry, strings.TrimPrefix(field.Name, "deployment.")), "%s", field.Message)
		}
	}
	return false
}

// err returns the faults in the order of the files, or nil if there are none.
func (f *faults) err() error {
	if len(f.list) == 0 {
		return nil
	}
	slices.SortStableFunc(f.list, func(a, b fault) int {
		return cmp.Or(strings.Compare(a.at.file, b.at.file), a.at.line-b.at.line, strings.Compare(a.message, b.message))
	})
	// Several deployments can find the same fault in a variable set.
	f.list = slices.Compact(f.list)
	kind := problem.Forbidden
	lines := []string{"Nothing was changed."}
	for i, fault := range f.list {
		if !fault.denied {
			kind = problem.Invalid
		}
		if i < maxFaults {
			lines = append(lines, fmt.Sprintf("%s: %s", fault.at, fault.message))
		}
	}
	if len(f.list) > maxFaults {
		lines = append(lines, fmt.Sprintf("and %d more", len(f.list)-maxFaults))
	}
	return problem.New(kind, "invalid_file", "%s", strings.Join(lines, "\n"))
}
