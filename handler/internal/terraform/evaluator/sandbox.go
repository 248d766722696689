package evaluator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// forbidden lists the built-in functions that a policy may not call, each with what it could reach.
var forbidden = map[string]string{
	"http.send":                   "the network",
	"net.lookup_ip_addr":          "the network",
	"opa.runtime":                 "the host's environment",
	"json.match_schema":           "files and the network, through $ref",
	"json.verify_schema":          "files and the network, through $ref",
	"parse_combined_config_files": "files",
}

// functions holds the functions that this package adds to Rego.
var functions = func() map[string]*topdown.Builtin {
	all := maps.Clone(conftestFunctions)
	all[narrow.Decl.Name] = narrow
	return all
}()

var capabilities = sync.OnceValue(func() *ast.Capabilities {
	allowed := ast.CapabilitiesForThisVersion()
	allowed.AllowNet = []string{}
	allowed.Builtins = slices.DeleteFunc(allowed.Builtins, func(b *ast.Builtin) bool { return forbidden[b.Name] != "" })
	for _, function := range functions {
		allowed.Builtins = append(allowed.Builtins, function.Decl)
	}
	return allowed
})

func newCompiler() *ast.Compiler {
	return ast.NewCompiler().WithCapabilities(capabilities()).WithDefaultRegoVersion(ast.RegoV0)
}

func explainForbidden(message string) string {
	name := strings.TrimPrefix(message, "undefined function ")
	if reaches := forbidden[name]; reaches != "" {
		return fmt.Sprintf("%s is not available, because it can reach %s. Put what the policy needs in a data file.",
			name, reaches)
	}
	return message
}
