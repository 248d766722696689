package module

import (
	"strings"
)

// Code is a place where a module runs something beyond a provider's normal work, such as a provisioner or an external
// program. Such code runs with the runner's credentials, so the approver should read it.
type Code struct {
	Kind string `json:"kind" enum:"provisioner,program,request,action,remote_module" doc:"A program or a request runs during a plan, not only during an apply."`
	Name string `json:"name" example:"local-exec in terraform_data.setup"`
	At   string `json:"at" example:"main.tf:12"`
}

const remoteModule = "remote_module"

// code lists the places where the surveyed modules run code.
func (s *survey) code() []Code {
	var found []Code
	for _, m := range s.Modules {
		for _, code := range m.Code() {
			found = append(found, Code(code))
		}
	}
	for _, call := range s.Remote {
		name := strings.TrimSpace(call.PublicSource() + " " + call.Version)
		found = append(found, Code{Kind: remoteModule, Name: name, At: call.At})
	}
	return found
}

// readsOutside lists what the surveyed modules read outside the top module's directory.
func (s *survey) readsOutside() []string {
	var found []string
	top := s.Modules[0].Dir
	for _, m := range s.Modules {
		for _, name := range append([]string{m.Dir}, m.Reads...) {
			if top != "" && !strings.HasPrefix(name+"/", top+"/") {
				found = append(found, "/"+name)
			}
		}
		for _, name := range m.NamedRootReads() {
			found = append(found, "${path.root}/"+name)
		}
		for _, at := range m.ComputedReads {
			found = append(found, "a computed path, at "+at)
		}
	}
	return found
}

func (s *survey) resourceTypes() []string {
	var types []string
	for _, m := range s.Modules {
		for _, r := range m.Resources {
			if r.Type != "" {
				types = append(types, r.QualifiedType())
			}
		}
	}
	return types
}
