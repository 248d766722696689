package hostapi

import (
	"net/url"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// MaxTags is the largest number of tags that Plangate lists for one repository.
const MaxTags = 20_000

// TooManyTags returns the problem of a repository that has more than [MaxTags] tags.
func TooManyTags() error {
	return problem.New(problem.TooLarge, "too_many_tags",
		"The repository has more than %d tags, too many to list. Name the tag that you want.", MaxTags)
}

// ParseAddress reads a connection's url.
func ParseAddress(connection, text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, problem.InField("connection", "give %q a url that starts with https://", connection)
	}
	address.Host = strings.TrimSuffix(strings.ToLower(address.Host), ":443")
	return address, nil
}

// PathBelow returns the segments of a repository's URL that follow the connection's url. It refuses a repository that
// is not under the connection's url.
func PathBelow(base *url.URL, repo source.Repository) ([]string, error) {
	var faults problem.Fields
	repo.Check("repository", &faults)
	if err := faults.Err(); err != nil {
		return nil, err
	}
	address, err := ParseAddress(repo.Connection, repo.URL)
	prefix := base.Path + "/"
	isBelow := err == nil && address.Host == base.Host &&
		len(address.Path) >= len(prefix) && strings.EqualFold(address.Path[:len(prefix)], prefix)
	if !isBelow {
		return nil, problem.New(problem.Invalid, "wrong_host", "The connection %q is for %s, and the repository is "+
			"not there. Correct the URL, or name a connection for its host.", repo.Connection, base)
	}
	return strings.Split(address.Path[len(prefix):], "/"), nil
}

// FullRefs returns the full names that a tag or branch could have, in the order in which git tries them.
func FullRefs(ref string) ([]string, error) {
	var faults problem.Fields
	source.CheckRef("ref", ref, &faults)
	if len(faults) > 0 {
		return nil, faults.Err()
	}
	if IsBranchOrTag(ref) {
		return []string{ref}, nil
	}
	return []string{"refs/tags/" + ref, "refs/heads/" + ref}, nil
}

// IsBranchOrTag reports whether ref is the full name of a branch or a tag.
func IsBranchOrTag(ref string) bool {
	return strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/tags/")
}
