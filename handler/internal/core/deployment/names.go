package deployment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// maxRevisionsSearched bounds the search for the name of a Resource that has been removed.
const maxRevisionsSearched = 20

// Names returns the names of the content's Resources.
func (c Content) Names() rootmodule.Names {
	names := make(rootmodule.Names, len(c.Resources))
	for _, r := range c.Resources {
		names[address(r.Key)] = r.Name
	}
	return names
}

// NamesFor returns the names of the Resources in the content of a revision. If some of the addresses belong to none of
// them, it adds the names from the revisions before, because a plan also destroys or forgets what has been removed.
func (r *Records) NamesFor(
	ctx context.Context, record Record, revision int, content Content, addresses []string,
) (rootmodule.Names, error) {
	names := content.Names()
	first := max(1, revision-maxRevisionsSearched)
	for number := revision - 1; content.Source == nil && number >= first; number-- {
		if !slices.ContainsFunc(addresses, names.Lacks) {
			break
		}
		_, earlier, err := r.revision(ctx, record, number)
		if err != nil {
			return nil, err
		}
		for _, removed := range earlier.Resources {
			names.Add(removed.Key, removed.Name)
		}
	}
	return names, nil
}

// ResolveAddress returns the engine's address for one that may name a Resource of a deployment. It authorizes nobody.
func (r *Records) ResolveAddress(ctx context.Context, tenant, name, shown string) (string, error) {
	record, err := r.ByName(ctx, tenant, name)
	if err != nil {
		return "", err
	}
	content, err := r.Content(ctx, record, record.Pin())
	if err != nil {
		return "", err
	}
	names, err := r.NamesFor(ctx, record, record.Revision.Number, content, []string{shown})
	return names.Resolve(shown), err
}

// Names returns the names of the deployment's Resources.
func (d Deployment) Names() rootmodule.Names {
	names := make(rootmodule.Names, len(d.Resources))
	for _, r := range d.Resources {
		names[r.Address] = r.Name
	}
	return names
}

// SourceOf says in words which code declares the object at an address. It is empty if the object's Resource is gone.
func (c Content) SourceOf(objectAddress string) string {
	if c.Source != nil {
		where := strings.TrimSuffix(c.Source.Repository.URL+"//"+c.Source.Path, "//")
		return fmt.Sprintf("%s at commit %.12s", where, c.Checkout.Commit)
	}
	for _, r := range c.Resources {
		if strings.HasPrefix(objectAddress, address(r.Key)+".") {
			return fmt.Sprintf("the Resource %s, of the module %s %s", r.Name, r.Module, r.Version)
		}
	}
	return ""
}
