package tenantfile

import (
	"cmp"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/step"
)

func stepEntry(s step.Step) step.New { return step.New{Settings: s.Settings} }

func (c *comparison) compareSteps() {
	refusal := c.caller.Require(access.Admin)
	for name, want := range sorted(c.files.Steps) {
		settings, err := want.Complete()
		if !c.accepts(steps.entry(name), cmp.Or(checkName(name), err)) {
			continue
		}
		want = step.New{Name: name, Settings: settings}
		change := steps.create(name, want)
		if current, exists := c.steps[name]; exists {
			change = steps.change(Update, name, differences(stepEntry(current), want),
				steps.put(name, current.Edition, settings))
		}
		change.control = true
		c.propose(change, refusal)
	}
	for name, current := range unlisted(c, c.steps, c.files.Steps) {
		change := steps.remove(name, current.Edition)
		change.control = true
		c.propose(change, refusal)
	}
}

// requireSteps adds a fault for each step of an entry that does not exist after the sync. It reports whether the
// creation of one of them is held.
func (c *comparison) requireSteps(entry string, names []string) (awaited bool) {
	for i, name := range names {
		requireRecord(c, fmt.Sprintf("%s.steps[%d]", entry, i), steps, name, c.steps, c.files.Steps)
		awaited = awaited || c.awaits(steps.kind, name)
	}
	return awaited
}
