package source

import (
	"bytes"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	gitmodules = ".gitmodules"
	// maxGitmodulesSize keeps parsing fast, because the parser's time grows with the square of the number of entries.
	maxGitmodulesSize = 256 << 10
)

// submodule is an entry of .gitmodules.
type submodule struct {
	address string
	// skipped is set by "update = none", for which git leaves the directory empty.
	skipped bool
}

// parseGitmodules returns the entries by their paths. Its errors never quote the file, which may hold a password.
func parseGitmodules(name string, data []byte) (map[string]submodule, error) {
	if len(data) > maxGitmodulesSize {
		return nil, problem.New(problem.TooLarge, "too_many_submodules",
			"%q is larger than %d KiB. Remove the entries that are not in use.", name, maxGitmodulesSize>>10)
	}
	parsed := config.New()
	if config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).Decode(parsed) != nil {
		return nil, problem.New(problem.Invalid, "unreadable_gitmodules",
			`%q is not in the format of git's configuration. Fix it; "git config --list --file" shows the error.`, name)
	}
	entries := map[string]submodule{}
	for _, entry := range parsed.Section("submodule").Subsections {
		entries[CleanDir(entry.Option("path"))] = submodule{entry.Option("url"), entry.Option("update") == "none"}
	}
	return entries, nil
}

// locate returns the repository that one of r's submodules refers to by address.
func (r Repository) locate(address string) (Repository, error) {
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		address = r.join(address)
	}
	if sibling, ok := r.Sibling(address); ok {
		return sibling, nil
	}
	if public, ok := HTTPS(address); ok {
		return Repository{URL: public}, nil
	}
	return Repository{}, problem.New(problem.Invalid, "unsupported_submodule",
		"It has no HTTPS, SSH or relative URL in %s; give it one.", gitmodules)
}

// join resolves a relative submodule URL. Like git, it treats r's URL as a directory. It returns "" if the result is
// not a URL.
func (r Repository) join(relative string) string {
	if filepath.IsAbs(r.URL) {
		return filepath.Join(r.URL, relative)
	}
	joined, err := url.JoinPath(r.URL, relative)
	if err != nil {
		return ""
	}
	return joined
}
