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

// digest returns a hash of everything at or below the paths in reads, and of the files that can affect a plan at or
// below the module directories. A symbolic link counts as its target, and a path that does not exist adds nothing.
func (c *clone) digest(reads, moduleDirs []string) string {
	files := listing{clone: c, entries: map[string]string{}, contents: map[string]string{}, visited: map[string]bool{}}
	// Reads come first, because each directory is visited only once and a read includes more of its files.
	for _, name := range reads {
		files.add(name, true)
	}
	for _, dir := range moduleDirs {
		files.add(dir, false)
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files.entries)) {
		sum.Write(fmt.Appendf(nil, "%s\x00%s\x00", name, files.entries[name]))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// listing collects a description of each file that the digest covers.
type listing struct {
	*clone
	// entries maps each covered path to its description. contents caches the description of each regular file, because
	// many symbolic links can point to the same file.
	entries, contents map[string]string
	visited           map[string]bool
}

func (l listing) add(name string, isRead bool) {
	target, err := l.tree.Real(name)
	if err != nil || archive.InWorkingDirectory(name) || archive.InWorkingDirectory(target) {
		// A run does not get this path either, so it cannot affect a plan.
		return
	}
	if file, isFile := l.Files[target]; isFile {
		if isRead || !countsOnlyIfRead(name) {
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

// countsOnlyIfRead reports whether a file in a module's directory is covered by the digest only if the code reads it.
// Otherwise an edit to a README, or to another environment's variable file, would supersede a plan under review.
func countsOnlyIfRead(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".md" || extension == ".markdown" || tfconfig.IsVariableFile(name)
}
