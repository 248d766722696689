package app

import (
	"context"

	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// sources reads a repository through the API that its connection is for, and any other by git's own protocol.
type sources struct {
	connections *connection.Service
	byKind      map[connection.Kind]source.Host
	others      source.Host
}

func (s sources) host(ctx context.Context, tenant string, repo source.Repository) (source.Host, error) {
	if repo.Connection == "" {
		return s.others, nil
	}
	c, err := s.connections.Lookup(ctx, tenant, repo.Connection)
	if host, ok := s.byKind[c.Kind]; ok {
		return host, nil
	}
	return s.others, err
}

func (s sources) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	return host.Resolve(ctx, tenant, repo, ref)
}

func (s sources) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Archive(ctx, tenant, repo, commit)
}

func (s sources) Gitlinks(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (map[string]string, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Gitlinks(ctx, tenant, repo, commit)
}

func (s sources) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	return host.Tags(ctx, tenant, repo)
}

func (s sources) History(
	ctx context.Context, tenant string, repo source.Repository, span source.Span,
) (source.History, error) {
	host, err := s.host(ctx, tenant, repo)
	if err != nil {
		return source.History{}, err
	}
	return host.History(ctx, tenant, repo, span)
}
