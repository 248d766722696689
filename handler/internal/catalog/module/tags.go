package module

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

const tagRefs = "refs/tags/"

// Tags compares a module's versions with its repository's tags.
type Tags struct {
	Unregistered []Tag `json:"unregistered" nullable:"false" doc:"Tags that could be added as versions, from the highest."`
	Moved        []Tag `json:"moved" nullable:"false" doc:"Tags that are no longer at their version's commit. The versions are unchanged."`
}

// Tag is a tag that names a version of a module.
type Tag struct {
	Name             string `json:"name"`
	Commit           string `json:"commit"`
	Version          string `json:"version"`
	RegisteredCommit string `json:"registered_commit,omitempty" doc:"The commit that the version was made from."`
}

// UnregisteredTags reads the repository's tags. It returns the module's tags that have not been added as versions, and
// those that have moved since their version was added.
func (s *Service) UnregisteredTags(ctx context.Context, caller access.Caller, name string) (Tags, error) {
	mod, err := s.authorizeOwner(ctx, caller, name)
	if err != nil {
		return Tags{}, err
	}
	all, err := s.host.Tags(ctx, caller.Tenant, mod.Repository)
	if err != nil {
		return Tags{}, err
	}
	records, err := s.records(ctx, caller.Tenant, name)
	if err != nil {
		return Tags{}, err
	}
	report := Tags{Unregistered: []Tag{}, Moved: []Tag{}}
	own := mod.versionTags(all)
	registered := byName(records, func(rec record) string { return rec.Version })
	for _, tag := range own {
		if _, found := registered[tag.Version]; !found {
			report.Unregistered = append(report.Unregistered, tag)
		}
	}
	named := byName(all, func(tag source.Tag) string { return tag.Name })
	for _, rec := range records {
		tag, found := named[strings.TrimPrefix(rec.Ref, tagRefs)]
		if !found {
			// The version was read from a branch or a commit, and may have been tagged since.
			numbered, _ := find(own, func(tag Tag) bool { return tag.Version == rec.Version })
			tag, found = named[numbered.Name]
		}
		if found && tag.Commit != rec.Commit {
			report.Moved = append(report.Moved,
				Tag{Name: tag.Name, Commit: tag.Commit, Version: rec.Version, RegisteredCommit: rec.Commit})
		}
	}
	return report, nil
}

func (s *Service) findTag(ctx context.Context, tenant string, m Module, number string) (source.Tag, error) {
	all, err := s.host.Tags(ctx, tenant, m.Repository)
	if err != nil {
		return source.Tag{}, err
	}
	tags := slices.DeleteFunc(m.versionTags(all), func(tag Tag) bool { return tag.Version != number })
	if len(tags) == 0 {
		return source.Tag{}, problem.InField("ref",
			"the repository has no tag for version %s of this module; push one, or name a tag, branch or commit", number)
	}
	if other, differs := find(tags, func(tag Tag) bool { return tag.Commit != tags[0].Commit }); differs {
		return source.Tag{}, problem.InField("ref",
			"the tags %q and %q are different commits; name the one that you mean", tags[0].Name, other.Name)
	}
	return source.Tag{Name: tags[0].Name, Commit: tags[0].Commit}, nil
}

// versionTags returns the module's own tags, from the highest version down. Tags without a prefix count only if no tag
// has the module's prefix. Otherwise they are taken to be versions of the whole repository.
func (m Module) versionTags(all []source.Tag) []Tag {
	var prefixed, plain []Tag
	for _, tag := range all {
		if number, valid := m.numberAfterPrefix(tag.Name); valid {
			prefixed = append(prefixed, Tag{Name: tag.Name, Commit: tag.Commit, Version: number})
		} else if number, valid := ParseNumber(tag.Name); valid && m.TagPrefix == "" {
			plain = append(plain, Tag{Name: tag.Name, Commit: tag.Commit, Version: number})
		}
	}
	if len(prefixed) == 0 {
		prefixed = plain
	}
	slices.SortStableFunc(prefixed, func(a, b Tag) int { return CompareNumbers(b.Version, a.Version) })
	return prefixed
}

func (m Module) numberAfterPrefix(tag string) (number string, valid bool) {
	prefixes := []string{m.TagPrefix}
	if m.TagPrefix == "" {
		prefixes = nil
		for _, name := range []string{m.Path, path.Base(m.Path), m.Name} {
			prefixes = append(prefixes, name+"/", name+"-", name+"@")
		}
	}
	for _, prefix := range prefixes {
		if rest, has := strings.CutPrefix(tag, prefix); has {
			number, valid = ParseNumber(rest)
			if valid {
				return number, true
			}
		}
	}
	return "", false
}

// numberInRef returns the version that a ref's name ends in.
func (m Module) numberInRef(ref string) (number string, valid bool) {
	number, valid = m.numberAfterPrefix(strings.TrimPrefix(ref, tagRefs))
	if valid {
		return number, true
	}
	return ParseNumber(path.Base(ref))
}
