package app

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// sourceRouter is a [source.Host] that chooses how to read each repository. If the repository's connection is for a git
// host with an API, the router uses that API. It reads any other repository over git's own protocol.
type sourceRouter struct {
	connections *connection.Service
	byKind      map[connection.Kind]source.Host
	plainGit    source.Host
}

func (s sourceRouter) host(ctx context.Context, tenant string, repo source.Repository) (source.Host, error) {
	if repo.Connection == "" {
		return s.plainGit, nil
	}
	c, err := s.connections.Lookup(ctx, tenant, repo.Connection)
	if host, ok := s.byKind[c.Kind]; ok {
		return host, nil
	}
	return s.plainGit, err
}

func (s sourceRouter) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	return host.Resolve(ctx, tenant, repo, ref)
}

func (s sourceRouter) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Archive(ctx, tenant, repo, commit)
}

func (s sourceRouter) Gitlinks(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (map[string]string, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Gitlinks(ctx, tenant, repo, commit)
}

func (s sourceRouter) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Tags(ctx, tenant, repo)
}

func (s sourceRouter) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return source.History{}, err
	}
	return host.History(ctx, tenant, repo, span)
}

func (s sourceRouter) Contains(
	ctx context.Context, tenant string, repo source.Repository, head, commit string,
) (bool, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return false, err
	}
	return host.Contains(ctx, tenant, repo, head, commit)
}
