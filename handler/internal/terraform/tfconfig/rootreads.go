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

// finishReads adds the reads that can be told only once the root module is known.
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
				// A template that is missing is for the engine to report.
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

// existing returns those of the texts that name something from the root module's directory. Providers read files by
// arguments that are plain text.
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

// maxTemplateTokens bounds the memory for looking into a template. A longer one may read anything.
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

// AddVariableFile adds what the values in a variable file name to the root module's reads, and returns its faults.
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

// Reads returns the paths in the repository of all the reads that were worked out, with the first module as the root.
func (s Survey) Reads() []string {
	names := map[string]bool{}
	for _, m := range s.Modules {
		for _, name := range slices.Concat(m.Reads, s.fromRoot(m.RootReads), s.fromRoot(s.existing(m.literals))) {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// NamedRootReads is RootReads without the root module's whole directory where that only stands for a computed path.
func (m Module) NamedRootReads() []string {
	return slices.DeleteFunc(slices.Clone(m.RootReads),
		func(name string) bool { return name == "." && len(m.ComputedReads) > 0 })
}

// ComputedReads returns, as "file:line", where any of the modules may read a path that cannot be worked out.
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
