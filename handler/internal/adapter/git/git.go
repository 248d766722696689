// Package git reads repositories over git's own HTTP protocol. It works in memory, and does not need the git program.
package git

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/plangate/plangate/handler/internal/catalog/source"
)

const tagRefs = "refs/tags/"

// refs maps the full name of each ref to its commit. An annotated tag maps to the commit that it points to.
type refs map[string]plumbing.Hash

// resolve returns the commit of a ref. A full commit id is returned unchecked, because reading the commit will show
// whether it exists. history must return an object store that has every commit, and is called only for an abbreviated
// id.
func (r refs) resolve(ref string, history func() (storer.EncodedObjectStorer, error)) (string, error) {
	if source.IsCommit(ref) {
		return strings.ToLower(ref), nil
	}
	for _, name := range []string{ref, tagRefs + ref, "refs/heads/" + ref} {
		if commit, found := r[name]; found {
			return commit.String(), nil
		}
	}
	if !source.IsAbbreviation(ref) || len(r) == 0 {
		return "", source.UnknownRef(ref)
	}
	objects, err := history()
	if err != nil {
		return "", err
	}
	return expand(objects, ref)
}

// expand returns the commit whose id starts with an abbreviation, if exactly one does.
func expand(objects storer.EncodedObjectStorer, abbreviation string) (string, error) {
	commits, err := objects.IterEncodedObjects(plumbing.CommitObject)
	if err != nil {
		return "", err
	}
	var matches []string
	err = commits.ForEach(func(commit plumbing.EncodedObject) error {
		if id := commit.Hash().String(); strings.HasPrefix(id, strings.ToLower(abbreviation)) {
			matches = append(matches, id)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if len(matches) != 1 {
		return "", source.UnknownRef(abbreviation)
	}
	return matches[0], nil
}

func (r refs) tags() []source.Tag {
	var tags []source.Tag
	for _, ref := range slices.Sorted(maps.Keys(r)) {
		if name, isTag := strings.CutPrefix(ref, tagRefs); isTag {
			tags = append(tags, source.Tag{Name: name, Commit: r[ref].String()})
		}
	}
	return tags
}
