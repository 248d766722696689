package tfconfig

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/plangate/plangate/handler/internal/base/memory"
)

// finishReads adds the reads that depend on which module is the root module.
func (s *Survey) finishReads() {
	readsFiles := map[string]bool{}
	for i := range s.Modules {
		m := &s.Modules[i]
		for _, t := range m.templates {
			from := m.Dir
			if t.path.origin == rootOrigin {
				from = s.Modules[0].Dir
			}
			name, _ := Join(from, t.path.text)
			if _, known := readsFiles[name]; !known {
				// A missing template is left for the engine to report.
				data, _ := s.tree.ReadFile(name)
				readsFiles[name] = callsFileFunction(data)
			}
			if readsFiles[name] {
				m.ComputedReads = append(m.ComputedReads, t.at)
			}
		}
		m.sortReads()
	}
}

// existing returns the texts that name an existing file or directory, relative to the root module's directory.
// Providers read files whose paths are given in ordinary string arguments.
func (s Survey) existing(texts []string) []string {
	var names []string
	for _, text := range texts {
		if name, inside := Join(s.Modules[0].Dir, text); inside {
			if _, err := s.tree.Real(name); err == nil {
				names = append(names, path.Clean(text))
			}
		}
	}
	return names
}

// maxTemplateTokens limits the memory for inspecting a template. A longer template is assumed to read any file.
const maxTemplateTokens = 250_000

func callsFileFunction(template []byte) bool {
	if !bytes.Contains(template, []byte("file")) {
		return false
	}
	if memory.Tokens(template) > maxTemplateTokens {
		return true
	}
	tokens, _ := hclsyntax.LexTemplate(template, "", hcl.InitialPos)
	var name []byte
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenIdent:
			name = token.Bytes
		case hclsyntax.TokenOParen:
			if fileFunction.Match(name) {
				return true
			}
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
		default:
			name = nil
		}
	}
	return false
}

// AddVariableFile adds the paths that a variable file's values name to the root module's reads. It returns the file's
// faults.
func (s Survey) AddVariableFile(name string, data []byte) Faults {
	p := parser{sources: map[string][]byte{}}
	body := p.variableFile(name, data)
	if body == nil {
		return p.Faults
	}
	var values Module
	finder := newReadFinder(&values, nil)
	for _, expr := range p.expressions(name, body) {
		_ = hclsyntax.Walk(expr, finder)
	}
	root := &s.Modules[0]
	root.literals = append(root.literals, values.literals...)
	root.sortReads()
	return p.Faults
}

// Reads returns the repository paths of all the reads that could be determined, with the first module as the root.
func (s Survey) Reads() []string {
	names := map[string]bool{}
	for _, m := range s.Modules {
		for _, name := range slices.Concat(m.Reads, s.fromRoot(m.RootReads), s.fromRoot(s.existing(m.literals))) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// NamedRootReads returns RootReads without ".", if that entry only stands for a computed path.
func (m Module) NamedRootReads() []string {
	return slices.DeleteFunc(slices.Clone(m.RootReads),
		func(name string) bool { return name == "." && len(m.ComputedReads) > 0 })
}

// ComputedReads returns the locations, as "file:line", where any of the modules may read a path that cannot be
// determined.
func (s Survey) ComputedReads() []string {
	var places []string
	for _, m := range s.Modules {
		places = append(places, m.ComputedReads...)
	}
	return places
}

func (s Survey) fromRoot(relatives []string) []string {
	var names []string
	for _, relative := range relatives {
		if name, inside := Join(s.Modules[0].Dir, relative); inside {
			names = append(names, name)
		}
	}
	return names
}
