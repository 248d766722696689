package evaluator

import (
	"regexp"
	"strings"
)

// addressLike matches a dotted name with instance keys, such as module.net["eu west"].aws_vpc.main[0].tags.
var addressLike = regexp.MustCompile(`[\pL_][\pL\pN_-]*(?:\.[\pL_][\pL\pN_-]*|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+`)

// addresses is the set of resource addresses in a plan.
type addresses map[string]bool

func addressesOf(document map[string]any) addresses {
	changes, _ := document["resource_changes"].([]any)
	known := make(addresses, len(changes))
	for _, change := range changes {
		entry, _ := change.(map[string]any)
		if address, ok := entry["address"].(string); ok {
			known[address] = true
		}
	}
	return known
}

// namedIn returns the address of the resource that a message mentions, or "" unless it mentions exactly one. Policies
// that were written for conftest give the address only in their message, and a waiver needs an address to match.
func (known addresses) namedIn(message string) string {
	named := ""
	for _, candidate := range addressLike.FindAllString(message, -1) {
		for candidate != "" && !known[candidate] {
			candidate = candidate[:max(0, strings.LastIndexByte(candidate, '.'))]
		}
		if candidate == "" || candidate == named {
			continue
		}
		if named != "" {
			return ""
		}
		named = candidate
	}
	return named
}
