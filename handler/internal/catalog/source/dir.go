package source

import (
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// CleanDir accepts a directory of a repository as people write it: with backslashes, a leading "./", or slashes at
// either end. The root is "".
func CleanDir(dir string) string {
	var steps []string
	for step := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSpace(dir), `\`, "/"), "/") {
		if step != "" && step != "." {
			steps = append(steps, step)
		}
	}
	return strings.Join(steps, "/")
}

// CheckDir records a fault unless dir, once cleaned, is inside the repository.
func CheckDir(field, dir string, faults *problem.Fields) {
	dir = CleanDir(dir)
	if dir != "" && archive.CheckPath(dir) != nil {
		faults.Add(field, `give a directory inside the repository, such as modules/network, without ".."`)
	}
}
