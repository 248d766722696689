package git

import (
	"context"
	"net/http"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// listTimeout bounds a call that downloads no files, well within the 230 seconds that Azure's front end waits.
const listTimeout = 90 * time.Second

// Connections opens the current version of a Connection.
type Connections interface {
	OpenCurrent(ctx context.Context, tenant, name string) (connection.Credential, error)
}

// Config says which servers a [Remote] may talk to, and how.
type Config struct {
	// AllowedHosts lists host names, each with ":port" unless that is 443. None are allowed by default.
	AllowedHosts []string
	// Connections may be nil, and then only public repositories can be read.
	Connections Connections
	// Transport is [http.DefaultTransport] if nil.
	Transport http.RoundTripper
}

// Remote reads repositories over HTTPS from the hosts that an admin allows.
type Remote struct{ config Config }

// NewRemote returns a host for the configured servers.
func NewRemote(config Config) *Remote {
	if config.Transport == nil {
		config.Transport = http.DefaultTransport
	}
	return &Remote{config: config}
}

// Resolve implements [source.Host]. The protocol knows no abbreviations, so one takes the list of all commits.
func (r *Remote) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return talk(ctx, r, tenant, repo, func(s *session) (string, error) {
		return s.refs.resolve(ref, func() (storer.EncodedObjectStorer, error) {
			return s.fetch(ctx, s.tips(), 0, packp.FilterTreeDepth(0))
		})
	})
}

// Tags implements [source.Host].
func (r *Remote) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return talk(ctx, r, tenant, repo, func(s *session) ([]source.Tag, error) { return s.refs.tags(), nil })
}

// Archive implements [source.Host].
func (r *Remote) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	return talk(ctx, r, tenant, repo, func(s *session) (archive.Files, error) {
		objects, err := s.fetchCommit(ctx, commit, "")
		if err != nil {
			return nil, err
		}
		return checkout(ctx, objects, commit)
	})
}

// Gitlinks implements [source.Host].
func (r *Remote) Gitlinks(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	return talk(ctx, r, tenant, repo, func(s *session) (map[string]string, error) {
		objects, err := s.fetchCommit(ctx, commit, packp.FilterBlobNone())
		if err != nil {
			return nil, err
		}
		return gitlinks(ctx, objects, commit)
	})
}

// talk runs one conversation with a repository's server.
func talk[T any](
	ctx context.Context, r *Remote, tenant string, repo source.Repository, do func(*session) (T, error),
) (result T, err error) {
	g, err := r.guard(ctx, tenant, repo)
	if err != nil {
		return result, err
	}
	s, err := connect(ctx, g, repo.URL)
	if err == nil {
		result, err = do(s)
	}
	if err != nil {
		return result, g.explain(ctx, err)
	}
	return result, nil
}
