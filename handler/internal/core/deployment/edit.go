package deployment

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// edit is one caller's change to a deployment's content, before it becomes a revision. Nothing is written until the
// whole change has been checked.
type edit struct {
	*Service
	caller  access.Caller
	record  Record
	before  Content
	content Content
	library *library
	// secrets holds new secret values until storeSecrets puts them in the vault.
	secrets []newSecret
	// coauthors are the people who changed a variable set whose new values the edit includes.
	coauthors []evidence.Actor
	// contribution says how the revision's author contributed.
	contribution Contribution
	// committers are the people who made the commits that the edit includes.
	committers []Editor
	// copiedAuthors are the authors of an unapplied revision that the edit clones or restores.
	copiedAuthors []evidence.Actor
	// fileCommit is the commit of the file that the edit comes from, if it names one. fileAuthors had a hand in it.
	fileCommit  *FileCommit
	fileAuthors []evidence.Actor
	// dryRun is true if the edit is only checked, and will not be stored.
	dryRun bool
	// revertsToApplied is true if the edit restores what was last applied, which leaves no changes to have an author.
	revertsToApplied bool
	// linked lists the connections that the edit links for the first time.
	linked []connection.Pin
	// upgrades reports whether a module version is to move to its latest resolution. It may be nil.
	upgrades func(module.Pin) bool
	// readable is true once the edit has been authorized to read the repository through its connection.
	readable bool
	// location is set if the edit links a state.
	location *state.Location
	// resolutions holds the resolution that a promotion chooses for each module version. It may be nil.
	resolutions map[module.Pin]int
	// isDraft is true if the edit makes no revision yet.
	isDraft bool

	// readers and expiresAt are what the edit gives the deployment's record. They are no part of a revision.
	readers   []Link
	expiresAt time.Time
	// setsEndDate is true if the caller has chosen an end date that is earlier than the deployment's, or its first.
	setsEndDate bool

	events []evidence.Event
}

func (s *Service) newEdit(caller access.Caller, record Record, before Content) *edit {
	return &edit{
		Service: s, caller: caller, record: record, before: before, content: before.clone(),
		library: s.newLibrary(record.Tenant, before), readers: record.Readers, expiresAt: record.ExpiresAt,
	}
}

// complete runs the checks that need the whole content, and derives the provider versions and the leftovers.
func (e *edit) complete(ctx context.Context) error {
	if err := e.bindUpstream(ctx); err != nil {
		return err
	}
	if e.content.Source != nil {
		return e.completeSource(ctx)
	}
	if err := e.pinResolutions(ctx); err != nil {
		return err
	}
	e.content.VolatileData = relabel(e.content.VolatileData, e.content.keysByLabel())
	var faults problem.Fields
	for i := range e.content.Resources {
		r := &e.content.Resources[i]
		version, err := e.library.version(ctx, r.Module, r.Version)
		if err != nil {
			return err
		}
		if err := e.checkReferences(ctx, *r, &faults); err != nil {
			return err
		}
		e.content.bindAliases(r, version, &faults)
	}
	if err := faults.Err(); err != nil {
		return err
	}
	if err := e.checkCycles(); err != nil {
		return err
	}
	if err := e.checkAdoptionTargets(); err != nil {
		return err
	}
	versions, err := e.library.used(ctx, e.content)
	if err != nil {
		return err
	}
	e.content.Providers, err = module.SelectProviders(e.content.Engine, versions)
	if err != nil {
		return err
	}
	if e.record.HasInfrastructure {
		e.content.Providers = module.KeepNewer(e.content.Engine, versions, e.content.Providers, e.before.Providers)
		e.content.keepLeftovers(e.before)
		e.content.rememberSecrets(e.before)
	} else {
		e.content.Leftovers = leftovers{}
	}
	if err := e.checkEngineForConnections(ctx); err != nil {
		return err
	}
	return e.checkEnvironmentVariables(ctx)
}

func (e *edit) completeSource(ctx context.Context) error {
	if err := e.assignConnections(ctx); err != nil {
		return err
	}
	if err := e.checkEnvironmentVariables(ctx); err != nil {
		return err
	}
	return e.resolveVariables(ctx)
}

// resolveVariables copies the current values from the variable sets, and remembers the secrets that they replace.
func (e *edit) resolveVariables(ctx context.Context) error {
	err := e.copySetValues(ctx)
	if e.record.HasInfrastructure {
		e.content.rememberSecrets(e.before)
	}
	return err
}

