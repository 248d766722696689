package tfconfig

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const maxFaults = 10

// Fault is an error in a configuration file.
type Fault struct {
	// At is "file" or "file:line".
	At, Message string
	// More is the number of faults that were left out. It is set only in the last entry of a truncated list, and that
	// entry has no location.
	More int
}

// Faults collects the errors in a module's files, so that the author sees several at once.
type Faults []Fault

func (f *Faults) add(where, format string, args ...any) {
	if len(*f) >= maxFaults {
		f.leaveOut(1)
		return
	}
	*f = append(*f, Fault{At: where, Message: fmt.Sprintf("%.500s", fmt.Sprintf(format, args...))})
}

func (f *Faults) addAll(others Faults) {
	for _, fault := range others {
		if fault.More > 0 {
			f.leaveOut(fault.More)
		} else {
			f.add(fault.At, "%s", fault.Message)
		}
	}
}

// leaveOut counts faults that do not fit in a full list.
func (f *Faults) leaveOut(count int) {
	if len(*f) > maxFaults {
		count += (*f)[maxFaults].More
	}
	*f = append((*f)[:maxFaults], Fault{Message: MoreFaults(count), More: count})
}

// MoreFaults returns the sentence that ends a truncated list of faults.
func MoreFaults(count int) string {
	if count == 1 {
		return "There is 1 more fault."
	}
	return fmt.Sprintf("There are %d more faults.", count)
}

// report records the errors among diags, and returns true if there were none.
func (f *Faults) report(where string, diags hcl.Diagnostics) bool {
	for _, d := range diags {
		if d.Subject != nil {
			where = position(*d.Subject)
		}
		if d.Severity == hcl.DiagError {
			f.add(where, "%s. %s", d.Summary, d.Detail)
		}
	}
	return !diags.HasErrors()
}

// Err returns the faults as one problem, or nil if there are none.
func (f *Faults) Err() error {
	if len(*f) == 0 {
		return nil
	}
	lines := make([]string, len(*f))
	for i, fault := range *f {
		lines[i] = strings.TrimPrefix(fault.At+": "+fault.Message, ": ")
	}
	return problem.New(problem.Invalid, "invalid_module",
		"The module cannot be read. Fix this, commit it, and add the version again.\n%s", strings.Join(lines, "\n"))
}

// CheckVariableFile returns the faults in the syntax of a .tfvars or .tfvars.json file.
func CheckVariableFile(name string, data []byte) Faults {
	p := parser{sources: map[string][]byte{}}
	p.variableFile(name, data)
	return p.Faults
}

// variableFile returns a variable file's body, or nil if it cannot be parsed.
func (p *parser) variableFile(name string, data []byte) hcl.Body {
	body := p.parse(name, data)
	if body != nil {
		_, diags := body.JustAttributes()
		p.report(name, diags)
	}
	return body
}
