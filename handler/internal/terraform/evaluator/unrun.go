package evaluator

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

var (
	// nearCheck matches the names that were probably meant as a check, such as denyDelete or violations.
	nearCheck = regexp.MustCompile(`^(?i:deny|denied|violation|warn)`)
	// queried holds the names that HCP Terraform's policy sets and opa exec commonly ask for.
	queried = []string{"allow", "authz", "rule"}
)

// unrunRules warns of rules that look like a verdict, but that are no check and that no other rule reads.
func unrunRules(compiler *ast.Compiler, checks []check) []string {
	checked := map[string]bool{}
	for _, c := range checks {
		checked[c.ref[:len(c.ref)-1].String()] = true
	}
	var warnings []string
	seen := map[string]bool{}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		module := compiler.Modules[file]
		for _, rule := range module.Rules {
			name := strings.TrimPrefix(module.Package.Path.Extend(rule.Head.Ref().GroundPrefix()).String(), "data.")
			last := name[strings.LastIndexByte(name, '.')+1:]
			// Beside a check, allow is usually no more than count(deny) == 0.
			verdict := nearCheck.MatchString(last) || slices.Contains(queried, last) && !checked[module.Package.Path.String()]
			if !verdict || seen[name] || isTestFile(file) || checkName.MatchString(ruleName(rule)) ||
				len(rule.Head.Args) > 0 || isLiteral(rule) || isRead(compiler, rule) {
				continue
			}
			seen[name] = true
			warnings = append(warnings, fmt.Sprintf("%s defines %s, which is never run. Name it deny, violation or warn, "+
				"or have such a rule read it.", place(rule.Location), name))
		}
	}
	return warnings
}

func isRead(compiler *ast.Compiler, rule *ast.Rule) bool {
	for dependent := range compiler.Graph.Dependents(rule) {
		if reader, ok := dependent.(*ast.Rule); ok && !isTestFile(reader.Location.File) {
			return true
		}
	}
	return false
}
