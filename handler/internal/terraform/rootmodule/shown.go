package rootmodule

import "strings"

// DisplayName converts a name from [Output.RootName] into RESOURCE.OUTPUT, for people to read. resources holds the
// Resources' names by address. Any other name is returned unchanged.
func DisplayName(rootName string, resources map[string]string) string {
	// Every position is tried, because a key may itself contain the separator.
	for i := range len(rootName) {
		output, separated := strings.CutPrefix(rootName[i:], "__")
		if resource := resources["module."+rootName[:i]]; separated && resource != "" {
			return resource + "." + strings.TrimSuffix(output, sensitiveSuffix)
		}
	}
	return rootName
}

// ShowOutput replaces address in a message with its [DisplayName], if the address is that of a root output.
func ShowOutput(message, address string, resources map[string]string) string {
	rootName, isOutput := strings.CutPrefix(address, "output.")
	if shown := DisplayName(rootName, resources); isOutput && shown != rootName {
		return strings.Replace(message, address, "the output "+shown, 1)
	}
	return message
}
