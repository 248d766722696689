package hostapi

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// logSize is how many commits are read for one path, which is GitHub's largest page.
const logSize = 100

// Commit is an entry of a host's log.
type Commit struct {
	ID     string
	Makers []source.Maker
}

// Log lists at most limit commits that lead to a commit and change a path, newest first. It returns
// [source.UnknownRef] for a commit that the repository lacks.
type Log func(commit, path string, limit int) ([]Commit, error)

// History implements that of [source.Host] on a host's log. GitHub cannot list a range by path, so it takes what leads
// to the span's head and not to its start.
func History(span source.Span, log Log) (history source.History, _ error) {
	for _, path := range span.Paths {
		limit := 1
		var known []Commit
		if span.Since != "" {
			var err error
			limit = logSize
			// After a forced push the start can be gone, and then any commit may be new.
			known, err = log(span.Since, path, limit)
			if err != nil && problem.Code(err) != "unknown_ref" {
				return source.History{}, err
			}
		}
		commits, err := log(span.Head, path, limit)
		if err != nil {
			return source.History{}, err
		}
		commits = slices.DeleteFunc(commits, func(c Commit) bool {
			return slices.ContainsFunc(known, func(old Commit) bool { return old.ID == c.ID })
		})
		for _, c := range commits {
			history.Add(c.Makers...)
		}
		history.Cut = history.Cut || len(commits) == logSize
	}
	return history, nil
}
