// Package source describes git repositories, and defines [Host], the interface through which Plangate reads them.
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

// DownloadTimeout limits the time to read one commit with its submodules. It is enough for the largest download at 1.5
// MB a second, and is within the 230 seconds that Azure's front end waits for the service's response.
const DownloadTimeout = 180 * time.Second

// Repository is a git repository, and the connection that reads it.
type Repository struct {
	URL        string `json:"url" example:"https://github.com/example/modules" doc:"The HTTPS clone URL."`
	Connection string `json:"connection,omitempty" doc:"The connection that reads the repository. Leave it out for a public repository."`
}

// Tag is a tag and its commit. An annotated tag has been followed to the commit that it points to.
type Tag struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
}

// Host reads repositories. It does not check permissions: the service that stores a [Repository] must check that the
// caller may use its connection.
type Host interface {
	// Resolve returns the commit of a tag, a branch, [Head] or a commit id, which may be abbreviated. It returns
	// [UnknownRef] if there is none. As in git, a tag wins over a branch of the same name, and both win over an
	// abbreviated id. Use "refs/tags/…" or "refs/heads/…" to be exact.
	Resolve(ctx context.Context, tenant string, repo Repository, ref string) (commit string, err error)
	// Archive returns the repository's files at a commit. It returns [UnknownRef] if the commit does not exist, which
	// can happen after Resolve because Resolve need not check a full commit id.
	Archive(ctx context.Context, tenant string, repo Repository, commit string) (archive.Files, error)
	// Gitlinks returns the commit of each submodule at a commit, by the submodule's path. Archive leaves out the files
	// of submodules, and [Clone] adds them.
	Gitlinks(ctx context.Context, tenant string, repo Repository, commit string) (map[string]string, error)
	// History says who made the commits of a span.
	History(ctx context.Context, tenant string, repo Repository, span Span) (History, error)
	// Contains reports whether a commit is the head, or one of its ancestors.
	Contains(ctx context.Context, tenant string, repo Repository, head, commit string) (bool, error)
	// Tags returns every tag.
	Tags(ctx context.Context, tenant string, repo Repository) ([]Tag, error)
}

// Check records the errors that can be found without calling the host. It never quotes the URL, which may contain a
// password.
func (r Repository) Check(field string, faults *problem.Fields) {
	u, err := url.Parse(r.URL)
	switch {
	case err != nil || r.URL == "" || len(r.URL) > maxURLLength || r.URL != strings.TrimSpace(r.URL):
		faults.Add(field+".url", "give the HTTPS clone URL, such as https://github.com/example/modules")
	case u.User != nil:
		faults.Add(field+".url", `remove the user name, any password and the "@"; credentials belong in a connection`)
	case u.RawQuery != "" || u.Fragment != "":
		faults.Add(field+".url", `remove everything from the "?" or "#" on; the path and the ref have their own fields`)
	}
	if r.Connection != "" {
		catalog.CheckName(field+".connection", r.Connection, faults)
	}
}

// Link returns the web page that shows a directory at a commit. If Plangate does not know the host's URL scheme, it
// returns the repository's own URL. For a local repository it returns "".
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

// IsAbbreviation reports whether ref could be an abbreviated commit id. Like git's own abbreviations, it must have at
// least 7 digits.
func IsAbbreviation(ref string) bool { return abbreviationPattern.MatchString(ref) }

// CheckRef records a fault unless ref could name a tag, a branch or a commit.
func CheckRef(field, ref string, faults *problem.Fields) {
	hasForbiddenText := strings.ContainsAny(ref, ` ~^:?*[\`) || strings.Contains(ref, "..") ||
		strings.HasPrefix(ref, "-") || strings.ContainsFunc(ref, unicode.IsControl)
	if ref == "" || len(ref) > maxRefLength || hasForbiddenText {
		faults.Add(field, "give a tag, a branch or a full commit id, such as v1.2.0")
	}
}

// UnknownRef returns the problem of a ref that a repository does not have.
func UnknownRef(ref string) error {
	if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch {
		return problem.New(problem.Invalid, "unknown_ref",
			"The repository has no branch %q. Check the name and its letter case, or push the branch first.", branch)
	}
	return problem.New(problem.Invalid, "unknown_ref",
		"The repository has no tag, branch or commit %q. Push it first; a commit needs at least 7 digits of its id, "+
			"and enough to tell it from the others.", ref)
}
