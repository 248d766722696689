package source

import (
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// CleanDir normalizes a repository directory as people write it: with backslashes, a leading "./", or slashes at either
// end. The repository's root is "".
func CleanDir(dir string) string {
	var segments []string
	for segment := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSpace(dir), `\`, "/"), "/") {
		if segment != "" && segment != "." {
			segments = append(segments, segment)
		}
	}
	return strings.Join(segments, "/")
}

// CheckDir records a fault unless dir, once cleaned, is inside the repository.
func CheckDir(field, dir string, faults *problem.Fields) {
	dir = CleanDir(dir)
	if dir != "" && archive.CheckPath(dir) != nil {
		faults.Add(field, `give a directory inside the repository, such as modules/network, without ".."`)
	}
}
