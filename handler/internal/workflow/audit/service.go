package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/keyring"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/query"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
	"github.com/plangate/plangate/handler/internal/workflow/upgrade"
)

// exportSpan is how many entries of a chain one export looks at.
const exportSpan = 5000

// Service reads and signs evidence.
type Service struct {
	Ledger     *evidence.Ledger
	Blobs      store.Blobs
	Queue      *tasks.Queue
	Keyring    *keyring.Keyring
	Records    *deployment.Records
	Operations *operation.Store
	Query      *query.Service
	// Retention is how long a bundle is kept, and how long a deleted deployment's evidence is.
	Retention time.Duration
}

// Chain picks a chain of evidence: a deployment's, an upgrade's, or by default the tenant's own.
type Chain struct {
	Deployment   string `query:"deployment" maxLength:"63" doc:"A deployment's name."`
	DeploymentID string `query:"deployment_id" maxLength:"63" doc:"A deployment's id, which also finds a deleted one."`
	Upgrade      string `query:"upgrade" maxLength:"63" doc:"An upgrade's name."`
}

// Query picks entries.
type Query struct {
	Chain
	evidence.Filter
}

// open returns the deployment of a chain, which is the zero value for the tenant's own, and the chain's partition.
func (s *Service) open(
	ctx context.Context, caller access.Caller, chain Chain,
) (d deployment.Record, partition string, err error) {
	switch {
	case len(slices.DeleteFunc([]string{chain.Deployment, chain.DeploymentID, chain.Upgrade}, isEmpty)) > 1:
		err = problem.InField("deployment", "give only one of deployment, deployment_id and upgrade")
	case chain.Upgrade != "":
		partition = upgrade.Partition(caller.Tenant, chain.Upgrade)
		length, err := s.Ledger.Length(ctx, partition)
		if err == nil && length == 0 {
			err = catalog.NotFound("upgrade", chain.Upgrade)
		}
		return d, partition, cmp.Or(caller.Require(access.Viewer), err)
	case chain.Deployment != "":
		d, err = s.Records.Open(ctx, caller, chain.Deployment, access.Viewer)
	case chain.DeploymentID == "":
		return d, catalog.Partition(caller.Tenant), caller.Require(access.Viewer)
	default:
		err = caller.Require(access.Viewer)
		if err == nil {
			d, err = s.Records.ByID(ctx, caller.Tenant, chain.DeploymentID)
		}
		if errors.Is(err, store.ErrNotFound) {
			err = catalog.NotFound("deployment with the id", chain.DeploymentID)
		}
	}
	return d, d.Partition(), err
}

func isEmpty(text string) bool { return text == "" }

// List returns a page of entries, oldest first.
func (s *Service) List(
	ctx context.Context, caller access.Caller, q Query, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	_, partition, err := s.open(ctx, caller, q.Chain)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	return s.Ledger.Entries(ctx, partition, paging, q.Admits)
}

// Latest returns a page of entries, newest first.
func (s *Service) Latest(
	ctx context.Context, caller access.Caller, q Query, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	_, partition, err := s.open(ctx, caller, q.Chain)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	return s.Ledger.Latest(ctx, partition, paging, q.Admits)
}

// Export returns signed entries, oldest first, from a cursor that is empty at first.
func (s *Service) Export(ctx context.Context, caller access.Caller, q Query, cursor string) (Document, error) {
	d, partition, err := s.open(ctx, caller, q.Chain)
	if err != nil {
		return Document{}, err
	}
	first := int64(1)
	if cursor != "" {
		first, err = strconv.ParseInt(cursor, 10, 48)
		if err != nil || first < 1 {
			return Document{}, problem.InField("cursor", "pass an export's next_cursor unchanged")
		}
	}
	length, err := s.Ledger.Length(ctx, partition)
	if err != nil {
		return Document{}, err
	}
	if first > max(length, 1) {
		return Document{}, problem.InField("cursor", "the chain ends at entry %d; pass an export's next_cursor", length)
	}
	last := min(length, first+exportSpan-1)
	entries, err := s.Ledger.Span(ctx, partition, first, last)
	if err != nil {
		return Document{}, err
	}
	document := Document{Entries: []evidence.Entry{}}
	for _, entry := range entries {
		if q.Admits(entry) {
			document.Entries = append(document.Entries, entry)
		}
	}
	if last < length {
		document.NextCursor = strconv.FormatInt(last+1, 10)
	}
	of := "the tenant's own evidence"
	if d.ID != "" {
		of = fmt.Sprintf("the evidence of %s (%s)", d.Name, d.ID)
	} else if q.Upgrade != "" {
		of = "the evidence of the upgrade " + q.Upgrade
	}
	statement := Statement{
		Tenant: caller.Tenant, First: first, Last: last,
		About: fmt.Sprintf("an export of entries %d to %d of %d in %s", first, last, length, of),
	}
	if q.Filter != (evidence.Filter{}) {
		statement.About, statement.First, statement.Last = statement.About+", only those with "+q.String(), 0, 0
	}
	return document, s.sign(ctx, &document, statement)
}
