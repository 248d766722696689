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

// AddTagged handles the push of a tag, which a webhook has reported. It adds a pending version to each module of that
// repository for which the tag names a version, and returns the added versions. An existing version is left unchanged,
// even if its tag has moved. A failure in one module does not stop the others, so AddTagged can return both versions
// and an error.
func (s *Service) AddTagged(
	ctx context.Context, tenant string, actor evidence.Actor, repositoryURL, tag string,
) ([]Version, error) {
	modules, err := s.modules.All(ctx, tenant)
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

// tagPush holds the state of handling one pushed tag.
type tagPush struct {
	*Service
	tenant, tag string
	actor       evidence.Actor
	// listed caches each repository's tags, so that they are fetched once and not once for each module.
	listed map[source.Repository][]source.Tag
	added  []Version
}

func (p *tagPush) addTo(ctx context.Context, mod Module) error {
	tag, found, err := p.newTag(ctx, mod)
	if !found {
		return err
	}
	rec, err := p.fetch(ctx, p.tenant, mod, mod.release(tag.Version, tag.Name, tag.Commit))
	if err != nil {
		return err
	}
	rec, err = p.insert(ctx, p.tenant, p.actor, mod, rec)
	if err != nil {
		return err
	}
	pusher := access.Caller{Identity: access.Identity{Tenant: p.tenant, Subject: p.actor.ID, Name: p.actor.Name}}
	rec, err = p.resolveAdded(ctx, pusher, mod, rec, nil, "")
	if err != nil {
		return err
	}
	v, err := p.reviewed(ctx, p.tenant, rec)
	if err == nil {
		p.added = append(p.added, v)
	}
	return err
}

// newTag returns the pushed tag as the repository has it now, if the tag names a version that the module does not have
// yet.
func (p *tagPush) newTag(ctx context.Context, mod Module) (tag Tag, found bool, err error) {
	candidates := mod.versionTags([]source.Tag{{Name: p.tag}})
	if len(candidates) == 0 {
		return Tag{}, false, nil
	}
	if _, err := p.record(ctx, p.tenant, mod.Name, candidates[0].Version); !problem.Is(err, problem.NotFound) {
		return Tag{}, false, err
	}
	if err := p.requireReadable(ctx, p.tenant, nil, mod); err != nil {
		return Tag{}, false, err
	}
	all, asked := p.listed[mod.Repository]
	if !asked {
		all, err = p.host.Tags(ctx, p.tenant, mod.Repository)
		if err != nil {
			return Tag{}, false, err
		}
		p.listed[mod.Repository] = all
	}
	tag, found = find(mod.versionTags(all), func(tag Tag) bool { return tag.Name == p.tag })
	return tag, found, nil
}
