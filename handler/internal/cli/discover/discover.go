package discover

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// search is one look at a clone, and what it has found.
type search struct {
	options
	files       archive.Files
	tree        *archive.Tree
	atlantis    atlantis
	directories map[string]*directory
	// unused holds the variable files and backend configuration files that no candidate uses.
	unused     map[string]bool
	candidates []*candidate
}

// candidate is a deployment that the clone calls for.
type candidate struct {
	deployment.Definition
	name string
	root *directory
	// label tells it from the other candidates of its root module.
	label string
	// backend holds the settings that say where its state is, and location is their ACCOUNT/CONTAINER.
	backend  map[string]string
	location string
	// pin is the engine that atlantis.yaml names, and passed lists the variables that a workflow there sets.
	pin    protocol.Engine
	passed []string
	needs  []string
	// blocked is true if the deployment must not be created as it is, because it could start from an empty or a wrong
	// state, or could not be planned.
	blocked bool
}

func (c *candidate) need(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.needs, text) {
		c.needs = append(c.needs, text)
	}
}

func (c *candidate) block(format string, args ...any) {
	c.blocked = true
	c.need(format, args...)
}

func (c *candidate) setWorkspace(name string) {
	if name != "default" {
		c.Source.Workspace = name
	}
}

func discover(dir string, o options) (*search, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	s := &search{options: o, directories: map[string]*directory{}, unused: map[string]bool{}}
	if err := s.read(dir); err != nil {
		return nil, err
	}
	if len(s.directories) == 0 {
		return nil, fmt.Errorf("%s has no Terraform or OpenTofu files. Give the top directory of a clone", dir)
	}
	files := s.assignFiles()
	for _, dir := range s.ofKind(root) {
		d, projects := s.directories[dir], s.atlantis.projectsIn(dir)
		for _, p := range projects {
			s.candidates = append(s.candidates, s.fromProject(d, p))
		}
		if len(projects) == 0 {
			s.candidates = append(s.candidates, s.variants(d, files[dir])...)
		}
	}
	for _, c := range s.candidates {
		s.settleState(c)
		if err := s.settleCode(c); err != nil {
			c.block("%v", err)
		}
		s.settleFlags(c)
	}
	blockSharedStates(s.candidates)
	makeNamesUnique(s.candidates)
	return s, nil
}

func (s *search) read(dir string) error {
	url, branch, err := origin(dir)
	if err != nil {
		return err
	}
	s.repository.URL, s.branch = cmp.Or(s.repository.URL, url), cmp.Or(s.branch, branch)
	s.files, err = readClone(dir)
	if err != nil {
		return err
	}
	s.tree, err = archive.NewTree(s.files)
	if err != nil {
		return err
	}
	s.atlantis, err = readAtlantis(s.tree)
	if err != nil {
		return err
	}
	s.readDirectories()
	return nil
}

func (s *search) newCandidate(d *directory, label string) *candidate {
	c := &candidate{root: d, label: label, name: defaultName(d.Dir, label), backend: map[string]string{}}
	if d.Backend != nil {
		maps.Copy(c.backend, d.Backend.Settings)
	}
	c.Source = &deployment.Source{
		Spec:   checkout.Spec{Repository: s.repository, Path: d.Dir},
		Branch: s.branch, Pipeline: deployment.Stage(s.pipeline),
	}
	return c
}

// wordFlag is a flag of the form [WORD=]VALUE, and what it sets.
type wordFlag struct {
	name    string
	choices choices
	set     func(c *candidate, value string)
}

func (s *search) wordFlags() []wordFlag {
	return []wordFlag{
		{"environment", s.environment, func(c *candidate, value string) { c.Environment = value }},
		{"runner", s.runner, func(c *candidate, value string) { c.Runner = value }},
		{"owner", s.owner, func(c *candidate, value string) { c.Owner = value }},
		{"project", s.project, func(c *candidate, value string) { c.Project = value }},
		{"cloud-connection", s.cloud, func(c *candidate, value string) {
			c.Connections = map[string]deployment.Alias{"main": {Connection: value}}
		}},
	}
}

// settleFlags fills in what the flags give. A flag that was not given at all is reported once, by missingFlags.
func (s *search) settleFlags(c *candidate) {
	for _, flag := range s.wordFlags() {
		switch values := flag.choices.pick(c.label, c.root.Dir); {
		case len(values) == 1:
			flag.set(c, values[0])
		case len(values) > 1:
			c.need("More than one --%s fits: %s. Give a longer word.", flag.name, strings.Join(values, ", "))
		case len(flag.choices) > 0:
			c.need("No --%s fits. Give one with a word of its name, or one without a word.", flag.name)
		}
	}
}

func (s *search) missingFlags() []string {
	var missing []string
	for _, flag := range s.wordFlags() {
		if len(flag.choices) == 0 {
			missing = append(missing, "--"+flag.name)
		}
	}
	if s.repository.URL == "" {
		missing = append(missing, "--repository")
	}
	if s.branch == "" {
		missing = append(missing, "--branch")
	}
	return missing
}

// commonStart matches the first directories of a path if they would start every name.
var commonStart = regexp.MustCompile(`^((src|terraform|tf|infra|infrastructure|stacks|live|envs|environments)/)+`)

func defaultName(dir, label string) string {
	return slug(commonStart.ReplaceAllString(dir, "") + " " + label)
}

// makeNamesUnique ends each name that is too long, or not the only one, with a hash of what it stands for. So a name
// does not depend on the order in which the candidates were found.
func makeNamesUnique(candidates []*candidate) {
	const maxName, hashBytes = 63, 3
	count := map[string]int{}
	for _, c := range candidates {
		c.name = cmp.Or(c.name, "root")
		count[c.name]++
	}
	taken := map[string]bool{}
	for _, c := range candidates {
		seed := c.root.Dir + "\x00" + c.label
		for start := c.name; count[c.name] > 1 || len(c.name) > maxName || taken[c.name]; seed += "\x00" {
			sum := sha256.Sum256([]byte(seed))
			c.name = fmt.Sprintf("%.*s-%x", maxName-1-2*hashBytes, start, sum[:hashBytes])
		}
		taken[c.name] = true
	}
}