func (e *edit) checkReferences(ctx context.Context, r resource, faults *problem.Fields) error {
	references, err := localReferencesIn(r.Inputs)
	if err != nil {
		return err
	}
	for _, ref := range references {
		field := "inputs." + strings.Join(ref.path, ".")
		i := slices.IndexFunc(e.content.Resources, func(other resource) bool { return other.Key == ref.resource })
		if i < 0 {
			return problem.New(problem.Conflict, "in_use", "The Resource %q uses an output of %q in %s. Change that first.",
				r.Name, e.before.ResourceNames()[ref.resource], field)
		}
		target := e.content.Resources[i]
		version, err := e.library.version(ctx, target.Module, target.Version)
		if err != nil {
			return err
		}
		selector, err := rootmodule.ParseSelector(ref.output)
		if err != nil {
			faults.Add(field, "%s", err)
		} else if names := outputNames(version); !slices.Contains(names, selector.Output) {
			faults.Add(field, "%q refers to the output %q of %q, but %s %s has only these outputs: %s",
				r.Name, selector.Output, target.Name, target.Module, target.Version, listOrNone(names))
		}
	}
	return nil
}

func (e *edit) checkCycles() error {
	graph := make(map[string][]string, len(e.content.Resources))
	for _, r := range e.content.Resources {
		references, err := localReferencesIn(r.Inputs)
		if err != nil {
			return err
		}
		for _, ref := range references {
			graph[r.Key] = append(graph[r.Key], ref.resource)
		}
	}
	cycle := findCycle(graph)
	if cycle == nil {
		return nil
	}
	names := e.content.ResourceNames()
	path := make([]string, len(cycle))
	for i, key := range cycle {
		path[i] = names[key]
	}
	return problem.InField("inputs", "these references form a cycle: %s. Replace one of them with a value",
		strings.Join(path, " → "))
}

func (e *edit) unchanged() bool {
	return !e.revertsToApplied && len(e.secrets) == 0 && e.content.equal(e.before)
}

// equal reports whether two contents would be stored as the same bytes.
func (c Content) equal(other Content) bool {
	ours, errOurs := store.Encode(c)
	theirs, errTheirs := store.Encode(other)
	return errOurs == nil && errTheirs == nil && bytes.Equal(ours, theirs)
}

// store writes everything that the new revision refers to, and returns the digest of its content.
func (e *edit) store(ctx context.Context, tx *Tx) (string, error) {
	if e.location != nil {
		if err := e.Records.reserveState(ctx, e.record, *e.location, e.content); err != nil {
			return "", err
		}
	}
	if err := e.storeSecrets(ctx, tx); err != nil {
		return "", err
	}
	if err := e.Records.indexUses(ctx, e.record, e.before, e.content); err != nil {
		return "", err
	}
	if err := e.scheduleDrift(ctx); err != nil {
		return "", err
	}
	return e.Records.saveContent(ctx, e.record, e.content)
}

// saveAs makes the edit the deployment's current revision.
func (e *edit) saveAs(ctx context.Context, tx *Tx, author evidence.Actor, change string) error {
	if author == e.caller.Actor() {
		if err := e.warnCaller(ctx); err != nil {
			return err
		}
	}
	sum, err := e.store(ctx, tx)
	if err != nil {
		return err
	}
	tx.Deployment.HasInfrastructure = e.record.HasInfrastructure
	if before, now := e.before.Source, e.content.Source; before != nil && !before.isSameBranch(*now) {
		tx.Deployment.StalledPushes, tx.Deployment.RolledBack = nil, false
	}
	e.commit(tx, "deployment.revised", Revision{Digest: sum, Change: change, Author: author})
	return nil
}

// saveUnrevised stores the settings that make no revision, and the edit's own evidence.
func (e *edit) saveUnrevised(tx *Tx) {
	e.saveReaders(tx)
	e.saveExpiry(tx)
	tx.Record(e.events...)
}

// commit makes the edit's stored content the current revision, and records all its authors.
func (e *edit) commit(tx *Tx, action string, revision Revision) {
	tx.revise(e.content, action, revision)
	e.addAuthorsTo(&tx.Deployment, revision.Author)
	tx.Deployment.recordLinks(e.linked)
	tx.addCommitters(e.committers)
	tx.Save()
}

// revise gives the next number to a revision whose content is already stored, and makes it the current revision.
func (tx *Tx) revise(content Content, action string, revision Revision) {
	revision.Number, revision.At = tx.Deployment.Revision.Number+1, tx.Now
	tx.Deployment.revise(revision, content)
	tx.Put(revisionKey(revision.Number), revision)
	tx.Record(evidence.Event{Actor: revision.Author, Action: action, Subject: tx.Deployment.Name, Detail: revision})
	tx.Save()
}

// maxListed is the most names that one message lists.
const maxListed = 20

func listOrNone(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
