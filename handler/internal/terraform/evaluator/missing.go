package evaluator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// referenceOnLine identifies a reference in the bundle by its text and its line.
type referenceOnLine struct {
	line
	text string
}

func locateReference(reference *ast.Term) referenceOnLine {
	return referenceOnLine{lineOf(reference.Location), reference.String()}
}

// missingRead is a reference to data that the bundle does not define.
type missingRead struct {
	// name says what is missing, such as data.config.denied or data[_].denied.
	name     string
	location *ast.Location
}

// missingDataWarnings warns of references to data that the bundle does not define. The usual cause is a forgotten data
// file or a misspelt name. If the first key under data exists, a missing key below it may be optional, so it is
// reported only if it keeps a check from ever firing.
func (p *Program) missingDataWarnings() []string {
	reads := slices.SortedFunc(maps.Values(p.disablingReads), func(a, b missingRead) int {
		return cmp.Or(a.location.Compare(b.location), strings.Compare(a.name, b.name))
	})
	for _, read := range p.usage.data {
		if name, missing := p.isMissing(read.ref); missing && p.data[read.path[0]] == nil {
			reads = append(reads, missingRead{name, read.location})
		}
	}
	var warnings []string
	seen := map[string]bool{}
	for _, read := range reads {
		if !seen[read.name] {
			seen[read.name] = true
			warnings = append(warnings, fmt.Sprintf(
				"%s reads %s, which no file of the bundle defines. Rules that depend on it may never fire.",
				fileAndLine(read.location), read.name))
		}
	}
	return warnings
}

// isMissing reports whether no data file and no rule defines a reference under data, whatever values its variables
// take. The name is the reference up to its last literal key.
func (p *Program) isMissing(ref ast.Ref) (name string, missing bool) {
	for len(ref) > 1 && !isKey(ref[len(ref)-1]) {
		ref = ref[:len(ref)-1]
	}
	if len(ref) == 1 || ref[1].Equal(ast.StringTerm("conftest")) || mayHold(p.data, ref[1:]) {
		return "", false
	}
	pattern := ref.Copy()
	for i, step := range ref[1:] {
		if !isKey(step) {
			pattern[i+1] = ast.VarTerm(ast.Wildcard.String())
		}
	}
	return pattern.String(), len(p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) == 0
}

func isKey(step *ast.Term) bool {
	_, isText := step.Value.(ast.String)
	return isText
}

// mayHold reports whether following the steps from value can succeed for some values of their variables. A variable
// that ranges over an empty collection counts as a success, because nothing is misspelt there.
func mayHold(value any, steps ast.Ref) bool {
	if len(steps) == 0 {
		return true
	}
	object, _ := value.(map[string]any)
	if key, isText := steps[0].Value.(ast.String); isText {
		child, found := object[string(key)]
		return found && mayHold(child, steps[1:])
	}
	children, isList := value.([]any)
	if !isList {
		children = slices.Collect(maps.Values(object))
	}
	return len(children) == 0 || slices.ContainsFunc(children, func(child any) bool { return mayHold(child, steps[1:]) })
}
