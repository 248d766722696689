package deployment

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// edit is one caller's change to a deployment's content, on its way to becoming a revision. Nothing is written
// until all of it has been checked.
type edit struct {
	*Service
	caller  access.Caller
	record  Record
	before  Content
	content Content
	library *library
	// secrets holds new secret values until store puts them in the vault.
	secrets []newSecret
	// coauthors have changed a variable set whose new values the edit takes in.
	coauthors []evidence.Actor
	// how is the part of the revision's author, and makers have made commits that the edit takes in.
	how    Contribution
	makers []Editor
	// copied had a hand in an unapplied revision that the edit clones or restores.
	copied []evidence.Actor
	// undoes is true if the edit leads back to what was last applied, so that nobody has changed anything.
	undoes bool
	// linked lists the connections that the content before lacks.
	linked []connection.Pin
	// upgrades reports whether a module version is to move to its latest resolution. It may be nil.
	upgrades func(module.Pin) bool
	// readable is true once the connection of the repository has allowed the edit to read it.
	readable bool
	// location is set if the edit links a state.
	location *state.Location
	events   []evidence.Event
}

func (s *Service) newEdit(caller access.Caller, record Record, before Content) *edit {
	return &edit{
		Service: s, caller: caller, record: record, before: before, content: before.clone(),
		library: s.newLibrary(record.Tenant, before),
	}
}

// complete checks what concerns the content as a whole, and works out what follows from it.
func (e *edit) complete(ctx context.Context) error {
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
	if err := cmp.Or(e.checkCycles(), e.checkAdopters()); err != nil {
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
		e.content.retain(e.before)
		e.content.rememberSecrets(e.before)
	} else {
		e.content.Leftovers = leftovers{}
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
	return e.takeValues(ctx)
}

// takeValues works out what follows for a root module's variables from its declarations and its sets.
func (e *edit) takeValues(ctx context.Context) error {
	err := e.takeSets(ctx)
	if e.record.HasInfrastructure {
		e.content.rememberSecrets(e.before)
	}
	return err
}

func (e *edit) checkReferences(ctx context.Context, r resource, faults *problem.Fields) error {
	references, err := referencesIn(r.Inputs)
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
		references, err := referencesIn(r.Inputs)
		if err != nil {
			return err
		}
		for _, ref := range references {
			graph[r.Key] = append(graph[r.Key], ref.resource)
		}
	}
	cycle, names := findCycle(graph), e.content.ResourceNames()
	if cycle == nil {
		return nil
	}
	path := make([]string, len(cycle))
	for i, key := range cycle {
		path[i] = names[key]
	}
	return problem.InField("inputs", "these references form a cycle: %s. Replace one of them with a value",
		strings.Join(path, " → "))
}

func (e *edit) unchanged() bool {
	return !e.undoes && len(e.secrets) == 0 && e.content.equal(e.before)
}

// equal reports whether two contents would be stored as the same bytes.
func (c Content) equal(other Content) bool {
	ours, errOurs := store.Encode(c)
	theirs, errTheirs := store.Encode(other)
	return errOurs == nil && errTheirs == nil && bytes.Equal(ours, theirs)
}

// store writes all that the new revision refers to, and returns the digest of its content.
func (e *edit) store(ctx context.Context, tx *Tx) (string, error) {
	if e.location != nil {
		if err := e.Records.reserveState(ctx, e.record, *e.location, e.content); err != nil {
			return "", err
		}
	}
	if err := e.storeSecrets(ctx, tx); err != nil {
		return "", err
	}
	if err := e.Records.announce(ctx, e.record, e.before, e.content); err != nil {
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
		if err := e.warn(ctx); err != nil {
			return err
		}
	}
	sum, err := e.store(ctx, tx)
	if err != nil {
		return err
	}
	tx.Deployment.HasInfrastructure = e.record.HasInfrastructure
	e.commit(tx, "deployment.revised", Revision{Digest: sum, Change: change, Author: author})
	tx.Record(e.events...)
	return nil
}

// commit makes the edit's stored content the current revision, with all who had a hand in it.
func (e *edit) commit(tx *Tx, action string, revision Revision) {
	tx.revise(e.content.Definition, action, revision)
	e.credit(&tx.Deployment, revision.Author)
	tx.Deployment.noteLinks(e.linked)
	tx.creditMakers(e.makers)
	tx.Save()
}

// revise numbers a revision whose content is stored, and makes it the current one.
func (tx *Tx) revise(definition Definition, action string, revision Revision) {
	revision.Number, revision.At = tx.Deployment.Revision.Number+1, tx.Now
	tx.Deployment.revise(revision, definition)
	tx.Put(revisionKey(revision.Number), revision)
	tx.Record(evidence.Event{Actor: revision.Author, Action: action, Subject: tx.Deployment.Name, Detail: revision})
	tx.Save()
}

// maxListed is how many names a message spells out.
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
