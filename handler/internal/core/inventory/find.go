package inventory

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
)

// Query says which objects to find. Without a field it finds all.
type Query struct {
	ID     string `query:"id" maxLength:"4000" doc:"A cloud id, or a link to the Azure portal, in any letter case."`
	Search string `query:"search" maxLength:"200" doc:"Part of the address, type, id, name or location."`
}

// Found is an object with its deployment.
type Found struct {
	Object
	Deployment  string      `json:"deployment"`
	Environment string      `json:"environment"`
	Owner       string      `json:"owner"`
	Source      string      `json:"source,omitempty" doc:"Only for an id: the module version, or the repository, path and commit, that was last applied."`
	LastChange  *LastChange `json:"last_change,omitempty" doc:"Only for an id."`
}

// LastChange is the apply that last changed an object.
type LastChange struct {
	Operation   int              `json:"operation"`
	At          time.Time        `json:"at"`
	RequestedBy evidence.Actor   `json:"requested_by"`
	Authors     []evidence.Actor `json:"authors,omitempty"`
	Approvers   []evidence.Actor `json:"approvers,omitempty"`
}

func (e entry) in(d deployment.Summary) Found {
	return Found{Object: e.Object, Deployment: d.Name, Environment: d.Environment, Owner: d.Owner}
}

func (e entry) matches(search string) bool {
	text := strings.Join([]string{e.ShownAddress, e.Address, e.Type, e.ID, e.Name, e.Location}, "\n")
	return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(search)))
}

// Find returns a page of the objects that match a query, in the deployments that the caller may see.
func (s *Service) Find(
	ctx context.Context, caller access.Caller, query Query, paging store.Paging,
) (store.Page[Found], error) {
	if err := caller.RequireMember(); err != nil {
		return store.Page[Found]{}, err
	}
	if query.ID == "" {
		return s.search(ctx, caller, query.Search, paging)
	}
	candidates := cloudid.Candidates(query.ID)
	if len(candidates) == 0 {
		return store.Page[Found]{}, problem.InField("id", "give a whole id such as /subscriptions/…/resourceGroups/…, "+
			"an ARN, or the link to an object in the Azure portal; to look for a name, search instead")
	}
	for _, id := range candidates {
		entries, err := s.withID(ctx, caller.Tenant, id)
		if err != nil {
			return store.Page[Found]{}, err
		}
		entries = slices.DeleteFunc(entries, func(e entry) bool { return !e.matches(query.Search) })
		found, err := s.describe(ctx, caller, entries)
		if err != nil {
			return store.Page[Found]{}, err
		}
		if len(found) > 0 {
			return store.PageInOrder(found, paging)
		}
	}
	return store.Page[Found]{Items: []Found{}}, nil
}

func (s *Service) search(
	ctx context.Context, caller access.Caller, text string, paging store.Paging,
) (store.Page[Found], error) {
	summaries, err := s.Operations.Deployments.ListAll(ctx, caller)
	if err != nil {
		return store.Page[Found]{}, err
	}
	visible := make(map[string]deployment.Summary, len(summaries))
	for _, d := range summaries {
		visible[d.ID] = d
	}
	page, err := store.LoadPage(ctx, s.Operations.Ledger.Table(), Partition(caller.Tenant), store.Prefix(objectRow),
		paging,
		func(e entry) bool { return visible[e.Deployment.ID].ID != "" && e.matches(text) })
	return store.MapPage(page, func(e entry) Found { return e.in(visible[e.Deployment.ID]) }), err
}

// describe adds to each object that the caller may see where it comes from, and who last changed it.
func (s *Service) describe(ctx context.Context, caller access.Caller, entries []entry) (all []Found, _ error) {
	for _, e := range entries {
		d, err := s.Operations.Deployments.ByID(ctx, caller.Tenant, e.Deployment.ID)
		if err != nil {
			return nil, err
		}
		if d.Authorize(caller, access.Viewer) != nil || d.LastApply == nil {
			continue
		}
		content, err := s.Operations.Deployments.Content(ctx, d, deployment.Pin{Digest: d.LastApply.Digest})
		if err != nil {
			return nil, err
		}
		found := e.in(d.Summary)
		found.Source = content.SourceOf(e.Address)
		if e.ChangedBy != 0 {
			apply, err := s.Operations.Load(ctx, d, e.ChangedBy)
			if err != nil {
				return nil, err
			}
			op := apply.Op
			found.LastChange = &LastChange{
				Operation: op.Number, At: op.EndedAt, RequestedBy: op.RequestedBy, Authors: op.Authors, Approvers: op.Approvers,
			}
		}
		all = append(all, found)
	}
	return all, nil
}
