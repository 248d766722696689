package operation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// A deployment changes without an edit when what it takes from the catalog does. This file reads who is behind that,
// once for each operation, by comparing its pins with those of the last apply that settled its authors.

// pinCatalog pins an operation's modules and connections, and notes whom they make authors.
func (s *Service) pinCatalog(ctx context.Context, d deployment.Record, content deployment.Content, op *record) error {
	var baseline Pins
	if number := d.Baseline(); number != 0 {
		applied, err := s.load(ctx, d, number)
		if err != nil {
			return err
		}
		baseline = applied.Pins
	}
	op.Established, op.Indirect, op.ConnectionChanges = baseline.Modules, nil, nil
	if err := s.pinModules(ctx, d, content, op); err != nil || !op.getsCredentials() {
		return err
	}
	// What was applied comes first, so that linking a connection anew hides none of its changes.
	return s.pinConnections(ctx, d, content, op, append(slices.Collect(maps.Values(baseline.Connections)), d.Linked...))
}

// noteChanges notes who has changed a connection's settings since the first of the known pins that is of it.
func (s *Service) noteChanges(
	ctx context.Context, tenant string, op *record, c connection.Connection, known []connection.Pin,
) error {
	if slices.ContainsFunc(op.ConnectionChanges, func(old connection.Change) bool { return old.Connection == c.Name }) {
		return nil
	}
	since := 0
	if i := slices.IndexFunc(known, func(pin connection.Pin) bool { return pin.ID == c.ID }); i >= 0 {
		since = known[i].Version
	}
	changes, err := s.Connections.ChangesSince(ctx, tenant, c, since)
	op.ConnectionChanges = append(op.ConnectionChanges, changes...)
	for _, change := range changes {
		op.Indirect = append(op.Indirect, authorship{
			Actor: change.By, Did: fmt.Sprintf("changed the settings of the connection %q", c.Name), Indirect: true,
		})
	}
	return err
}

// foresee returns an operation that has the indirect authors which one of some content would have now.
func (s *Service) foresee(ctx context.Context, d deployment.Record, content deployment.Content) (*record, error) {
	op := &record{}
	op.unpin(content)
	return op, s.pinCatalog(ctx, d, content, op)
}

// readAuthors returns the authors of a review's change, with the user whom each git account is linked to now.
func (s *Service) readAuthors(ctx context.Context, d deployment.Record, r *review) ([]Author, error) {
	reasons, linked := slices.Concat(editorsOf(d), r.Initiators, r.Indirect), subjects{}
	for _, reason := range reasons {
		for _, actor := range []evidence.Actor{reason.Actor, reason.IfAlso} {
			if _, read := linked[actor.ID]; read || !access.IsAccount(actor) {
				continue
			}
			var err error
			linked[actor.ID], err = s.Access.SubjectOf(ctx, d.Tenant, actor)
			if err != nil {
				return nil, err
			}
		}
	}
	return authorsOf(reasons, linked, r.Lifts), nil
}
