package source

import (
	"strings"
)

// Home returns a link to a directory of the repository that stays the same across commits. Where the host's pages are
// not known, it is the URL and the directory in Terraform's own notation.
func (r Repository) Home(dir string) string {
	if link := r.Link("HEAD", dir); strings.Contains(link, "HEAD") {
		// Azure Repos shows the default branch if it is given no version.
		return strings.TrimSuffix(link, "&version=GCHEAD")
	}
	return strings.TrimSuffix(r.URL+"//"+dir, "//")
}
