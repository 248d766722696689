package rootmodule

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Overrides are the settings that Plangate adds to a root module from a repository, through override files.
type Overrides struct {
	// Backend replaces the root module's backend or cloud block. It is empty if no state is opened.
	Backend string
	// SensitiveVariables and SensitiveOutputs are made sensitive, whatever the root module declares.
	SensitiveVariables, SensitiveOutputs []string
	SignIns                              []SignIn
	// Credentials holds, by alias and provider argument, the values that [SignIn.Credentials] names.
	Credentials map[string]map[string]string
}

// SignIn makes one aliased provider block of a root module sign in with a connection.
type SignIn struct {
	// Provider is the block's label.
	Provider string `json:"provider"`
	Alias    string `json:"alias"`
	// Settings are arguments that are not secret.
	Settings map[string]json.RawMessage `json:"settings,omitempty"`
	// Credentials names the arguments whose values come with the operation's credentials.
	Credentials []string `json:"credentials,omitempty"`
}

func checkBackend(backend string) error {
	if backend != "azurerm" && backend != "local" {
		return fmt.Errorf("%.40q is not a backend that this runner knows: use the same version as the service", backend)
	}
	return nil
}

// Render returns the files to add to a root module. existing lists the names in the module's directory.
//
// The override file that sorts last wins, so the new names start with the last existing name. That also keeps a .tofu
// file from replacing them, because such a file would have to sort later still.
func (o Overrides) Render(existing []string) (Root, error) {
	r := &renderer{env: map[string]string{}, variableNames: names{}}
	if o.Backend != "" {
		r.check("backend", checkBackend(o.Backend))
		writeBlock(&r.main, "terraform", "backend "+quote(o.Backend)+" {}")
	}
	for _, name := range o.SensitiveVariables {
		writeBlock(&r.main, "variable "+quote(name), "sensitive = true")
	}
	for _, name := range o.SensitiveOutputs {
		writeBlock(&r.main, "output "+quote(name), "sensitive = true")
	}
	for _, signIn := range o.SignIns {
		r.signIn(signIn, o.Credentials[signIn.Alias])
	}
	stem := slices.Max(append([]string{"plangate"}, existing...))
	return Root{Env: r.env, Files: map[string][]byte{
		stem + "_override.tf":  hclwrite.Format([]byte(r.main.String())),
		stem + "_variables.tf": hclwrite.Format([]byte(r.variables.String())),
	}}, r.faults.Err()
}

func (r *renderer) signIn(s SignIn, credentials map[string]string) {
	field := "aliases." + s.Alias
	lines := []string{"alias = " + quote(s.Alias)}
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		var value ctyjson.SimpleJSONValue
		if r.check(field, CheckIdentifier(name)) && r.check(field, json.Unmarshal(s.Settings[name], &value)) {
			lines = append(lines, name+" = "+string(hclwrite.TokensForValue(value.Value).Bytes()))
		}
	}
	for _, name := range s.Credentials {
		r.check(field, CheckIdentifier(name))
		// Unused credentials are set to "". Otherwise the provider would read the default connection's from the
		// environment.
		expression := `""`
		if value := credentials[name]; value != "" {
			expression = r.ephemeral("plangate__"+s.Alias+"__"+name, value)
		}
		lines = append(lines, name+" = "+expression)
	}
	writeBlock(&r.main, "provider "+quote(s.Provider), lines...)
}
