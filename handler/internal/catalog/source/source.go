// Package source describes git repositories and what Plangate needs from the hosts that keep them.
package source

import (
	"context"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	maxURLLength = 1024
	maxRefLength = 255
)

// Head is the ref of a repository's default branch.
const Head = "HEAD"

// DownloadTimeout bounds the reading of one commit, submodules included. It lets the largest download through at
// 1.5 MB a second, and leaves room within the 230 seconds that Azure's front end waits for an answer.
const DownloadTimeout = 180 * time.Second

// Repository is a git repository and the way into it.
type Repository struct {
	URL        string `json:"url" example:"https://github.com/example/modules" doc:"The HTTPS clone URL."`
	Connection string `json:"connection,omitempty" doc:"The Connection that reads it; none for a public repository."`
}

// Tag is a tag with the commit that it leads to, through any annotations.
type Tag struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
}

// Host reads repositories. It checks no roles: whoever stores a [Repository] checks the use of its Connection.
type Host interface {
	// Resolve returns the commit of a tag, a branch, [Head] or a commit id, which may be abbreviated, or [UnknownRef]. As
	// in git, a tag wins over a branch of its name, and both over an abbreviation; "refs/tags/…" and "refs/heads/…" leave
	// no doubt.
	Resolve(ctx context.Context, tenant string, repo Repository, ref string) (commit string, err error)
	// Archive returns the repository's files at a commit, or [UnknownRef]: Resolve may take a commit id on trust.
	Archive(ctx context.Context, tenant string, repo Repository, commit string) (archive.Files, error)
	// Gitlinks returns, by its path, the commit of each submodule that the repository has at a commit. Archive leaves
	// their files out, and [Clone] puts them in.
	Gitlinks(ctx context.Context, tenant string, repo Repository, commit string) (map[string]string, error)
	// History says who made the commits of a span.
	History(ctx context.Context, tenant string, repo Repository, span Span) (History, error)
	// Tags returns every tag.
	Tags(ctx context.Context, tenant string, repo Repository) ([]Tag, error)
}

// Check records the faults that show without asking a host. It never quotes the URL, which may hold a password.
func (r Repository) Check(field string, faults *problem.Fields) {
	u, err := url.Parse(r.URL)
	switch {
	case err != nil || r.URL == "" || len(r.URL) > maxURLLength || r.URL != strings.TrimSpace(r.URL):
		faults.Add(field+".url", "give the HTTPS clone URL, such as https://github.com/example/modules")
	case u.User != nil:
		faults.Add(field+".url", `remove the user name, any password and the "@"; credentials belong in a Connection`)
	case u.RawQuery != "" || u.Fragment != "":
		faults.Add(field+".url", `remove everything from the "?" or "#" on; the path and the ref are given apart`)
	}
	if r.Connection != "" {
		catalog.CheckName(field+".connection", r.Connection, faults)
	}
}

// Link returns the page that shows a directory at a commit. For a host whose pages are not known it is the
// repository's own, and for a local repository it is "".
func (r Repository) Link(commit, dir string) string {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSuffix(r.URL, "/"), ".git"))
	if err != nil || u.Scheme != "https" {
		return ""
	}
	switch product, _, _ := strings.Cut(strings.ToLower(u.Hostname()), "."); {
	case strings.Contains(u.Path, "/_git/"):
		u.RawQuery = url.Values{"version": {"GC" + commit}, "path": {"/" + dir}}.Encode()
	case product == "github" || strings.HasSuffix(u.Hostname(), ".ghe.com"):
		u.Path += "/tree/" + commit + "/" + dir
	case product == "gitlab":
		u.Path += "/-/tree/" + commit + "/" + dir
	case u.Hostname() == "bitbucket.org":
		u.Path += "/src/" + commit + "/" + dir
	}
	return strings.TrimSuffix(u.String(), "/")
}

var (
	commitPattern       = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	abbreviationPattern = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
)

// IsCommit reports whether ref is a full commit id.
func IsCommit(ref string) bool { return commitPattern.MatchString(ref) }

// IsAbbreviation reports whether ref could be the start of a commit id, no shorter than git itself prints one.
func IsAbbreviation(ref string) bool { return abbreviationPattern.MatchString(ref) }

// CheckRef records a fault unless ref could name a tag, a branch or a commit.
func CheckRef(field, ref string, faults *problem.Fields) {
	if ref == "" || len(ref) > maxRefLength || strings.ContainsAny(ref, ` ~^:?*[\`) || strings.Contains(ref, "..") ||
		strings.HasPrefix(ref, "-") || strings.ContainsFunc(ref, unicode.IsControl) {
		faults.Add(field, "give a tag, a branch or a full commit id, such as v1.2.0")
	}
}

// UnknownRef returns the problem of a ref that a repository does not have.
func UnknownRef(ref string) error {
	if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch {
		return problem.New(problem.Invalid, "unknown_ref",
			"The repository has no branch %q. Check the name, minding its case, or push it first.", branch)
	}
	return problem.New(problem.Invalid, "unknown_ref",
		"The repository has no tag, branch or commit %q. Push it first; a commit needs at least 7 digits of its id, "+
			"and enough to tell it from the others.", ref)
}
