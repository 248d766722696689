package tfconfig

import (
	"path"

	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

// Code lists the places where the module runs something other than ordinary provider operations, such as provisioners.
func (m Module) Code() []resolution.Code {
	var found []resolution.Code
	for _, r := range m.Resources {
		name := "a removed block"
		if r.Type != "" {
			name = r.QualifiedType() + "." + r.Name
		}
		for _, p := range r.Provisioners {
			found = append(found, resolution.Code{Kind: "provisioner", Name: p.Label + " in " + name, At: p.At})
		}
		if kind := codeKind(r, m.Providers[r.Provider]); kind != "" {
			found = append(found, resolution.Code{Kind: kind, Name: name, At: r.At})
		}
	}
	return found
}

// runsProgram reports whether the resource runs an external program. It looks at the provider's source, because a
// module can give a provider any local name.
func (r Resource) runsProgram(p Provider) bool {
	provider := path.Base(p.Source)
	return provider == "external" || provider == "shell" || r.Type == "local_command"
}

func codeKind(r Resource, p Provider) string {
	switch {
	case r.Block == "action":
		return "action"
	case r.runsProgram(p):
		return "program"
	case path.Base(p.Source) == "http", r.Type == "terraform_remote_state":
		return "request"
	}
	return ""
}

// QualifiedType returns the type as it appears in an address, such as data.azurerm_client_config. Managed resources
// have no prefix.
func (r Resource) QualifiedType() string {
	if r.Block == "resource" {
		return r.Type
	}
	return r.Block + "." + r.Type
}
