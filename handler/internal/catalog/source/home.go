package source

import (
	"strings"
)

// Home returns a link to a directory of the repository that does not change from commit to commit. If Plangate does not
// know the host's URL scheme, Home returns the URL and the directory in Terraform's URL//DIR notation.
func (r Repository) Home(dir string) string {
	if link := r.Link("HEAD", dir); strings.Contains(link, "HEAD") {
		// Azure Repos shows the default branch if it is given no version.
		return strings.TrimSuffix(link, "&version=GCHEAD")
	}
	return strings.TrimSuffix(r.URL+"//"+dir, "//")
}
