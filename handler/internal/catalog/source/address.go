package source

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// scpPattern wants a user or a dot in the host, which tells the host from a scheme and from a Windows drive.
var scpPattern = regexp.MustCompile(`^([\w.-]+@[\w.-]+|[\w-]+\.[\w.-]+):/?([^/:].*)$`)

// sshAliases holds the hosts that serve SSH on port 443 for another host.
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

// parseAddress returns nil for what [HTTPS] does not take.
func parseAddress(address string) (clone *url.URL, isSSH bool) {
	u, err := url.Parse(scpPattern.ReplaceAllString(address, "ssh://$1/$2"))
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "ssh" {
		return nil, false
	}
	host, name := strings.TrimSuffix(strings.ToLower(u.Host), ":443"), path.Clean("/"+u.Path)
	if u.Scheme == "ssh" {
		host = strings.TrimSuffix(strings.ToLower(u.Host), ":"+u.Port())
		if served, isAlias := sshAliases[host]; isAlias {
			host = served
		}
		if host == "ssh."+azureRepos || host == "vs-ssh"+olderAzureRepos {
			host, name = azureRepos, azurePathOfSSH(u.User.Username(), name)
		}
	}
	if name == "/" {
		return nil, false
	}
	return &url.URL{Scheme: "https", Host: host, Path: name}, u.Scheme == "ssh"
}

// azurePathOfSSH returns the HTTPS path of an SSH path of Azure Repos, or "/" if it names no repository.
func azurePathOfSSH(user, name string) string {
	steps := strings.Split(name, "/")[1:]
	if len(steps) == 4 && steps[0] == "v3" {
		return path.Join("/", steps[1], steps[2], "_git", steps[3])
	}
	// Before v3, the user was the organization.
	if marker := slices.Index(steps, "_ssh"); marker >= 0 && user != "" {
		steps[marker] = "_git"
		return path.Join("/", user, path.Join(withoutCollection(steps)...))
	}
	return "/"
}

func withoutCollection(steps []string) []string {
	if strings.EqualFold(steps[0], "DefaultCollection") {
		return steps[1:]
	}
	return steps
}

// Sibling returns the repository at an address with r's Connection, if it is on r's host or, for Azure Repos, in r's
// organization. The address is any that [HTTPS] takes. An absolute path or a file: URL is a sibling of a local
// repository alone.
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
		other.Host = own.Host // An SSH address does not tell the port of HTTPS.
	}
	ours, theirs := split(own), split(other)
	if ours.owner != theirs.owner {
		return Repository{}, false
	}
	// A Connection covers one spelling of an organization's address, and r has that one.
	own.Path = path.Join("/", path.Join(ours.base...), path.Join(theirs.rest...))
	return Repository{URL: own.String(), Connection: r.Connection}, true
}

// location is a clone URL, split where the part that siblings share ends.
type location struct {
	// owner is the host, with the organization for Azure Repos.
	owner string
	// base and rest are the steps of the path that lead to the owner, and from there to the repository.
	base, rest []string
}

func split(clone *url.URL) location {
	steps := strings.Split(clone.Path, "/")[1:]
	if organization, isOlder := strings.CutSuffix(clone.Host, olderAzureRepos); isOlder {
		rest := withoutCollection(steps)
		return location{azureRepos + "/" + organization, steps[:len(steps)-len(rest)], rest}
	}
	if clone.Host == azureRepos {
		return location{azureRepos + "/" + strings.ToLower(steps[0]), steps[:1], steps[1:]}
	}
	return location{owner: clone.Host, rest: steps}
}

func isLocal(address string) bool {
	return filepath.IsAbs(address) || strings.HasPrefix(address, "file:")
}
