package checkout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// digest returns a hash of all that is at or below the reads, and of what can matter at or below the directories of
// modules. A link counts as what it points to, and a path where nothing is adds nothing.
func (c *clone) digest(reads, moduleDirs []string) string {
	l := listing{clone: c, entries: map[string]string{}, contents: map[string]string{}, visited: map[string]bool{}}
	// Reads come first, since a directory is visited once and they take more of it.
	for _, name := range reads {
		l.add(name, true)
	}
	for _, dir := range moduleDirs {
		l.add(dir, false)
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(l.entries)) {
		sum.Write(fmt.Appendf(nil, "%s\x00%s\x00", name, l.entries[name]))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// listing describes the files that count.
type listing struct {
	*clone
	// entries holds a description by path, and contents that of each regular file, which many links can share.
	entries, contents map[string]string
	visited           map[string]bool
}

func (l listing) add(name string, isRead bool) {
	target, err := l.tree.Real(name)
	if err != nil || archive.InWorkingDirectory(name) || archive.InWorkingDirectory(target) {
		// A run does not get it either.
		return
	}
	if file, isFile := l.Files[target]; isFile {
		if isRead || !needsRead(name) {
			l.entries[name] = l.describe(target, file)
		}
		return
	}
	if target != name {
		l.entries[name] = "directory " + target
	}
	if l.visited[target] {
		return
	}
	l.visited[target] = true
	// It is a directory, so this cannot fail.
	children, _ := l.tree.List(target)
	for _, child := range children {
		if isRead || child != ".github" {
			l.add(path.Join(target, child), isRead)
		}
	}
}

func (l listing) describe(name string, file archive.File) string {
	if l.contents[name] == "" {
		l.contents[name] = fmt.Sprintf("file %t %s", file.Executable, archive.Digest(file.Data))
	}
	return l.contents[name]
}

// needsRead reports whether a file in a module's directory counts only if a read covers it. Otherwise mending a README,
// or another environment's variable file, would supersede a plan under review.
func needsRead(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".md" || extension == ".markdown" || tfconfig.IsVariableFile(name)
}
