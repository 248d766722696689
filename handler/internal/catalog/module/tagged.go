package module

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// AddTagged answers the push of a tag, which a webhook has verified. It adds a pending version to each module of that
// repository whose version the tag names, and returns those that it added. A version that exists stays as it is,
// wherever its tag now points. A module that fails does not stop the others, so versions can come with an error.
func (s *Service) AddTagged(
	ctx context.Context, tenant string, actor evidence.Actor, repositoryURL, tag string,
) ([]Version, error) {
	modules, err := s.shelf.All(ctx, tenant)
	if err != nil {
		return nil, err
	}
	push := tagPush{
		Service: s, tenant: tenant, actor: actor, tag: strings.TrimPrefix(tag, tagRefs),
		listed: map[source.Repository][]source.Tag{},
	}
	var failures []error
	for _, m := range modules {
		if !source.Same(m.Repository.URL, repositoryURL) {
			continue
		}
		if err := push.addTo(ctx, m); err != nil {
			failures = append(failures, fmt.Errorf("module %q: %w", m.Name, err))
		}
	}
	return push.added, errors.Join(failures...)
}

// tagPush is the work on one pushed tag.
type tagPush struct {
	*Service
	tenant, tag string
	actor       evidence.Actor
	// listed saves asking a repository for its tags once for each of its modules.
	listed map[source.Repository][]source.Tag
	added  []Version
}

func (p *tagPush) addTo(ctx context.Context, m Module) error {
	tag, found, err := p.newTag(ctx, m)
	if !found {
		return err
	}
	r, err := p.fetch(ctx, p.tenant, m, m.release(tag.Version, tag.Name, tag.Commit))
	if err != nil {
		return err
	}
	r, err = p.insert(ctx, p.tenant, p.actor, m, r)
	if err != nil {
		return err
	}
	pusher := access.Caller{Identity: access.Identity{Tenant: p.tenant, Subject: p.actor.ID, Name: p.actor.Name}}
	r, err = p.resolveAdded(ctx, pusher, m, r, nil, "")
	if err != nil {
		return err
	}
	v, err := p.reviewed(ctx, p.tenant, r)
	if err == nil {
		p.added = append(p.added, v)
	}
	return err
}

// newTag returns the pushed tag as the repository has it now, if it names a version that the module lacks.
func (p *tagPush) newTag(ctx context.Context, m Module) (tag Tag, found bool, err error) {
	candidates := m.versionTags([]source.Tag{{Name: p.tag}})
	if len(candidates) == 0 {
		return Tag{}, false, nil
	}
	if _, err := p.record(ctx, p.tenant, m.Name, candidates[0].Version); !problem.Is(err, problem.NotFound) {
		return Tag{}, false, err
	}
	if err := p.requireReadable(ctx, p.tenant, nil, m); err != nil {
		return Tag{}, false, err
	}
	all, asked := p.listed[m.Repository]
	if !asked {
		all, err = p.host.Tags(ctx, p.tenant, m.Repository)
		if err != nil {
			return Tag{}, false, err
		}
		p.listed[m.Repository] = all
	}
	tag, found = find(m.versionTags(all), func(tag Tag) bool { return tag.Name == p.tag })
	return tag, found, nil
}
