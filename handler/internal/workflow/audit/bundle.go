package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

// BundleTask is the kind of task that [Service.ExpireBundle] handles.
const BundleTask = "expire-bundle"

const (
	// maxBundleEntries bounds a bundle whose deployment has gone long without an apply.
	maxBundleEntries = 20_000
	walkStep         = 200
)

func bundleBlob(d deployment.Record, number string) string { return d.BlobName("bundles", number) }

// Subscription signs and stores the bundle of an apply that was granted and has ended.
func (s *Service) Subscription() operation.Subscription {
	return operation.Subscription{
		Task:  "seal-bundle",
		Wants: func(op *operation.Record) bool { return !op.GrantedAt.IsZero() && op.Status.Ended() },
		Handle: func(ctx context.Context, loaded operation.Loaded) error {
			apply, err := s.Query.Describe(ctx, loaded)
			if err == nil {
				_, err = s.seal(ctx, loaded.Deployment, apply)
			}
			return err
		},
	}
}

func (s *Service) seal(ctx context.Context, d deployment.Record, apply operation.Detail) (Document, error) {
	apply.Next = operation.Next{} // Advice is no evidence.
	approved, err := s.Operations.Load(ctx, d, apply.Applies)
	if err != nil {
		return Document{}, err
	}
	outcome, err := s.Operations.Outcome(ctx, approved)
	if err != nil {
		return Document{}, err
	}
	plan, err := outcome.Plan.JSON()
	if err != nil {
		return Document{}, err
	}
	document := Document{Parts: map[string]json.RawMessage{"plan": plan}}
	for name, part := range map[string]any{"operation": apply.WithoutRunnerText(), "report": outcome.Report} {
		document.Parts[name], err = json.Marshal(part)
		if err != nil {
			return Document{}, fmt.Errorf("encoding the %s of a bundle: %w", name, err)
		}
	}
	statement := Statement{Tenant: d.Tenant, About: fmt.Sprintf("the apply %s, which is %s", apply.Title(), apply.Status)}
	document.Entries, err = s.leadingTo(ctx, d.Partition(), apply.Number)
	if err != nil {
		return Document{}, err
	}
	if n := len(document.Entries); n > 0 {
		statement.First, statement.Last = document.Entries[0].Sequence, document.Entries[n-1].Sequence
	}
	if err := s.sign(ctx, &document, statement); err != nil {
		return Document{}, err
	}
	number := strconv.Itoa(apply.Number)
	expiry := apply.GrantedAt.Add(s.Retention)
	task := tasks.Task{At: expiry, Kind: BundleTask, Tenant: d.Tenant, Subject: d.ID + "." + number}
	if err := s.Queue.Add(ctx, task); err != nil {
		return Document{}, err
	}
	return document, store.SaveBlob(ctx, s.Blobs, bundleBlob(d, number), document)
}

// leadingTo returns every entry from the previous grant to an apply's last, which covers the edits, plans and votes
// that led to it. It reads backwards, since the apply is near the chain's end.
func (s *Service) leadingTo(ctx context.Context, partition string, number int) ([]evidence.Entry, error) {
	last, err := s.Ledger.Length(ctx, partition)
	var found []evidence.Entry
	for granted := false; last > 0 && err == nil && len(found) < maxBundleEntries; last -= walkStep {
		var entries []evidence.Entry
		entries, err = s.Ledger.Span(ctx, partition, last-walkStep+1, last)
		for _, entry := range slices.Backward(entries) {
			isGrant := entry.Action == "operation.granted"
			if isGrant && granted {
				last = 0
				break
			}
			granted = granted || isGrant && entry.Operation == number
			if len(found) > 0 || entry.Operation == number {
				found = append(found, entry)
			}
		}
	}
	slices.Reverse(found)
	return found, err
}

// Bundle returns the signed bundle of an apply in a deployment's chain.
func (s *Service) Bundle(ctx context.Context, caller access.Caller, chain Chain, number int) (Document, error) {
	if chain.Deployment+chain.DeploymentID == "" {
		return Document{}, problem.InField("deployment", "name the deployment whose apply it is")
	}
	d, _, err := s.open(ctx, caller, chain)
	if err != nil {
		return Document{}, err
	}
	document, err := store.LoadBlob[Document](ctx, s.Blobs, bundleBlob(d, strconv.Itoa(number)))
	if err == nil {
		return s.withholdOutputs(ctx, d.Tenant, document)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return Document{}, err
	}
	// The apply may have ended a moment ago, before a timer could finish what a failure left.
	apply, err := s.Query.Lookup(ctx, d, number)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Document{}, err
	}
	if apply.GrantedAt.IsZero() || !apply.Status.Ended() || s.Ledger.Now().Sub(apply.GrantedAt) >= s.Retention {
		return Document{}, problem.New(problem.NotFound, "not_found",
			"%s #%d has no bundle. Only an apply that was granted gets one, from its end until its retention has passed.",
			d.Name, number)
	}
	return s.seal(ctx, d, apply)
}

// ExpireBundle deletes a bundle once its retention has passed. It is a [tasks.Handler].
func (s *Service) ExpireBundle(ctx context.Context, task tasks.Task) (time.Time, error) {
	id, number, _ := strings.Cut(task.Subject, ".")
	d := deployment.Record{Tenant: task.Tenant, Summary: deployment.Summary{ID: id}}
	n, _ := strconv.Atoi(number)
	apply, err := s.Operations.Load(ctx, d, n)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return time.Time{}, err
	}
	if err == nil {
		// The retention may have been raised since the task was added.
		if until := apply.Op.GrantedAt.Add(s.Retention); s.Ledger.Now().Before(until) {
			return until, nil
		}
	}
	return time.Time{}, s.Blobs.Delete(ctx, bundleBlob(d, number))
}

// Erase removes all that is left of a deleted deployment once its evidence has passed its retention, except the
// record that keeps its id from being used again. Until then it returns when that will be.
func (s *Service) Erase(ctx context.Context, d deployment.Record) (time.Time, error) {
	if until := d.UpdatedAt.Add(s.Retention); s.Ledger.Now().Before(until) {
		return until, nil
	}
	names, err := s.Blobs.List(ctx, d.BlobName())
	for _, name := range names {
		err = errors.Join(err, s.Blobs.Delete(ctx, name))
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.Time{}, s.Ledger.Erase(ctx, d.Partition(), deployment.Noun)
}
