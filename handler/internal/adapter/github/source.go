package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	tagsPerPage = 100
	// maxTagDepth limits how many annotated tags are followed when one tag points to another.
	maxTagDepth = 10
)

func (c *Client) open(ctx context.Context, tenant string, repo source.Repository) (repository, error) {
	client, err := c.clients.Open(ctx, tenant, repo.Connection)
	if err != nil {
		return repository{}, err
	}
	path, err := hostapi.PathBelow(client.site.web, repo)
	if err != nil {
		return repository{}, err
	}
	return client.repository("repository.url", strings.TrimSuffix(strings.Join(path, "/"), ".git"))
}

// openAt is like open, but also refuses a commit that is not a full id.
func (c *Client) openAt(ctx context.Context, tenant string, repo source.Repository, commit string) (repository, error) {
	r, err := c.open(ctx, tenant, repo)
	if err == nil && !source.IsCommit(commit) {
		return repository{}, source.UnknownRef(commit)
	}
	return r, err
}

// Resolve implements [source.Host]. It does not check that a full commit id exists.
func (c *Client) Resolve(ctx context.Context, tenant string, repo source.Repository, ref string) (string, error) {
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return "", err
	}
	if source.IsCommit(ref) {
		return strings.ToLower(ref), nil
	}
	names, err := remote.fullRefs(ctx, ref)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		found, _, err := remote.api().Git.GetRef(ctx, remote.owner, remote.name, name)
		switch status := hostapi.Status(err); {
		case status == http.StatusNotFound || status == http.StatusConflict: // 409 is an empty repository.
		case err != nil:
			return "", remote.Explain(err, "read the refs of "+remote.String(), needsContents)
		case found.GetRef() == name:
			return remote.peel(ctx, ref, found.GetObject())
		}
	}
	if source.IsAbbreviation(ref) {
		return remote.expand(ctx, ref)
	}
	return "", remote.explainNotFound(ctx, ref)
}

func (r repository) fullRefs(ctx context.Context, ref string) ([]string, error) {
	if ref != source.Head {
		return hostapi.FullRefs(ref)
	}
	described, err := r.describe(ctx)
	return []string{"refs/heads/" + described.GetDefaultBranch()}, err
}

// expand returns the commit whose id starts with an abbreviation.
func (r repository) expand(ctx context.Context, abbreviation string) (string, error) {
	prefix := strings.ToLower(abbreviation)
	commit, _, err := r.api().Repositories.GetCommitSHA1(ctx, r.owner, r.name, prefix, "")
	switch status := hostapi.Status(err); {
	case status == http.StatusNotFound || status == http.StatusConflict || status == http.StatusUnprocessableEntity:
	case err != nil:
		return "", r.Explain(err, "read the commits of "+r.String(), needsContents)
	case source.IsCommit(commit) && strings.HasPrefix(commit, prefix):
		return commit, nil
	}
	return "", r.explainNotFound(ctx, abbreviation)
}

// peel follows annotated tags to their commit.
func (r repository) peel(ctx context.Context, ref string, object *gh.GitObject) (string, error) {
	for depth := 0; object.GetType() == "tag" && source.IsCommit(object.GetSHA()) && depth < maxTagDepth; depth++ {
		tag, _, err := r.api().Git.GetTag(ctx, r.owner, r.name, object.GetSHA())
		if err != nil {
			return "", r.Explain(err, "read the tag "+ref+" of "+r.String(), needsContents)
		}
		object = tag.GetObject()
	}
	if object.GetType() != "commit" || !source.IsCommit(object.GetSHA()) {
		return "", source.UnknownRef(ref)
	}
	return object.GetSHA(), nil
}

// explainNotFound finds out whether the ref or the whole repository is missing, because GitHub answers 404 for both.
func (r repository) explainNotFound(ctx context.Context, ref string) error {
	if _, err := r.describe(ctx); err != nil {
		return err
	}
	return source.UnknownRef(ref)
}

// Tags implements [source.Host].
func (c *Client) Tags(ctx context.Context, tenant string, repo source.Repository) ([]source.Tag, error) {
	remote, err := c.open(ctx, tenant, repo)
	if err != nil {
		return nil, err
	}
	var tags []source.Tag
	options := &gh.ListOptions{PerPage: tagsPerPage}
	for {
		page, response, err := remote.api().Repositories.ListTags(ctx, remote.owner, remote.name, options)
		if err != nil {
			return nil, remote.Explain(err, "list the tags of "+remote.String(), needsContents)
		}
		for _, tag := range page {
			tags = append(tags, source.Tag{Name: tag.GetName(), Commit: tag.GetCommit().GetSHA()})
		}
		if response.NextPage <= options.Page {
			return tags, nil
		}
		if max(response.NextPage, response.LastPage) > hostapi.MaxTags/tagsPerPage {
			return nil, hostapi.TooManyTags()
		}
		options.Page = response.NextPage
	}
}

// Archive implements [source.Host].
func (c *Client) Archive(
	ctx context.Context, tenant string, repo source.Repository, commit string,
) (archive.Files, error) {
	ctx, cancel := context.WithTimeout(ctx, source.DownloadTimeout)
	defer cancel()
	remote, err := c.openAt(ctx, tenant, repo, commit)
	if err != nil {
		return nil, err
	}
	data, err := remote.tarball(ctx, commit)
	if hostapi.Status(err) == http.StatusNotFound {
		return nil, remote.explainNotFound(ctx, commit)
	}
	if err != nil {
		return nil, remote.Explain(err, "download "+remote.String(), needsContents)
	}
	files, err := archive.ReadWrapped(ctx, data)
	if err != nil {
		return nil, err
	}
	if err := remote.restore(ctx, commit, files); err != nil {
		return nil, err
	}
	return files, nil
}

func (r repository) tarball(ctx context.Context, commit string) ([]byte, error) {
	options := &gh.RepositoryContentGetOptions{Ref: commit}
	link, _, err := r.api().Repositories.GetArchiveLink(ctx, r.owner, r.name, gh.Tarball, options, 0)
	if err != nil {
		return nil, err
	}
	if !r.site.isOwnAddress(link) {
		return nil, fmt.Errorf("its link leads away, to %s://%s", link.Scheme, link.Host)
	}
	return r.Download(ctx, link)
}
