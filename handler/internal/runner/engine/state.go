package engine

import (
	"encoding/json"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// State is what a runner needs to know of the state.
type State struct {
	// Managed counts the managed objects, deposed ones included.
	Managed int
	// Outputs holds the values of the root outputs by name, decoded with numbers as [json.Number].
	Outputs map[string]any
	// Sensitive reports, by output name, whether an output is declared sensitive or may contain a sensitive value.
	Sensitive map[string]bool
	// Secrets holds every string and number in a sensitive attribute, or in an output that is wholly sensitive.
	Secrets []string

	// Objects holds the resources and data sources by address, without the deposed ones.
	Objects map[string]Object

	addresses map[string]bool
	// byReference holds the attributes of resources and data sources under the name that code uses for them, such as
	// data.TYPE.NAME. Objects from all modules are mixed together.
	byReference map[string][]map[string]any
}

// Object is a resource or a data source in the state.
type Object struct {
	Type   string
	Values map[string]any
	// Marks has the same shape as Values, and is true wherever a value is sensitive.
	Marks  any
	IsData bool
}

// Has reports whether the state holds a managed object at address.
func (s *State) Has(address string) bool { return s.addresses[address] }

func newState(shown *tfjson.State, fromRepository bool) *State {
	state := &State{
		Outputs: map[string]any{}, Sensitive: map[string]bool{}, addresses: map[string]bool{},
		Objects: map[string]Object{}, byReference: map[string][]map[string]any{},
	}
	if shown == nil || shown.Values == nil {
		return state
	}
	values := shown.Values
	for name, output := range values.Outputs {
		state.Outputs[name] = output.Value
		if fromRepository || !rootmodule.IsPlainOutput(name) {
			state.Sensitive[name] = output.Sensitive
			state.addMarked(output.Value, output.Sensitive)
			continue
		}
		mark := values.Outputs[rootmodule.MarkOutput(name)]
		state.Sensitive[name] = mark == nil || mark.Value != false
		// Only a string is recorded as a secret. The mark of an object or a list does not say which part is sensitive.
		if text, isText := output.Value.(string); isText && mark != nil {
			state.addMarked(text, mark.Value)
		}
	}
	if values.RootModule != nil {
		state.addModule(values.RootModule)
	}
	return state
}

func (s *State) addModule(module *tfjson.StateModule) {
	for _, resource := range module.Resources {
		name := resource.Type + "." + resource.Name
		if resource.Mode == tfjson.ManagedResourceMode {
			s.Managed++
			s.addresses[resource.Address] = true
		} else {
			name = "data." + name
		}
		s.byReference[name] = append(s.byReference[name], resource.AttributeValues)
		var marks any
		if json.Unmarshal(resource.SensitiveValues, &marks) == nil {
			s.addMarked(resource.AttributeValues, marks)
		}
		if resource.DeposedKey == "" {
			s.Objects[resource.Address] = Object{
				Type: resource.Type, Values: resource.AttributeValues, Marks: marks,
				IsData: resource.Mode == tfjson.DataResourceMode,
			}
		}
	}
	for _, child := range module.ChildModules {
		s.addModule(child)
	}
}

// appendAttribute appends the strings and numbers in the attribute that a reference points to. names holds the
// dot-separated parts of the reference.
func (s *State) appendAttribute(texts, names []string) []string {
	for i, attribute := range names {
		for _, object := range s.byReference[strings.Join(names[:i], ".")] {
			texts = rootmodule.AppendTexts(texts, object[attribute])
		}
	}
	return texts
}

// addMarked adds the sensitive parts of value to s.Secrets. marks has the same shape as value, and is true wherever
// value is sensitive.
func (s *State) addMarked(value, marks any) {
	switch marks := marks.(type) {
	case bool:
		if marks {
			s.Secrets = rootmodule.AppendTexts(s.Secrets, value)
		}
	case map[string]any:
		object, _ := value.(map[string]any)
		for name, mark := range marks {
			s.addMarked(object[name], mark)
		}
	case []any:
		list, _ := value.([]any)
		for i := range min(len(list), len(marks)) {
			s.addMarked(list[i], marks[i])
		}
	}
}
