package deployment

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

type guardrails interface {
	// LosesGuardrail reports whether a guardrail that covers one environment does not cover the other.
	LosesGuardrail(ctx context.Context, tenant, from, to string) (bool, error)
}

type pushes interface {
	// PushersOf returns those who have pushed a commit, as far as webhooks have reported it.
	PushersOf(ctx context.Context, tenant, repositoryURL, commit string) ([]evidence.Actor, error)
	// Covers reports whether a webhook should report a repository's pushes.
	Covers(ctx context.Context, tenant, repositoryURL string) (bool, error)
}

// Service edits deployments.
type Service struct {
	Records      *Records
	Vault        secret.Vault
	Queue        *tasks.Queue
	Modules      *module.Service
	Connections  *connection.Service
	Runners      *dispatch.Service
	Environments *environment.Service
	States       *state.Service
	Tenants      *tenant.Service
	Guardrails   guardrails
	Sources      source.Host
	Pushes       pushes
	Checkouts    *checkout.Service
	Artifacts    artifact.Store
	VariableSets *variableset.Service
	Steps        *step.Service
	Warn         access.Warning[Edit]
}

// New is a request for a deployment.
type New struct {
	Name string `json:"name"`
	Definition
	Resources []ResourceRequest `json:"resources,omitzero" required:"false" maxItems:"500"`
	Adoption  Adoption          `json:"adoption,omitzero" doc:"Imports and moves for the first apply."`

	// copiedAuthors are the authors of the original, if the request is for a clone.
	copiedAuthors []evidence.Actor
}

// Create makes a deployment. It requires the deployer role on the deployment's environment.
func (s *Service) Create(ctx context.Context, caller access.Caller, request New) (Deployment, error) {
	e, err := s.prepareNew(ctx, caller, request, false)
	if err != nil {
		return Deployment{}, err
	}
	return s.create(ctx, e)
}

// prepareNew builds a new deployment in memory, and checks it.
func (s *Service) prepareNew(ctx context.Context, caller access.Caller, request New, dryRun bool) (*edit, error) {
	if err := caller.Require(access.Deployer, access.Environment(request.Environment)); err != nil {
		return nil, err
	}
	var faults problem.Fields
	catalog.CheckName("name", request.Name, &faults)
	if err := faults.Err(); err != nil {
		return nil, err
	}
	if _, err := s.Records.ByName(ctx, caller.Tenant, request.Name); err == nil {
		return nil, catalog.NameTaken(Noun, request.Name)
	}

	record := Record{Tenant: caller.Tenant, Summary: Summary{
		Name: request.Name, ID: store.NewID(), Environment: request.Environment,
	}}
	e := s.newEdit(caller, record, Content{})
	e.copiedAuthors, e.dryRun = request.copiedAuthors, dryRun
	if err := e.define(ctx, request.Definition); err != nil {
		return nil, err
	}
	if err := e.addAll(ctx, request.Resources); err != nil {
		return nil, err
	}
	if err := e.setAdoption(request.Adoption); err != nil {
		return nil, err
	}
	return e, e.complete(ctx)
}

// create stores what prepareNew has built.
func (s *Service) create(ctx context.Context, e *edit) (Deployment, error) {
	if err := e.warnCaller(ctx); err != nil {
		return Deployment{}, err
	}
	record, err := s.insert(ctx, e)
	if err != nil {
		return Deployment{}, err
	}
	return show(record, e.content)
}

// insert writes a new deployment. The record is written last, after its name, its secrets, its content and its index
// rows, so that a failure leaves no half-made deployment.
func (s *Service) insert(ctx context.Context, e *edit) (record Record, err error) {
	record = e.record
	if err := s.Records.reserveName(ctx, record); err != nil {
		return Record{}, err
	}
	keys := map[string]secret.Ref{}
	e.secrets = append(e.secrets, newSecret{name: "key", value: newKey(), refs: keys})
	staged := s.beginStaging(record)
	defer staged.Close(ctx)
	var relist tasks.Task
	err = s.Records.ledger.Transact(ctx, record.Partition(), func(inner *evidence.Tx) error {
		_, tombstoned, err := store.Read[Record](ctx, inner.Tx, recordRow)
		if err != nil {
			return err
		}
		if tombstoned {
			return catalog.NameTaken(Noun, record.Name)
		}
		tx := &Tx{Tx: inner, Deployment: e.record, staged: staged}
		sum, err := e.store(ctx, tx)
		if err != nil {
			return err
		}
		tx.Deployment.Key = keys["key"]
		tx.Deployment.CreatedAt = tx.Now
		e.commit(tx, "deployment.created", Revision{Digest: sum, Change: "created", Author: e.caller.Actor()})
		e.saveUnrevised(tx)
		e.recordFileCommit(tx)
		record = tx.Deployment
		relist = tx.FollowUp(ListingTask, record.Tenant, record.ID)
		return nil
	})
	if err == nil {
		s.Records.updateListingNow(ctx, relist)
	}
	return record, err
}

