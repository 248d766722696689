package tfconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	maxModules = 1000
	// maxConfigSize limits the cost of parsing, which needs many times as much memory as the text.
	maxConfigSize = 32 << 20
)

// Survey is a module and the local modules that it calls, as one engine sees them.
type Survey struct {
	Engine protocol.Engine
	// Modules starts with the module that was asked for. If there are Faults, it holds whatever could be read. Each
	// module is listed at its real directory, with links resolved, because the engines follow its calls from there.
	Modules []Module
	// Remote lists the calls of remote modules, whose code is not in the repository.
	Remote []Call
	Faults Faults
	// Obstacles lists the calls whose code cannot be found. A call with a computed source has the code
	// "computed_source".
	Obstacles []Obstacle

	tree Tree
}

// SurveyModule reads the module in a directory and follows its calls. Faults in the files are returned in the survey,
// not as an error.
func SurveyModule(tree Tree, dir string, engine protocol.Engine) (Survey, error) {
	s := surveyor{Survey: Survey{Engine: engine, tree: tree}, code: &meteredTree{Tree: tree}, found: map[string]bool{}}
	target, err := realDir(tree, dir)
	if err != nil {
		return s.Survey, err
	}
	if _, err := s.visit(target, nil); err != nil {
		return s.Survey, err
	}
	if target != dir {
		s.Modules[0].Link = dir
	}
	s.finishReads()
	return s.Survey, nil
}

// realDir returns a directory's path without links, or the path itself if nothing is there.
func realDir(tree Tree, dir string) (string, error) {
	target, err := tree.Real(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return dir, nil
	}
	return target, err
}

type surveyor struct {
	Survey
	code Tree
	// found reports, for each directory that was visited, whether it holds a module.
	found map[string]bool
}

// meteredTree refuses to read more configuration than one survey may hold.
type meteredTree struct {
	Tree
	read   int
	tokens int64
}

func (t *meteredTree) ReadFile(name string) ([]byte, error) {
	data, err := t.Tree.ReadFile(name)
	t.read += len(data)
	if t.read > maxConfigSize {
		return nil, archive.TooLarge("The module and those it calls have more than %d MiB of code.", maxConfigSize>>20)
	}
	// A file that is too long is not parsed, and has a fault of its own.
	if len(data) > MaxFileSize {
		return data, err
	}
	tokens := memory.Tokens(data)
	t.tokens += tokens
	if tokens > memory.MaxFileTokens || t.tokens > memory.MaxTokens {
		return nil, archive.TooLarge("With %s, the code has more than %d words and signs in one file, or %d in all. "+
			"Move long lists into data files.", name, memory.MaxFileTokens, memory.MaxTokens)
	}
	return data, err
}

// visit reads a directory and reports whether it holds a module. callers lists the directories of the modules that led
// to it.
func (s *surveyor) visit(dir string, callers []string) (bool, error) {
	if found, visited := s.found[dir]; visited {
		return found, nil
	}
	if len(s.Modules) == maxModules {
		return false, archive.TooLarge("The module calls more than %d others.", maxModules)
	}
	m, faults, err := Read(s.code, dir, s.Engine.Name)
	if err != nil {
		return false, err
	}
	s.Modules = append(s.Modules, m)
	s.found[dir] = len(m.Files) > 0
	s.Faults.addAll(faults)
	for _, call := range m.Calls {
		if err := s.follow(dir, call, append(callers, dir)); err != nil {
			return false, err
		}
	}
	return s.found[dir], nil
}

func (s *surveyor) follow(dir string, call Call, callers []string) error {
	block := func(code, fault, fix string) {
		message := fmt.Sprintf("The source of module %.100q %s.", call.Name, fault)
		s.Obstacles = append(s.Obstacles, Obstacle{Code: code, At: call.At, Message: message, Fix: fix})
	}
	relative, isLocal := call.Local()
	named, inside := Join(dir, relative)
	switch {
	case call.Source == "":
		block("computed_source", "is computed", "Write it as plain text.")
		return nil
	case !isLocal:
		s.Remote = append(s.Remote, call)
		return nil
	case !inside:
		block("module_source", "is outside the repository",
			"Move that module into the repository, or call it by its git or registry address.")
		return nil
	}
	target, err := realDir(s.tree, named)
	if err != nil {
		return err
	}
	if slices.Contains(callers, target) {
		block("module_source", "leads back to a module that calls it", "Remove one of the calls.")
		return nil
	}
	found, err := s.visit(target, callers)
	if err == nil && !found {
		block("module_source", "is a directory without configuration files",
			"Fix the path, which is case-sensitive, or commit the files.")
		s.Obstacles[len(s.Obstacles)-1].Missing = true
	}
	return err
}
