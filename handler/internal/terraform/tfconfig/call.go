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
	// Source is empty if it is computed, as is Version.
	Source, Version string
	// ComputedVersion tells a computed version from none.
	ComputedVersion bool
	At              string
}

var (
	registrySource = regexp.MustCompile(`^(?:([\w.-]+\.[\w-]+)(?::([0-9]+))?/)?[\w-]+/([\w-]+)/[0-9a-z]+(?://[^?]*)?$`)
	// shorthand finds the repository and the directory in a source on a host that the engines know to serve git.
	shorthand = regexp.MustCompile(`^(?:git::)?((?:github\.com|bitbucket\.org)/[^/]+/[^/]+)(?:/(.*))?$`)
	gitSource = regexp.MustCompile(`^(git::.|git://|git@[^/:]+:)`)
	// userInfo finds what stands before a source's user, and the user with any password.
	userInfo = regexp.MustCompile(`^((?:\w+::)?(?:[\w+.-]+://)?)([^/]*)@`)
)

// Local returns the directory of a call to a module nearby, relative to the caller's.
func (c Call) Local() (dir string, isLocal bool) {
	dir = strings.ReplaceAll(c.Source, `\`, "/")
	return dir, strings.HasPrefix(dir, "./") || strings.HasPrefix(dir, "../")
}

// IsRegistry reports whether the call is to a registry: one that it names, or the engine's own.
func (c Call) IsRegistry() bool {
	return registrySource.MatchString(c.Source) && !shorthand.MatchString(c.Source)
}

// Registry returns the host and the module's name in a call to a registry that it names, both in lower case. As for
// the engines, the port 443 is no part of a host.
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

// Git returns the parts of a call to a git repository. The address is one that git can clone, and holds whatever
// credentials the source has before its host. The ref is empty for the default branch.
func (c Call) Git() (address, ref, subdir string, ok bool) {
	address, subdir, rawQuery := c.split()
	if !gitSource.MatchString(address) {
		return "", "", "", false
	}
	// The engines, too, use as much of a query as can be read.
	query, _ := url.ParseQuery(rawQuery)
	return strings.TrimPrefix(address, "git::"), query.Get("ref"), subdir, true
}

// Subdirectory returns the directory that a call names within a package from elsewhere, or "".
func (c Call) Subdirectory() string {
	if _, isLocal := c.Local(); isLocal {
		return ""
	}
	_, subdir, _ := c.split()
	return subdir
}

// split takes a remote source apart, and writes a shorthand out.
func (c Call) split() (address, subdir, query string) {
	address, query, _ = strings.Cut(c.Source, "?")
	start := 0
	if scheme := strings.Index(address, "://"); scheme >= 0 {
		start = scheme + len("://")
	}
	rest, subdir, _ := strings.Cut(address[start:], "//")
	address = address[:start] + rest
	if parts := shorthand.FindStringSubmatch(address); parts != nil {
		address, subdir = "git::https://"+strings.TrimSuffix(parts[1], ".git")+".git", path.Join(parts[2], subdir)
	}
	subdir, _ = Join("", subdir)
	return address, subdir, query
}

// ExactVersion returns the one version that the call admits, without a leading "v".
func (c Call) ExactVersion() (version string, isExact bool) { return exactVersion(c.Version) }

func exactVersion(constraint string) (version string, isExact bool) {
	version = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(constraint), "="))
	version = strings.TrimPrefix(version, "v")
	return version, lockedVersion.MatchString(version)
}

// Allows reports whether the engines would take a version of a registry's module for this call. They take a
// pre-release only if the constraint names it exactly.
func (c Call) Allows(version string) bool {
	version, _, _ = strings.Cut(strings.TrimPrefix(version, "v"), "+")
	named := slices.ContainsFunc(strings.Split(c.Version, ","), func(constraint string) bool {
		exact, _ := exactVersion(constraint)
		return exact == version
	})
	return (named || !strings.Contains(version, "-")) && allows(strings.TrimSpace(c.Version), version)
}

// PublicSource returns the source without any credential in it, so that every member may see it. The user "git" of an
// SSH address is none.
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
