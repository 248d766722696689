package discover

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/cli/tenantfile"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// yaml returns the file for plangate sync. What a deployment needs is a comment above it. A blocked deployment is a
// comment itself, so that sync cannot create it before a person has looked.
func (s *search) yaml() ([]byte, error) {
	const section = "deployments:\n"
	out := bytes.NewBufferString(section)
	for _, c := range s.candidates {
		file, err := tenantfile.Marshal(tenantfile.Config{
			Deployments: map[string]deployment.New{c.name: {Definition: c.Definition}},
		})
		if err != nil {
			return nil, err
		}
		for _, need := range c.needs {
			fmt.Fprintf(out, "  # NEEDS: %s\n", report.Printable(need))
		}
		for line := range strings.Lines(strings.TrimPrefix(string(file), section)) {
			if c.blocked {
				line = "  # " + strings.TrimPrefix(line, "  ")
			}
			out.WriteString(line)
		}
	}
	return out.Bytes(), nil
}

// report says what was found, for a person.
func (s *search) report() string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.WriteString(report.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	count := map[string]int{}
	for _, c := range s.candidates {
		count[c.status()]++
		facts := []string{cmp.Or(c.root.Dir, "."), strings.TrimSpace(c.Engine.Name + " " + c.Engine.Version), c.blob()}
		line("%-8s  %s (%s)", c.status(), c.name, strings.Join(slices.DeleteFunc(facts, isEmpty), ", "))
		for _, need := range c.needs {
			line("          - %s", need)
		}
	}
	list := func(heading string, names []string) {
		if len(names) > 0 {
			line("")
			line("%s (%d):", heading, len(names))
		}
		for _, name := range names {
			line("  %s", cmp.Or(name, "."))
		}
	}
	for _, k := range []kind{example, uncalled, linked, terragrunt, unclear} {
		list(string(k), s.ofKind(k))
	}
	list("Variable and backend files that no deployment uses", slices.Sorted(maps.Keys(s.unused)))
	list("Projects in "+atlantisFile+" without configuration", s.emptyProjects())
	line("")
	line("Found %s and %s. %s: %d ready, %d with needs, %d left out as comments.",
		wording.Count(len(s.ofKind(root)), "root module"), wording.Count(len(s.ofKind(child)), "child module"),
		wording.Count(len(s.candidates), "deployment"), count[ready], count[needs], count[leftOut])
	if missing := s.missingFlags(); len(missing) > 0 && len(s.candidates) > 0 {
		line("Every deployment also needs what the clone does not say: %s.", strings.Join(missing, ", "))
	}
	return out.String()
}

func isEmpty(text string) bool { return text == "" }

// The statuses of a candidate.
const (
	ready   = "ready"
	needs   = "needs"
	leftOut = "left out"
)

func (c *candidate) status() string {
	switch {
	case c.blocked:
		return leftOut
	case len(c.needs) > 0:
		return needs
	}
	return ready
}

func (s *search) emptyProjects() []string {
	var empty []string
	dirs := slices.Collect(maps.Keys(s.directories))
	for _, p := range s.atlantis.Projects {
		if !slices.ContainsFunc(dirs, p.covers) {
			empty = append(empty, p.Dir)
		}
	}
	return empty
}
