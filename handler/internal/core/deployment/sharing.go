package deployment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const maxReaders = 200

// SharesWith reports whether another deployment may use this one's outputs.
func (r Record) SharesWith(other Record) bool { return slices.Contains(r.Readers, other.Link()) }

// OutputsUsedOf returns the outputs of another deployment that this one uses.
func (r Record) OutputsUsedOf(other Record) []OutputUse {
	return slices.DeleteFunc(slices.Clone(r.Upstream), func(u OutputUse) bool { return u.Deployment.ID != other.ID })
}

// Dependents returns the deployments that use a deployment's outputs, in the order in which it lists them. Only those
// that it shares with can, so no index is needed.
func (r *Records) Dependents(ctx context.Context, d Record) ([]Record, error) {
	readers := make([]Record, len(d.Readers))
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i, link := range d.Readers {
		group.Go(func() (err error) {
			readers[i], err = r.ByID(ctx, d.Tenant, link.ID)
			if errors.Is(err, store.ErrNotFound) {
				return nil // A restored backup lacks a deployment that was created while the backup ran.
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(readers, func(reader Record) bool {
		return reader.Deleted || len(reader.OutputsUsedOf(d)) == 0
	}), nil
}

// NamesOf returns the first few names of some deployments, for a message.
func NamesOf(deployments []Record) string {
	names := make([]string, len(deployments))
	for i, d := range deployments {
		names[i] = d.Name
	}
	return listOrNone(names)
}

// setReaders decides who may use the deployment's outputs. A name that is listed already keeps its id, so that no edit
// shares with whoever has taken the name of a deleted deployment.
func (e *edit) setReaders(ctx context.Context, names []string) error {
	if len(names) > maxReaders || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return problem.InField("share_outputs_with", "name at most %d deployments, each once", maxReaders)
	}
	e.readers = nil
	for i, name := range names {
		field := fmt.Sprintf("share_outputs_with[%d]", i)
		if name == e.record.Name {
			return problem.InField(field, "this is the deployment itself; leave it out")
		}
		if j := slices.IndexFunc(e.record.Readers, func(l Link) bool { return l.Name == name }); j >= 0 {
			e.readers = append(e.readers, e.record.Readers[j])
			continue
		}
		reader, err := e.Records.ByName(ctx, e.record.Tenant, name)
		if err != nil && (!e.dryRun || !problem.Is(err, problem.NotFound)) {
			return catalog.AsFieldError(field, err)
		}
		e.readers = append(e.readers, Link{Name: name, ID: reader.ID})
	}
	dropped := e.record
	dropped.Readers = slices.DeleteFunc(slices.Clone(dropped.Readers),
		func(l Link) bool { return slices.Contains(e.readers, l) })
	cutOff, err := e.Records.Dependents(ctx, dropped)
	if err != nil || len(cutOff) == 0 {
		return err
	}
	// Otherwise a deployer could get round the review that destroying a deployment in use needs.
	return e.loosen("stop sharing outputs that are in use, by "+NamesOf(cutOff), "stopped_sharing_with", NamesOf(cutOff))
}

func (e *edit) saveReaders(tx *Tx) {
	if slices.Equal(tx.Deployment.Readers, e.readers) {
		return
	}
	tx.Deployment.Readers = e.readers
	tx.Record(evidence.Event{
		Actor: e.caller.Actor(), Action: "deployment.shared", Subject: e.record.Name,
		Detail: map[string]any{"with": e.readers},
	})
	tx.Save()
}
