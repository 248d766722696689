package source

import (
	"net/url"
	"path"
	"strings"
)

const (
	azureRepos = "dev.azure.com"
	// olderAzureRepos is the host suffix in the older form of address, ORGANIZATION.visualstudio.com.
	olderAzureRepos = ".visualstudio.com"
)

// Same reports whether two clone URLs name one repository.
func Same(a, b string) bool {
	canonical := Canonical(a)
	return canonical != "" && canonical == Canonical(b)
}

// Canonical returns one form for all the spellings of a clone URL, such as "github.com/example/modules". The result is
// a key for comparing and cannot be cloned: it is in lower case, and has no scheme, user name, default port or ".git".
// A local path keeps its case. Anything that is neither a URL nor a local path gives "".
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
	if organization, isOlder := strings.CutSuffix(host, olderAzureRepos); isOlder {
		host = azureRepos
		name = path.Join("/", organization, strings.TrimPrefix(name+"/", "/defaultcollection/"))
	}
	// Azure Repos lets a URL leave out a project that has the repository's name.
	segments := strings.Split(name, "/")
	if host == azureRepos && len(segments) == 4 && segments[2] == "_git" {
		name = path.Join("/", segments[1], segments[3], "_git", segments[3])
	}
	return host + name
}
