package source

import (
	"net/url"
	"path"
	"strings"
)

const (
	azureRepos = "dev.azure.com"
	// olderAzureRepos follows the name of an organization.
	olderAzureRepos = ".visualstudio.com"
)

// Same reports whether two clone URLs name one repository.
func Same(a, b string) bool {
	canonical := Canonical(a)
	return canonical != "" && canonical == Canonical(b)
}

// Canonical returns what all the spellings of a clone URL have in common, such as "github.com/example/modules". It is
// a key and no address: the scheme, the user name, the default port, case and ".git" are gone. A local path keeps its
// case, and what is neither gives "".
func Canonical(repositoryURL string) string {
	if strings.HasPrefix(repositoryURL, "/") {
		return path.Clean(repositoryURL)
	}
	u, err := url.Parse(repositoryURL)
	switch {
	case err == nil && u.Scheme == "file":
		return path.Clean("/" + u.Path)
	case err != nil || u.Host == "":
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	name := strings.TrimSuffix(strings.ToLower(path.Clean("/"+u.Path)), ".git")
	if organisation, isOlder := strings.CutSuffix(host, olderAzureRepos); isOlder {
		host, name = azureRepos, path.Join("/", organisation, strings.TrimPrefix(name+"/", "/defaultcollection/"))
	}
	// Azure Repos lets a URL leave out a project that has the repository's name.
	if steps := strings.Split(name, "/"); host == azureRepos && len(steps) == 4 && steps[2] == "_git" {
		name = path.Join("/", steps[1], steps[3], "_git", steps[3])
	}
	return host + name
}
