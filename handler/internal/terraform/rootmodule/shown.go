package rootmodule

import "strings"

// ShownName undoes [Output.RootName] for people: it returns RESOURCE.OUTPUT, given the names of the Resources by their
// addresses. Any other name stays as it is.
func ShownName(rootName string, resources map[string]string) string {
	// A key may hold the separator too.
	for i := range len(rootName) {
		output, separated := strings.CutPrefix(rootName[i:], "__")
		if resource := resources["module."+rootName[:i]]; separated && resource != "" {
			return resource + "." + strings.TrimSuffix(output, sensitiveSuffix)
		}
	}
	return rootName
}

// ShowOutput puts the [ShownName] into a message about an address, if that is a root output's.
func ShowOutput(message, address string, resources map[string]string) string {
	rootName, isOutput := strings.CutPrefix(address, "output.")
	if shown := ShownName(rootName, resources); isOutput && shown != rootName {
		return strings.Replace(message, address, "the output "+shown, 1)
	}
	return message
}
