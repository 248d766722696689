package rootmodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	maxAddress = 1024
	maxDepth   = 64
)

var (
	identifierShape = regexp.MustCompile(`^[\pL_][\pL\pM\pN_-]*$`)

	providerMetaArguments = []string{
		"alias", "version", "for_each", "count", "depends_on", "source", "lifecycle", "locals", "dynamic", "_",
	}
	moduleMetaArguments = []string{
		"source", "version", "providers", "for_each", "count", "depends_on", "lifecycle", "locals", "_",
	}
)

func isIdentifier(name string) bool {
	return identifierShape.MatchString(name) && hclsyntax.ValidIdentifier(name)
}

// CheckIdentifier returns an error unless name can be a Resource's key or an alias's name.
func CheckIdentifier(name string) error {
	if !isIdentifier(name) {
		return fmt.Errorf("%.80q is not an identifier: use letters, digits, _ and -, starting with a letter", name)
	}
	return nil
}

func checkArgument(name string, reserved []string) error {
	if slices.Contains(reserved, name) {
		return fmt.Errorf("%q is a meta-argument, which only Plangate may set: remove it", name)
	}
	return CheckIdentifier(name)
}

// CheckSettings returns the faults of an alias's provider settings, each under the setting's name.
func CheckSettings(settings map[string]json.RawMessage) problem.Fields {
	var faults problem.Fields
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := checkArgument(name, providerMetaArguments); err != nil {
			faults.Add(name, "%v", err)
		} else if _, err := decodeValue(settings[name]); err != nil {
			faults.Add(name, "%v", err)
		}
	}
	return faults
}

// CheckResourceAddress returns an error unless text is the address of a resource, or of an instance, in a Resource.
func CheckResourceAddress(text string) error {
	_, err := parseResourceAddress(text)
	return err
}

// CheckAnyResourceAddress is like [CheckResourceAddress], but also accepts a resource in the root module itself.
func CheckAnyResourceAddress(text string) error {
	if CheckResourceAddress("module.root."+text) != nil {
		return fmt.Errorf(`%.200q is not the address of a managed resource, such as azurerm_subnet.main["web"]`, text)
	}
	return nil
}

type address struct {
	traversal hcl.Traversal
	// isResource is false for the address of a module.
	isResource bool
}

// String rebuilds the address from its parsed parts, so that nothing but an address can reach the configuration.
func (a address) String() string { return string(hclwrite.TokensForTraversal(a.traversal).Bytes()) }

func parseResourceAddress(text string) (address, error) {
	parsed, err := parseAddress(text)
	if err == nil && !parsed.isResource {
		err = fmt.Errorf("%q is a module: name a resource in it, as in module.network.azurerm_subnet.main", text)
	}
	return parsed, err
}

// parseAddress parses an address inside a Resource, which starts with "module.".
func parseAddress(text string) (address, error) {
	parsed, err := parseStateAddress(text)
	if err == nil && stepName(parsed.traversal, 0) != "module" {
		err = errNoAddress(text)
	}
	return parsed, err
}

func errNoAddress(text string) error {
	return fmt.Errorf(`%q is not an address such as module.network.azurerm_subnet.main["web"]`, text)
}

// parseStateAddress parses any address that a state can hold. An adopted state can have resources in its root module.
func parseStateAddress(text string) (address, error) {
	if len(text) > maxAddress {
		return address{}, fmt.Errorf("an address has at most %d bytes", maxAddress)
	}
	bad := errNoAddress(text)
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return address{}, bad
	}
	// An address is pairs of names, each with an optional index: module.KEY any number of times, then TYPE.NAME.
	parsed := address{traversal: traversal}
	for i := 0; i < len(traversal); {
		kind := stepName(traversal, i)
		if parsed.isResource || kind == "" || stepName(traversal, i+1) == "" {
			return address{}, bad
		}
		if kind == "data" || kind == "ephemeral" {
			return address{}, errors.New("only managed resources are imported, moved or replaced, not data sources")
		}
		parsed.isResource = kind != "module"
		i += 2
		if i < len(traversal) && isInstanceKey(traversal[i]) {
			i++
		}
	}
	return parsed, nil
}

func stepName(traversal hcl.Traversal, i int) string {
	if i < len(traversal) {
		switch step := traversal[i].(type) {
		case hcl.TraverseRoot:
			return step.Name
		case hcl.TraverseAttr:
			return step.Name
		}
	}
	return ""
}

func isInstanceKey(step hcl.Traverser) bool {
	index, ok := step.(hcl.TraverseIndex)
	if !ok || index.Key.Type() == cty.String {
		return ok
	}
	number := index.Key.AsBigFloat()
	return number.IsInt() && number.MantExp(nil) < 32
}
