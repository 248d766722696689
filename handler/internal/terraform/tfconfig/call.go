package tfconfig

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Call is a module block.
type Call struct {
	Name string
	// Source and Version are each empty if their expression is computed.
	Source, Version string
	// ComputedVersion distinguishes a computed version from a missing one.
	ComputedVersion bool
	At              string
}

var (
	registrySource = regexp.MustCompile(`^(?:([\w.-]+\.[\w-]+)(?::([0-9]+))?/)?[\w-]+/([\w-]+)/[0-9a-z]+(?://[^?]*)?$`)
	// shorthand captures the repository and the directory of a source on a host that the engines assume to be git.
	shorthand = regexp.MustCompile(`^(?:git::)?((?:github\.com|bitbucket\.org)/[^/]+/[^/]+)(?:/(.*))?$`)
	gitSource = regexp.MustCompile(`^(git::.|git://|git@[^/:]+:)`)
	// userInfo captures the part of a source before the user, and the user with any password.
	userInfo = regexp.MustCompile(`^((?:\w+::)?(?:[\w+.-]+://)?)([^/]*)@`)
)

// Local returns the directory of a local module call, relative to the calling module.
func (c Call) Local() (dir string, isLocal bool) {
	dir = strings.ReplaceAll(c.Source, `\`, "/")
	return dir, strings.HasPrefix(dir, "./") || strings.HasPrefix(dir, "../")
}

// IsRegistry reports whether the call is to a registry, whether or not the source names a host.
func (c Call) IsRegistry() bool {
	return registrySource.MatchString(c.Source) && !shorthand.MatchString(c.Source)
}

// Registry returns the host and the module's name, in lower case, if the source names a registry host. Like the
// engines, it leaves the port 443 out of the host.
func (c Call) Registry() (host, name string, isRegistry bool) {
	parts := registrySource.FindStringSubmatch(c.Source)
	if !c.IsRegistry() || parts[1] == "" {
		return "", "", false
	}
	host = parts[1]
	if port, _ := strconv.Atoi(parts[2]); parts[2] != "" && port != 443 {
		host += ":" + strconv.Itoa(port)
	}
	return strings.ToLower(host), strings.ToLower(parts[3]), true
}

// Git returns the parts of a call to a git repository. The address can be cloned by git, and includes any credentials
// that the source has before its host. The ref is empty for the default branch.
func (c Call) Git() (address, ref, subdir string, ok bool) {
	address, subdir, rawQuery := c.split()
	if !gitSource.MatchString(address) {
		return "", "", "", false
	}
	// The error is ignored because the engines also use as much of a query as they can parse.
	query, _ := url.ParseQuery(rawQuery)
	return strings.TrimPrefix(address, "git::"), query.Get("ref"), subdir, true
}

// Subdirectory returns the directory that a call names within a remote package, or "".
func (c Call) Subdirectory() string {
	if _, isLocal := c.Local(); isLocal {
		return ""
	}
	_, subdir, _ := c.split()
	return subdir
}

// split splits a remote source into its parts, and expands a shorthand such as github.com/org/repo.
func (c Call) split() (address, subdir, query string) {
	address, query, _ = strings.Cut(c.Source, "?")
	start := 0
	if scheme := strings.Index(address, "://"); scheme >= 0 {
		start = scheme + len("://")
	}
	rest, subdir, _ := strings.Cut(address[start:], "//")
	address = address[:start] + rest
	if parts := shorthand.FindStringSubmatch(address); parts != nil {
		address = "git::https://" + strings.TrimSuffix(parts[1], ".git") + ".git"
		subdir = path.Join(parts[2], subdir)
	}
	subdir, _ = Join("", subdir)
	return address, subdir, query
}

// ExactVersion returns the call's version, without a leading "v", if its constraint allows only that version.
func (c Call) ExactVersion() (version string, isExact bool) { return exactVersion(c.Version) }

func exactVersion(constraint string) (version string, isExact bool) {
	version = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(constraint), "="))
	version = strings.TrimPrefix(version, "v")
	return version, lockedVersion.MatchString(version)
}

// Allows reports whether the engines would accept a version of a registry module for this call. They accept a
// pre-release only if the constraint names it exactly.
func (c Call) Allows(version string) bool {
	version, _, _ = strings.Cut(strings.TrimPrefix(version, "v"), "+")
	named := slices.ContainsFunc(strings.Split(c.Version, ","), func(constraint string) bool {
		exact, _ := exactVersion(constraint)
		return exact == version
	})
	return (named || !strings.Contains(version, "-")) && allows(strings.TrimSpace(c.Version), version)
}

// PublicSource returns the source with any credential removed, so that every member may see it. The user "git" in an
// SSH address is not a credential, and stays.
func (c Call) PublicSource() string {
	text := c.Source
	if parts := userInfo.FindStringSubmatch(text); parts != nil {
		start, rest := parts[1], text[len(parts[0]):]
		user, _, _ := strings.Cut(parts[2], ":")
		if user == "git" && (strings.HasSuffix(start, "ssh://") || !strings.Contains(start, "://")) {
			start += "git@"
		}
		text = start + rest
	}
	address, query, _ := strings.Cut(text, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if strings.HasPrefix(pair, "ref=") {
			return address + "?" + pair
		}
	}
	return address
}
