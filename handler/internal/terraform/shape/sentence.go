package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

const (
	maxClauses    = 5
	maxNamedPaths = 3
)

var verbs = map[plan.Action]string{
	plan.Delete: "deletes", plan.Replace: "replaces", plan.Forget: "forgets", invoke: "runs", plan.Update: "updates",
	plan.Create: "adds", plan.Import: "imports", plan.Move: "moves", deferred: "leaves to a later plan",
}

// Describe says what a plan of this shape does. The changes are sorted by danger, so a shortened sentence leaves out
// the least dangerous ones.
func (s Shape) Describe() string {
	if len(s.Changes) == 0 {
		return "changes nothing"
	}
	if s.Changes[0].Action == outputOnly {
		return "changes only outputs"
	}
	var clauses []string
	for _, c := range s.Changes[:min(len(s.Changes), maxClauses)] {
		clauses = append(clauses, c.clause())
	}
	rest := 0
	for _, c := range s.Changes[len(clauses):] {
		rest += c.Count
	}
	if rest > 0 {
		clauses = append(clauses, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(clauses, "; ")
}

func (c Change) clause() string {
	clause := fmt.Sprintf("%s %d %.100s", verbs[c.Action], c.Count, c.Type)
	switch {
	case len(c.ReplacePaths) > 0:
		return clause + " because of " + enumerate(c.ReplacePaths)
	case c.Action == plan.Update && len(c.RemovedPaths) > 0:
		return clause + " in " + enumerate(c.Paths) + ", removing " + enumerate(c.RemovedPaths)
	case c.Action == plan.Update && len(c.Paths) > 0:
		return clause + " in " + enumerate(c.Paths)
	default:
		return clause
	}
}

func enumerate(paths []string) string {
	named := slices.Clone(paths[:min(len(paths), maxNamedPaths)])
	for i, path := range named {
		named[i] = fmt.Sprintf("%.60s", path)
	}
	if more := len(paths) - len(named); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), more)
	}
	return strings.Join(named, ", ")
}
