// Package profile says which provider a stateless configuration may use, and which variables the service sets.
package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
)

// Profile restricts configurations to one provider.
type Profile struct {
	// Provider is a source address, such as OctopusDeploy/octopusdeploy.
	Provider string `json:"provider"`
	// Version is the provider version that is always used, whatever a configuration asks for.
	Version string `json:"version"`
	// TypePrefix is the required start of every resource type and data source type.
	TypePrefix string `json:"type_prefix"`
	// ProviderArguments lists the arguments that a provider block may set. Do not list any that decides where the
	// provider connects to.
	ProviderArguments []string `json:"provider_arguments"`
	// SpaceVariable names the variable that is set to a request's space_id.
	SpaceVariable string `json:"space_variable"`
	// EmptyVariables names the variables that are set to "", so that the provider falls back to its environment.
	EmptyVariables []string `json:"empty_variables"`
}

// Octopus returns the default profile.
func Octopus() Profile {
	return Profile{
		Provider:          "OctopusDeploy/octopusdeploy",
		Version:           "1.18.2",
		TypePrefix:        "octopusdeploy_",
		ProviderArguments: []string{"space_id"},
		SpaceVariable:     "octopus_space_id",
		EmptyVariables:    []string{"octopus_apikey", "octopus_server"},
	}
}

// Parse reads a profile from JSON. The type prefix defaults to the provider's name followed by an underscore.
func Parse(data []byte) (Profile, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return Profile{}, err
	}
	var p Profile
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return Profile{}, fmt.Errorf(`write a JSON object like {"provider": "acme/widgets", "version": "1.2.3"}: %w`, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Profile{}, errors.New("something follows the profile's closing brace; remove it")
	}
	if p.TypePrefix == "" {
		p.TypePrefix = strings.ToLower(path.Base(p.Provider)) + "_"
	}
	return p, p.Check()
}

var (
	sourcePattern  = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][A-Za-z0-9-]*/[A-Za-z0-9][A-Za-z0-9-]*$`)
	versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	prefixPattern  = regexp.MustCompile(`^[a-z][a-z0-9-]*_[a-z0-9_]*$`)
	namePattern    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
)

// Check returns all the errors in the profile. The fields of a valid profile can be written into HCL and paths without
// escaping.
func (p Profile) Check() error {
	var faults []error
	expect := func(pattern *regexp.Regexp, field, value, example string) {
		if !pattern.MatchString(value) {
			faults = append(faults, fmt.Errorf("%s is %q; write it like %s", field, value, example))
		}
	}
	example := Octopus()
	expect(sourcePattern, "provider", p.Provider, example.Provider)
	expect(versionPattern, "version", p.Version, example.Version)
	expect(prefixPattern, "type_prefix", p.TypePrefix, example.TypePrefix)
	for name := range p.Variables("") {
		expect(namePattern, "a variable's name", name, example.SpaceVariable)
	}
	return errors.Join(faults...)
}

// LocalName returns the name that a configuration uses for the provider. The engine infers it from a resource's type.
func (p Profile) LocalName() string {
	name, _, _ := strings.Cut(p.TypePrefix, "_")
	return name
}

// Variables returns the values that the service sets, by variable name. Each has an effect only if the configuration
// declares that variable.
func (p Profile) Variables(spaceID string) map[string]string {
	values := map[string]string{}
	for _, name := range p.EmptyVariables {
		values[name] = ""
	}
	if p.SpaceVariable != "" {
		values[p.SpaceVariable] = spaceID
	}
	return values
}
