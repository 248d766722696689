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
	// nearCheck matches names that were probably meant to be the name of a check, such as denyDelete or violations.
	nearCheck = regexp.MustCompile(`^(?i:deny|denied|violation|warn)`)
	// commonlyQueried holds the rule names that HCP Terraform's policy sets and opa exec commonly query.
	commonlyQueried = []string{"allow", "authz", "rule"}
)

// unusedRuleWarnings warns of rules that look as if they decide the verdict, but are never run: they are not checks,
// and no other rule reads them.
func unusedRuleWarnings(compiler *ast.Compiler, checks []check) []string {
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
			// In a package that has a check, allow is usually just count(deny) == 0, so nothing is lost by not running
			// it.
			isEntryPoint := slices.Contains(commonlyQueried, last) && !checked[module.Package.Path.String()]
			looksLikeVerdict := isEntryPoint || nearCheck.MatchString(last)
			if !looksLikeVerdict || seen[name] || isTestFile(file) {
				continue
			}
			isFunctionOrData := len(rule.Head.Args) > 0 || isLiteral(rule)
			if isFunctionOrData || checkName.MatchString(ruleName(rule)) || isRead(compiler, rule) {
				continue
			}
			seen[name] = true
			warnings = append(warnings, fmt.Sprintf("%s defines %s, which is never run. Name it deny, violation or warn, "+
				"or have such a rule read it.", fileAndLine(rule.Location), name))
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