// Update replaces a deployment's definition. Its Resources stay, and so do the secrets that the definition leaves out.
func (s *Service) Update(
	ctx context.Context, caller access.Caller, name string, ifMatch catalog.Edition, definition Definition,
) (Deployment, error) {
	replaced := func(c Content) any { return []any{c.Definition, c.VariableSecrets} }
	return s.revise(ctx, caller, name, basis{ifMatch, replaced}, func(e *edit) (string, error) {
		return "changed the definition", e.define(ctx, definition)
	})
}

// revise applies an edit and stores it as a new revision, unless the edit changes nothing.
func (s *Service) revise(
	ctx context.Context, caller access.Caller, name string, read basis, change func(*edit) (string, error),
) (Deployment, error) {
	record, err := s.Records.Open(ctx, caller, name, access.Deployer)
	if err != nil {
		return Deployment{}, err
	}
	var content Content
	record, err = s.prepareThenCommit(ctx, record, func(before Record) (func(*Tx) error, error) {
		if err := before.Authorize(caller, access.Deployer); err != nil {
			return nil, err
		}
		if err := s.requireCurrent(ctx, before, read); err != nil {
			return nil, err
		}
		e, description, err := s.prepareEdit(ctx, caller, before, change)
		if err != nil {
			return nil, err
		}
		return func(tx *Tx) (err error) {
			if !e.unchanged() {
				err = e.saveAs(ctx, tx, caller.Actor(), description)
			}
			e.saveUnrevised(tx)
			e.recordFileCommit(tx)
			content = e.content
			return err
		}, nil
	})
	if err != nil {
		return Deployment{}, err
	}
	return show(record, content)
}

// prepareEdit applies a change to a deployment's current content in memory, and checks the result. It also returns a
// description of the change.
func (s *Service) prepareEdit(
	ctx context.Context, caller access.Caller, record Record, change func(*edit) (string, error),
) (*edit, string, error) {
	before, err := s.Records.Content(ctx, record, record.Pin())
	if err != nil {
		return nil, "", err
	}
	e := s.newEdit(caller, record, before)
	description, err := change(e)
	if err == nil {
		err = e.complete(ctx)
	}
	return e, description, err
}

// Get returns a deployment at its current revision.
func (s *Service) Get(ctx context.Context, caller access.Caller, name string) (Deployment, error) {
	record, err := s.Records.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return Deployment{}, err
	}
	content, err := s.Records.Content(ctx, record, record.Pin())
	if err != nil {
		return Deployment{}, err
	}
	d, err := show(record, content)
	if err != nil {
		return Deployment{}, err
	}
	names, err := s.Records.NamesFor(ctx, record, record.Revision.Number, content, d.Forgetting)
	if err != nil {
		return Deployment{}, err
	}
	for _, forgotten := range d.Forgetting {
		d.ForgettingNames = append(d.ForgettingNames, names.Show(forgotten))
	}
	d.Withdrawn, err = s.withdrawals(ctx, record)
	if err != nil {
		return Deployment{}, err
	}
	d.Resolution, err = s.Artifacts.Resolution(ctx, record.Tenant, record.CurrentResolution())
	return d, err
}

// List returns a page of the deployments that the caller may see.
func (s *Service) List(
	ctx context.Context, caller access.Caller, filter Filter, paging store.Paging,
) (store.Page[Summary], error) {
	page, err := s.Records.listings(ctx, caller, filter, paging)
	var withdrawn map[module.Pin]module.Withdrawal
	if err == nil && slices.ContainsFunc(page.Items, func(l listing) bool { return len(l.Modules.Versions) > 0 }) {
		withdrawn, err = s.Modules.AllWithdrawals(ctx, caller.Tenant)
	}
	return store.MapPage(page, func(l listing) Summary {
		summary := *l.Summary
		summary.UsesRevoked = slices.ContainsFunc(l.Modules.Versions,
			func(pin module.Pin) bool { return withdrawn[pin].Status == module.Revoked })
		return summary
	}), err
}

// Revisions returns a page of a deployment's revisions, newest first.
func (s *Service) Revisions(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[Revision], error) {
	record, err := s.Records.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return store.Page[Revision]{}, err
	}
	return store.LoadPage[Revision](ctx, s.Records.ledger.Table(), record.Partition(), store.Prefix(revisionRow), paging,
		nil)
}

// Revision returns what a deployment held at one revision.
func (s *Service) Revision(ctx context.Context, caller access.Caller, name string, number int) (Snapshot, error) {
	record, err := s.Records.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return Snapshot{}, err
	}
	revision, content, err := s.Records.revision(ctx, record, number)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Revision: revision, Definition: content.Definition, Adoption: content.Adoption}
	snapshot.Resources, err = content.showResources()
	if err != nil {
		return Snapshot{}, err
	}
	snapshot.Removes, err = s.removedByRestore(ctx, record, content)
	return snapshot, err
}

// Evidence returns a page of a deployment's evidence, oldest first.
func (s *Service) Evidence(
	ctx context.Context, caller access.Caller, name string, paging store.Paging,
) (store.Page[evidence.Entry], error) {
	record, err := s.Records.Open(ctx, caller, name, access.Viewer)
	if err != nil {
		return store.Page[evidence.Entry]{}, err
	}
	return s.Records.ledger.Entries(ctx, record.Partition(), paging, nil)
}
