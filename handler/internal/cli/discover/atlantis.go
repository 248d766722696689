package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const atlantisFile = "atlantis.yaml"

// atlantis is the part of an atlantis.yaml that says what is planned, and how.
type atlantis struct {
	Projects  []project
	Workflows map[string]workflow
}

type project struct {
	Name, Dir, Workspace, Workflow, Branch string
	Distribution                           string   `yaml:"terraform_distribution"`
	Version                                string   `yaml:"terraform_version"`
	DependsOn                              []string `yaml:"depends_on"`
	Group                                  int      `yaml:"execution_order_group"`
}

func readAtlantis(tree *archive.Tree) (atlantis, error) {
	var a atlantis
	data, err := tree.ReadFile(atlantisFile)
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	}
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err == nil {
		err = yaml.Unmarshal(data, &a)
	}
	if err != nil {
		return a, fmt.Errorf("%s cannot be read: %s", atlantisFile, strings.Join(strings.Fields(err.Error()), " "))
	}
	for i, p := range a.Projects {
		dir, inside := tfconfig.Join("", p.Dir)
		if p.Dir == "" || !inside {
			return a, fmt.Errorf("%s: project %d needs a dir inside the repository", atlantisFile, i+1)
		}
		if !slices.Contains([]string{"", protocol.Terraform, protocol.OpenTofu}, p.Distribution) {
			return a, fmt.Errorf("%s: the terraform_distribution of project %d must be terraform or opentofu",
				atlantisFile, i+1)
		}
		a.Projects[i].Dir = dir
	}
	return a, nil
}

var globs = strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`,
	`\[!`, `[^`, `\[\^`, `[^`, `\[`, `[`, `\]`, `]`, `\{`, `(`, `,`, `|`, `\}`, `)`)

// covers reports whether a project's dir, which can be a pattern, names a directory.
func (p project) covers(dir string) bool {
	if !strings.ContainsAny(p.Dir, "*?[") {
		return p.Dir == dir
	}
	matches, _ := regexp.MatchString("^"+globs.Replace(regexp.QuoteMeta(p.Dir))+"$", dir)
	return matches
}

func (a atlantis) projectsIn(dir string) []project {
	return slices.DeleteFunc(slices.Clone(a.Projects), func(p project) bool { return !p.covers(dir) })
}

// fromProject returns the candidate that does what Atlantis does for a project.
func (s *search) fromProject(d *directory, p project) *candidate {
	c := s.newCandidate(d, "")
	c.setWorkspace(p.Workspace)
	c.label = strings.TrimSpace(c.Source.Workspace + " " + p.Name)
	if slug(p.Name) != "" && p.Dir == d.Dir {
		c.name = slug(p.Name)
	} else {
		c.name = defaultName(d.Dir, c.Source.Workspace)
	}
	c.pin = protocol.Engine{Name: p.Distribution, Version: p.Version}
	p.Workspace = cmp.Or(p.Workspace, "default")
	if w, defined := s.atlantis.Workflows[p.Workflow]; defined {
		s.followWorkflow(c, p, w)
	} else if p.Workflow != "" && p.Workflow != "default" {
		c.block("The workflow %q is on the Atlantis server. Check which state and variables it gives the engine.", p.Workflow)
	}
	// Atlantis adds this file by itself, after all the others.
	if name := path.Join(d.Dir, "env", p.Workspace+".tfvars"); s.has("", name) {
		s.addVariableFile(c, name)
	}
	if matches, _ := regexp.MatchString(strings.Trim(p.Branch, "/"), s.branch); !matches {
		c.block("Atlantis plans this only for the branches %s. Set source.branch.", p.Branch)
	}
	if len(p.DependsOn) > 0 || p.Group != 0 {
		c.need("Atlantis applies this in an order with other projects. Plangate does not, so apply them in turn.")
	}
	return c
}
