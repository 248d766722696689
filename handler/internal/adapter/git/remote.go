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

// listTimeout limits a call that downloads no files. It is well within the 230 seconds that Azure's front end waits for
// the service's own response.
const listTimeout = 90 * time.Second

// Connections returns the credential of a connection's current version.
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

// Resolve implements [source.Host]. Git's protocol has no abbreviated commit ids, so resolving one fetches the list of
// all commits.
func (r *Remote) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) (string, error) {
		return remote.refs.resolve(ref, func() (storer.EncodedObjectStorer, error) {
			return remote.fetch(ctx, remote.tips(), 0, packp.FilterTreeDepth(0))
		})
	})
}

// Tags implements [source.Host].
func (r *Remote) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) ([]source.Tag, error) {
		return remote.refs.tags(), nil
	})
}

// Archive implements [source.Host].
func (r *Remote) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	return withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) (archive.Files, error) {
		objects, err := remote.fetchCommit(ctx, commit, "")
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
	return withRepository(ctx, r, tenant, repo, func(remote *remoteRepository) (map[string]string, error) {
		objects, err := remote.fetchCommit(ctx, commit, packp.FilterBlobNone())
		if err != nil {
			return nil, err
		}
		return gitlinks(ctx, objects, commit)
	})
}

// withRepository connects to a repository's server, calls do, and turns any error into a problem.
func withRepository[T any](
	ctx context.Context, r *Remote, tenant string, repo source.Repository, do func(*remoteRepository) (T, error),
) (result T, err error) {
	transport, err := r.guard(ctx, tenant, repo)
	if err != nil {
		return result, err
	}
	remote, err := connect(ctx, transport, repo.URL)
	if err == nil {
		result, err = do(remote)
	}
	if err != nil {
		return result, transport.explain(ctx, err)
	}
	return result, nil
}
