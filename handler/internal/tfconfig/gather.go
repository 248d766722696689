package tfconfig

import (
	"path"
	"regexp"
	"slices"

	"github.com/plangate/plangate/handler/internal/archive"
	"github.com/plangate/plangate/handler/internal/problem"
	"github.com/plangate/plangate/handler/internal/textfile"
)

// fixedPath takes the fixed part of a path and the character that ends it.
const fixedPath = `([^"$%*\\\r\n]*)(.?)`

var (
	// fromModule finds "${path.module}/…".
	fromModule = regexp.MustCompile(`\$\{\s*path\.module\s*\}/` + fixedPath)
	// fromRoot finds "${path.root}/…", and bare finds file("…"). The engines work in the root module's directory.
	fromRoot = regexp.MustCompile(`\$\{\s*path\.(?:root|cwd)\s*\}/` + fixedPath)
	bare     = regexp.MustCompile(`\b(?:template)?file\w*\(\s*\\?"` + fixedPath)
)

func (l *loader) findReads(text []byte) {
	for _, name := range findPaths(fromModule, text) {
		if name, inside := Join(l.module.Dir, name); inside {
			l.module.Reads = append(l.module.Reads, name)
		}
	}
	l.module.RootReads = slices.Concat(l.module.RootReads, findPaths(fromRoot, text), findPaths(bare, text))
}

// findPaths returns the paths that a pattern finds, or their directories where the rest is computed.
func findPaths(pattern *regexp.Regexp, text []byte) []string {
	var names []string
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		name := string(match[1])
		if end := string(match[2]); end == "$" || end == "%" || end == "*" {
			name, _ = path.Split(name)
		}
		names = append(names, name)
	}
	return names
}

// Gather returns the files that modules can use, in their places in the repository, and with them those of texts that
// exist. The engines read neither UTF-16 nor JSON with a byte order mark, so configuration and texts become UTF-8.
func Gather(tree *archive.Tree, modules []Module, texts []string) (archive.Files, error) {
	paths := slices.Clone(texts)
	var code []string
	for _, m := range modules {
		paths = append(append(paths, m.Dir), m.Reads...)
		code = append(code, m.Files...)
		if m.Link != "" {
			paths = append(paths, m.Link)
		}
		for _, call := range m.Calls {
			relative, isLocal := call.Local()
			if named, inside := Join(m.Dir, relative); isLocal && inside {
				paths = append(paths, named)
			}
		}
	}
	slices.Sort(paths)
	files, err := tree.Select(paths...)
	if err != nil {
		return nil, err
	}
	for _, name := range code {
		if _, selected := files[name]; !selected {
			return nil, problem.New(problem.Invalid, "invalid_module",
				"%s is in a working directory of git or of the engine. Move that module elsewhere.", name)
		}
	}
	for _, name := range sortedSet(append(code, texts...)) {
		file, selected := files[name]
		// A file that cannot be decoded has had its fault reported, and stays as it is.
		if text, err := textfile.Decode(file.Data); selected && err == nil {
			file.Data = text
			files[name] = file
		}
	}
	return files, nil
}
