// Command tagdata writes the built-in guardrails' data on which resource types can carry tags, and where.
// docs/development.md says how to get its inputs.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
)

const (
	azureFile  = "policy/builtin/required-tags/azure_tags.json"
	placesFile = "policy/lib/tag_places.json"
)

func main() {
	azapi := flag.String("azapi", "", "a checkout of github.com/Azure/terraform-provider-azapi")
	schemas := flag.String("schemas", "", "the output of `providers schema -json` for aws, azurerm and google")
	versions := flag.String("versions", "", "the versions of that input, such as \"azapi 2.12.0\"")
	flag.Parse()
	if err := run(*azapi, *schemas, *versions); err != nil {
		fmt.Fprintln(os.Stderr, "tagdata:", err)
		os.Exit(1)
	}
}

func run(azapi, schemas, versions string) error {
	if versions == "" || (azapi == "") == (schemas == "") {
		return errors.New("give -versions, and either -azapi or -schemas")
	}
	if azapi != "" {
		types, err := azureTypes(azapi)
		if err != nil {
			return err
		}
		return write(azureFile, types, "Microsoft's Azure type definitions (github.com/Azure/bicep-types-az, MIT), "+
			"as embedded in "+versions+" (github.com/Azure/terraform-provider-azapi, MPL-2.0)")
	}
	types, err := unusualPlaces(schemas)
	if err != nil {
		return err
	}
	return write(placesFile, types, "The schemas of HashiCorp's providers "+versions+" (MPL-2.0)")
}

// write puts each key on a line of its own, with no indentation, which keeps both the file and its diffs small.
func write(file string, types any, source string) error {
	text, err := json.MarshalIndent(
		map[string]any{"generated_by": "scripts/tagdata", "source": source, "types": types}, "", "")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o600)
}

func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
