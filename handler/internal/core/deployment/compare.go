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

// usedFiles tells whether a commit differs from a deployment's own in anything that its root module uses.
type usedFiles struct {
	// alsoRead lists the paths that the repository's code does not name, relative to the root module's directory.
	alsoRead []string
	digest   string
}

func (u usedFiles) differIn(fetched checkout.Fetched) bool {
	return fetched.DigestWith(u.alsoRead) != u.digest
}

// usedFiles returns those of the content before the edit.
func (e *edit) usedFiles(ctx context.Context) (usedFiles, error) {
	alsoRead, err := e.alsoRead(ctx, e.record, e.before)
	// A checkout that was stored without its whole commit has a digest of another kind.
	if c := e.before.Checkout; err != nil || c.Archive != "" && len(alsoRead) == 0 {
		return usedFiles{digest: c.Digest}, err
	}
	fetched, err := e.fetch(ctx, e.before.Checkout.Commit)
	switch {
	case problem.Code(err) == "unknown_ref":
		// A forced push has removed it, so any commit differs.
		return usedFiles{}, nil
	case err != nil:
		return usedFiles{}, err
	}
	return usedFiles{alsoRead: alsoRead, digest: fetched.DigestWith(alsoRead)}, nil
}

// climbingPaths returns the texts in a JSON value that lead out of the root module's directory.
func climbingPaths(value json.RawMessage) (paths []string) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, isText := token.(string); isText && strings.HasPrefix(path.Clean(text)+"/", "../") {
			paths = append(paths, text)
		}
	}
	return paths
}

// alsoRead returns the paths that a deployment's remote modules read, and those that its plain variables hold.
func (s *Service) alsoRead(ctx context.Context, record Record, c Content) (paths []string, _ error) {
	for _, digest := range []string{record.AppliedResolution, record.PlannedResolution} {
		resolved, err := s.Artifacts.Resolution(ctx, record.Tenant, digest)
		if err != nil {
			return nil, err
		}
		paths = append(paths, resolved.RootReads()...)
	}
	for name, value := range c.plainValues() {
		paths = append(paths, climbingPaths(c.typed(name, value))...)
	}
	return paths, nil
}

// Differs reports whether what a repository deployment uses is, at each of some commits, other than at a base. A commit
// that cannot be read, or is the base itself, proves nothing and counts as different.
func (s *Service) Differs(ctx context.Context, user User, base string, commits ...string) bool {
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
