package source

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// scpPattern matches an scp-style address. It requires a user name or a dot in the host, so that a URL scheme or a
// Windows drive letter is not mistaken for a host.
var scpPattern = regexp.MustCompile(`^([\w.-]+@[\w.-]+|[\w-]+\.[\w.-]+):/?([^/:].*)$`)

// sshAliases maps each host that serves SSH on port 443 to the host that it stands in for.
var sshAliases = map[string]string{
	"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "altssh.bitbucket.org": "bitbucket.org",
}

// HTTPS returns the HTTPS clone URL of an https://, ssh:// or scp-style (git@host:org/repo.git) address, without user
// info, SSH port, query or fragment.
func HTTPS(address string) (url string, ok bool) {
	clone, _ := parseAddress(address)
	if clone == nil {
		return "", false
	}
	return clone.String(), true
}

// parseAddress returns nil for an address that [HTTPS] does not accept.
func parseAddress(address string) (clone *url.URL, isSSH bool) {
	u, err := url.Parse(scpPattern.ReplaceAllString(address, "ssh://$1/$2"))
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "ssh" {
		return nil, false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	name := path.Clean("/" + u.Path)
	if u.Scheme == "ssh" {
		host = strings.TrimSuffix(strings.ToLower(u.Host), ":"+u.Port())
		if served, isAlias := sshAliases[host]; isAlias {
			host = served
		}
		if host == "ssh."+azureRepos || host == "vs-ssh"+olderAzureRepos {
			host = azureRepos
			name = azurePathOfSSH(u.User.Username(), name)
		}
	}
	if name == "/" {
		return nil, false
	}
	return &url.URL{Scheme: "https", Host: host, Path: name}, u.Scheme == "ssh"
}

// azurePathOfSSH converts the path of an Azure Repos SSH address to its HTTPS form. It returns "/" if the path names no
// repository.
func azurePathOfSSH(user, name string) string {
	segments := strings.Split(name, "/")[1:]
	if len(segments) == 4 && segments[0] == "v3" {
		return path.Join("/", segments[1], segments[2], "_git", segments[3])
	}
	// In addresses older than v3, the user name is the organization.
	if marker := slices.Index(segments, "_ssh"); marker >= 0 && user != "" {
		segments[marker] = "_git"
		return path.Join("/", user, path.Join(withoutCollection(segments)...))
	}
	return "/"
}

func withoutCollection(segments []string) []string {
	if strings.EqualFold(segments[0], "DefaultCollection") {
		return segments[1:]
	}
	return segments
}

// Sibling returns the repository at an address, to be read with r's connection. It returns false unless the address is
// on the same host as r or, for Azure Repos, in the same organization. The address may have any form that [HTTPS]
// accepts. An absolute path or a file: URL can be a sibling only of a local repository.
func (r Repository) Sibling(address string) (Repository, bool) {
	if isLocal(r.URL) && isLocal(address) {
		return Repository{URL: address, Connection: r.Connection}, true
	}
	own, _ := parseAddress(r.URL)
	other, isSSH := parseAddress(address)
	if own == nil || other == nil {
		return Repository{}, false
	}
	if isSSH && other.Hostname() == own.Hostname() {
		other.Host = own.Host // An SSH address does not say which port serves HTTPS.
	}
	ours, theirs := split(own), split(other)
	if ours.owner != theirs.owner {
		return Repository{}, false
	}
	// An organization's address has several spellings, and a connection covers only one. Use r's spelling, which is the
	// covered one.
	own.Path = path.Join("/", path.Join(ours.base...), path.Join(theirs.rest...))
	return Repository{URL: own.String(), Connection: r.Connection}, true
}

// location is a clone URL, split into the part that siblings share and the rest.
type location struct {
	// owner is the host, with the organization for Azure Repos.
	owner string
	// base holds the path segments up to the owner, and rest holds those from the owner to the repository.
	base, rest []string
}

func split(clone *url.URL) location {
	segments := strings.Split(clone.Path, "/")[1:]
	if organization, isOlder := strings.CutSuffix(clone.Host, olderAzureRepos); isOlder {
		rest := withoutCollection(segments)
		return location{azureRepos + "/" + organization, segments[:len(segments)-len(rest)], rest}
	}
	if clone.Host == azureRepos {
		return location{azureRepos + "/" + strings.ToLower(segments[0]), segments[:1], segments[1:]}
	}
	return location{owner: clone.Host, rest: segments}
}

func isLocal(address string) bool {
	return filepath.IsAbs(address) || strings.HasPrefix(address, "file:")
}
