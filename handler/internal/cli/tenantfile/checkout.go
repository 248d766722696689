package tenantfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	gogit "github.com/go-git/go-git/v5"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Checkout is the commit that holds the files.
type Checkout struct {
	URL, Commit string
	// Connection reads the repository. If it is empty, one that a deployment or a module uses there is taken.
	Connection string
	pusher     *deployment.FilePusher
	// paths holds each file's path in the repository, by the name under which it was read.
	paths map[string]string
}

// Checkout returns the commit that the files are from. It returns nil if they are in no git repository, and an error
// that says why if they are in one and no commit can be named.
func (f *Files) Checkout(getenv func(string) string) (*Checkout, error) {
	if has(f.texts, "-") {
		return nil, nil
	}
	first := slices.Min(slices.Collect(maps.Keys(f.texts)))
	repository, err := gogit.PlainOpenWithOptions(filepath.Dir(first),
		&gogit.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if errors.Is(err, gogit.ErrRepositoryNotExists) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	origin, err := repository.Remote(gogit.DefaultRemoteName)
	if err != nil || len(origin.Config().URLs) == 0 {
		return nil, errors.New("the checkout has no remote named origin")
	}
	head, err := repository.Head()
	if err != nil {
		return nil, errors.New("the checkout has no commit")
	}
	commit, err := repository.CommitObject(head.Hash())
	if err != nil {
		return nil, err
	}
	worktree, err := repository.Worktree()
	if err != nil {
		return nil, err
	}

	checkout := &Checkout{URL: CloneURL(origin.Config().URLs[0]), Commit: head.Hash().String(), paths: map[string]string{}}
	for name, text := range sorted(f.texts) {
		checkout.paths[name], err = pathIn(worktree.Filesystem.Root(), name)
		if err != nil || !holds(commit, checkout.paths[name], text) {
			return nil, fmt.Errorf("%s has changes that are not committed", name)
		}
	}
	// GitHub's history does not say who pushed, but a workflow that a push has started knows.
	if getenv("GITHUB_EVENT_NAME") == "push" && getenv("GITHUB_SHA") == checkout.Commit &&
		getenv("GITHUB_ACTOR_ID") != "" {
		checkout.pusher = &deployment.FilePusher{ID: getenv("GITHUB_ACTOR_ID"), Login: getenv("GITHUB_ACTOR")}
	}
	return checkout, nil
}

// pathIn returns a file's path from a directory, with slashes.
func pathIn(root, name string) (string, error) {
	root, errRoot := filepath.EvalSymlinks(root)
	name, errAbsolute := filepath.Abs(name)
	name, errLinks := filepath.EvalSymlinks(name)
	relative, err := filepath.Rel(root, name)
	return filepath.ToSlash(relative), errors.Join(errRoot, errAbsolute, errLinks, err)
}

// holds reports whether a commit has a file with a text. Git may have changed the line ends in the checkout.
func holds(commit *gitobject.Commit, path string, text []byte) bool {
	file, err := commit.File(path)
	if err != nil {
		return false
	}
	content, errRead := file.Contents()
	committed, err := textfile.Decode([]byte(content))
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return errRead == nil && err == nil && bytes.Equal(unix(committed), unix(text))
}

// CloneURL returns the address at which the service reads a remote: over HTTPS, and without the credentials that a CI
// system may have put there.
func CloneURL(remote string) string {
	endpoint, err := transport.NewEndpoint(remote)
	if err != nil {
		return ""
	}
	if endpoint.Protocol == "file" {
		return endpoint.Path
	}
	host, path := endpoint.Host, strings.TrimPrefix(endpoint.Path, "/")
	if parts := strings.Split(path, "/"); host == "ssh.dev.azure.com" && len(parts) == 4 {
		return fmt.Sprintf("https://dev.azure.com/%s/%s/_git/%s", parts[1], parts[2], parts[3])
	}
	if endpoint.Protocol == "https" && endpoint.Port != 0 {
		host += ":" + strconv.Itoa(endpoint.Port)
	}
	path, _, _ = strings.Cut(path, "?")
	return "https://" + host + "/" + strings.ReplaceAll(path, " ", "%20")
}

// commitOf returns what a deployment's request says about the commit, or nil if there is none.
func (c *comparison) commitOf(d deployment.New) *deployment.FileCommit {
	if c.Checkout == nil {
		return nil
	}
	entries := []string{deployments.entry(d.Name)}
	for _, set := range d.VariableSets {
		if has(c.files.VariableSets, set) {
			entries = append(entries, variableSets.entry(set))
		}
	}
	commit := &deployment.FileCommit{
		Repository: source.Repository{URL: c.Checkout.URL, Connection: cmp.Or(c.Checkout.Connection, c.connectionToFiles())},
		ID:         c.Checkout.Commit, Pusher: c.Checkout.pusher,
	}
	for _, entry := range entries {
		commit.Paths = append(commit.Paths, c.Checkout.paths[c.places.of(entry).file])
	}
	slices.Sort(commit.Paths)
	commit.Paths = slices.Compact(commit.Paths)

	// A new deployment has no earlier sync of its own, so the latest one of any deployment stands in.
	var latest time.Time
	for _, other := range c.deployments {
		last := other.SyncedFrom
		if last != nil && source.Same(last.URL, c.Checkout.URL) && last.Commit != commit.ID && last.At.After(latest) {
			commit.Since, latest = last.Commit, last.At
		}
	}
	return commit
}

// connectionToFiles returns the connection with which an entry reads the files' own repository, or else another
// repository of the same owner.
func (c *comparison) connectionToFiles() (connection string) {
	var used []source.Repository
	for _, d := range sorted(c.files.Deployments) {
		if d.Source != nil {
			used = append(used, d.Source.Repository)
		}
	}
	for _, m := range sorted(c.modules) {
		used = append(used, m.Repository)
	}
	owner := func(url string) string { return path.Dir(source.Canonical(url)) }
	for _, repository := range used {
		if source.Same(repository.URL, c.Checkout.URL) {
			return repository.Connection
		}
		if owner(repository.URL) == owner(c.Checkout.URL) {
			connection = cmp.Or(connection, repository.Connection)
		}
	}
	return connection
}
