package checkout

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const maxVariableFiles = 20

// Spec says where a root module is.
type Spec struct {
	Repository    source.Repository `json:"repository"`
	Path          string            `json:"path,omitempty" example:"infra" doc:"The root module's directory; absent for the repository's root."`
	VariableFiles []string          `json:"variable_files,omitempty" doc:"Relative to the path. A later one wins."`
}

// Clean returns the spec with its paths normalized to the form that archives and runners use.
func (s Spec) Clean() Spec {
	s.Path = source.CleanDir(s.Path)
	s.VariableFiles = slices.Clone(s.VariableFiles)
	for i, name := range s.VariableFiles {
		s.VariableFiles[i] = path.Clean(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"))
	}
	return s
}

// Check records the errors that can be found without calling the host. field is the prefix of their field names, and
// may be "".
func (s Spec) Check(field string, faults *problem.Fields) {
	if field != "" {
		field += "."
	}
	s = s.Clean()
	s.Repository.Check(field+"repository", faults)
	source.CheckDir(field+"path", s.Path, faults)
	if len(s.VariableFiles) > maxVariableFiles {
		faults.Add(field+"variable_files", "give at most %d files", maxVariableFiles)
		return
	}
	for i, relative := range s.VariableFiles {
		name, _ := tfconfig.Join(s.Path, relative)
		if archive.CheckPath(name) != nil || path.IsAbs(relative) || relative == "." || strings.Contains(relative, ":") {
			faults.Add(fmt.Sprintf("%svariable_files[%d]", field, i),
				"give a file of the repository by its path from the root module, such as ../environments/prod.tfvars")
		}
	}
}

func (s Spec) err() error {
	var faults problem.Fields
	s.Check("", &faults)
	return faults.Err()
}
