// Package inventory knows which objects each deployment manages, without holding any state.
//
// A deployment's objects are one blob. The tenant's index has a row for each object, sorted by its cloud id, so that
// finding an id takes one query however many objects there are.
package inventory

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

const (
	// MaxObjects is how many objects of one deployment are listed.
	MaxObjects = 50_000
	maxText    = 2048
)

// Service keeps the inventory.
type Service struct {
	Operations *operation.Store
}

// Object is one object that a deployment manages.
type Object struct {
	protocol.Object
	ShownAddress string `json:"shown_address" doc:"The address with its Resource's name in place of the key."`
	ChangedBy    int    `json:"changed_by,omitempty" doc:"The apply that last changed it; absent if none has since it was first listed."`
}

// Save stores the objects that an operation's runner has reported, and returns the digest for
// [deployment.Tx.SetInventory]. changes says what the operation has done to them.
func (s *Service) Save(
	ctx context.Context, l operation.Loaded, reported protocol.Inventory, changes []protocol.ChangeResult,
	names rootmodule.Names, scrub func(string) string,
) (string, error) {
	before, err := s.load(ctx, l.Deployment, l.Deployment.Inventory)
	if err != nil {
		return "", err
	}
	changedBy := map[string]int{}
	for _, o := range before {
		changedBy[o.Address] = o.ChangedBy
	}
	for _, change := range changes {
		if change.Progress != protocol.NotStarted {
			changedBy[change.Address] = l.Op.Number
		}
	}
	objects := make([]Object, min(len(reported.Objects), MaxObjects))
	for i := range objects {
		o := reported.Objects[i].Scrubbed(scrub)
		for _, text := range []*string{&o.Address, &o.Type, &o.Name, &o.Location} {
			*text = wording.Truncate(*text, maxText)
		}
		if cloudid.Key(o.ID) == "" {
			o.ID = ""
		}
		objects[i] = Object{Object: o, ShownAddress: names.Show(o.Address), ChangedBy: changedBy[o.Address]}
	}
	slices.SortStableFunc(objects, func(a, b Object) int { return strings.Compare(a.Address, b.Address) })
	data, err := store.Encode(objects)
	digest := archive.Digest(data)
	if err != nil || digest == l.Deployment.Inventory {
		return digest, err
	}
	return digest, s.Operations.Blobs.Put(ctx, l.Deployment.BlobName("inventories", digest), data)
}

// load returns one of a deployment's inventories, in the order of the addresses. The digest "" gives an empty one.
func (s *Service) load(ctx context.Context, d deployment.Record, digest string) ([]Object, error) {
	if digest == "" {
		return nil, nil
	}
	return store.LoadBlob[[]Object](ctx, s.Operations.Blobs, d.BlobName("inventories", digest))
}

// List returns a page of a deployment's objects, by address.
func (s *Service) List(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[Object], error) {
	d, err := s.Operations.Deployments.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return store.Page[Object]{}, err
	}
	objects, err := s.load(ctx, d, d.Inventory)
	if err != nil {
		return store.Page[Object]{}, err
	}
	return store.PageInOrder(objects, paging)
}
