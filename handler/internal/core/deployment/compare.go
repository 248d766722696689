package deployment

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/checkout"
)

// usedFiles identifies the files that a deployment's root module uses, so that another commit can be compared with
// them.
type usedFiles struct {
	// alsoRead lists further paths that are read although the repository's code does not name them. They are relative to
	// the root module's directory.
	alsoRead []string
	digest   string
}

func (u usedFiles) differIn(fetched checkout.Fetched) bool {
	return fetched.DigestWith(u.alsoRead) != u.digest
}

// usedFiles returns the files that the deployment used before the edit.
func (e *edit) usedFiles(ctx context.Context) (usedFiles, error) {
	alsoRead, err := e.alsoRead(ctx, e.record, e.before)
	if err != nil {
		return usedFiles{}, err
	}
	// The stored digest can be used only if it covers the same paths. Older checkouts, which have no archive of the whole
	// commit, also computed their digest in another way.
	if stored := e.before.Checkout; stored.Archive != "" && len(alsoRead) == 0 {
		return usedFiles{digest: stored.Digest}, nil
	}
	fetched, err := e.fetch(ctx, e.before.Checkout.Commit)
	switch {
	case problem.Code(err) == "unknown_ref":
		// A force push has removed the deployment's commit, so every other commit counts as different.
		return usedFiles{}, nil
	case err != nil:
		return usedFiles{}, err
	}
	return usedFiles{alsoRead: alsoRead, digest: fetched.DigestWith(alsoRead)}, nil
}

// parentPaths returns the strings in a JSON value that look like paths outside the root module's directory.
func parentPaths(value json.RawMessage) (paths []string) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, isText := token.(string); isText && strings.HasPrefix(path.Clean(text)+"/", "../") {
			paths = append(paths, text)
		}
	}
	return paths
}

// alsoRead returns the paths that a deployment's remote modules read, and the paths in its non-secret variables.
func (s *Service) alsoRead(ctx context.Context, record Record, c Content) (paths []string, _ error) {
	for _, digest := range []string{record.AppliedResolution, record.PlannedResolution} {
		resolved, err := s.Artifacts.Resolution(ctx, record.Tenant, digest)
		if err != nil {
			return nil, err
		}
		paths = append(paths, resolved.RootReads()...)
	}
	for name, value := range c.plainValues() {
		paths = append(paths, parentPaths(c.parseIfCollection(name, value))...)
	}
	return paths, nil
}

// Differs reports whether every one of some commits differs from a base commit in the files that a repository
// deployment uses. A commit that cannot be read, or that is the base itself, proves nothing and counts as different.
func (s *Service) Differs(ctx context.Context, user WithContent, base string, commits ...string) bool {
	alsoRead, err := s.alsoRead(ctx, user.Record, user.Content)
	if err != nil {
		return true
	}
	e := s.newEdit(access.Caller{}, user.Record, user.Content)
	digestAt := func(commit string) string {
		fetched, err := e.fetch(ctx, commit)
		if err != nil {
			return ""
		}
		return fetched.DigestWith(alsoRead)
	}
	before := digestAt(base)
	same := func(commit string) bool { return commit != base && digestAt(commit) == before }
	return before == "" || !slices.ContainsFunc(commits, same)
}
