package deployment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/tasks"
)

const maxSets = 20

// sharedValue is the value that a variable set gives to one variable.
type sharedValue struct {
	Set   string          `json:"set"`
	Value json.RawMessage `json:"value,omitempty"`
	// Origin is the set's own reference to a secret value. Comparing it shows whether the deployment's copy is current.
	Origin secret.Ref `json:"origin,omitempty"`
}

func (v sharedValue) equal(other sharedValue) bool {
	return v.Set == other.Set && v.Origin == other.Origin && sameJSON(v.Value, other.Value)
}

// linkSets refuses the variable sets that the caller, or the environment, may not use.
func (e *edit) linkSets(ctx context.Context, faults *problem.Fields) error {
	names := e.content.VariableSets
	if len(names) > maxSets || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		faults.Add("variable_sets", "name at most %d sets, each once", maxSets)
		return nil
	}
	sets, err := e.lookUpSets(ctx, e.record.Tenant, e.content)
	if err != nil {
		return collectFaults(catalog.AsFieldError("variable_sets", err), faults)
	}
	for _, set := range sets {
		if err := set.UsableBy.Require(e.caller, variableset.Noun, set.Name); err != nil {
			return err
		}
		if err := set.AllowedIn(e.content.Environment); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) lookUpSets(ctx context.Context, tenant string, c Content) ([]variableset.Record, error) {
	sets := make([]variableset.Record, len(c.VariableSets))
	for i, name := range c.VariableSets {
		var err error
		sets[i], err = s.VariableSets.Lookup(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// sharedFrom returns the sets' values for the variables that the root module declares and the deployment does not set.
func (c Content) sharedFrom(sets []variableset.Record) map[string]sharedValue {
	shared := map[string]sharedValue{}
	for _, set := range sets {
		for name, value := range set.Variables {
			shared[name] = sharedValue{Set: set.Name, Value: value}
		}
		for name, ref := range set.Secrets {
			shared[name] = sharedValue{Set: set.Name, Origin: ref}
		}
	}
	maps.DeleteFunc(shared, func(name string, _ sharedValue) bool {
		_, isDeclared := c.declared(name)
		_, isPlain := c.Variables[name]
		_, isSecret := c.SecretVariables[name]
		return !isDeclared || isPlain || isSecret || name == TagsVariable
	})
	return shared
}

// copySetValues copies the current values of the variable sets into the content. Anyone who has changed one of those
// values since the previous revision becomes an author.
func (e *edit) copySetValues(ctx context.Context) error {
	sets, err := e.lookUpSets(ctx, e.record.Tenant, e.content)
	if err != nil {
		return err
	}
	e.content.Shared = e.content.sharedFrom(sets)
	e.content.SharedSecrets = map[string]secret.Ref{}
	for name, shared := range sorted(e.content.Shared) {
		switch shared.Origin {
		case "":
		case e.before.Shared[name].Origin:
			e.content.SharedSecrets[name] = e.before.SharedSecrets[name]
		default:
			value, err := e.Vault.Get(ctx, e.record.Tenant, shared.Origin)
			if err != nil {
				return fmt.Errorf("reading the secret variable %q of the set %q: %w", name, shared.Set, err)
			}
			e.secrets = append(e.secrets, newSecret{name: name, value: value, refs: e.content.SharedSecrets})
		}
	}
	if e.before.Checkout != nil {
		e.coauthors = e.before.setEditors(sets)
	}
	return nil
}

// setEditors returns the people whose changes to the sets make them differ from the content's copies.
func (c Content) setEditors(sets []variableset.Record) (editors []evidence.Actor) {
	var linked []variableset.Record
	for _, name := range c.VariableSets {
		if i := slices.IndexFunc(sets, func(set variableset.Record) bool { return set.Name == name }); i >= 0 {
			linked = append(linked, sets[i])
		}
	}
	now := c.sharedFrom(linked)
	for _, v := range c.Checkout.Variables {
		was, is := c.Shared[v.Name], now[v.Name]
		if was.equal(is) {
			continue
		}
		// Both count: whoever wrote the new value, and whoever removed a value that used to override it.
		for _, set := range slices.Backward(linked) {
			if set.Name == was.Set || set.Name == is.Set {
				editors = append(editors, cmp.Or(set.Editors[v.Name], set.UpdatedBy))
			}
			if set.Name == is.Set {
				break
			}
		}
	}
	return editors
}

// CurrentSets returns a content's variable sets, and reports whether the content has their current values.
func (s *Service) CurrentSets(ctx context.Context, tenant string, c Content) ([]variableset.Record, bool, error) {
	sets, err := s.lookUpSets(ctx, tenant, c)
	return sets, err == nil && maps.EqualFunc(c.Shared, c.sharedFrom(sets), sharedValue.equal), err
}

// FollowSets makes a new revision if a deployment's variable sets now give it different values. The people who changed
// the sets are its authors. Like any revision, it closes the plan under review.
func (s *Service) FollowSets(ctx context.Context, record Record) (Record, error) {
	return s.prepareThenCommit(ctx, record, func(before Record) (func(*Tx) error, error) {
		content, err := s.Records.Content(ctx, before, before.Pin())
		if err != nil || len(content.VariableSets) == 0 || before.Deleted {
			return commitNothing, err
		}
		e := s.newEdit(access.Caller{}, before, content)
		if err := e.resolveVariables(ctx); err != nil || len(e.coauthors) == 0 {
			return commitNothing, err
		}
		e.contribution = ChangedASet
		return func(tx *Tx) error {
			return e.saveAs(ctx, tx, e.coauthors[0], "took new values from its variable sets")
		}, nil
	})
}

// FollowSet is the [tasks.Handler] of a [variableset.ChangeTask].
func (s *Service) FollowSet(ctx context.Context, task tasks.Task) (time.Time, error) {
	users, err := store.LoadEvery(func(paging store.Paging) (store.Page[WithContent], error) {
		return s.Records.Using(ctx, task.Tenant, variableset.Noun, task.Subject, paging)
	})
	// A failure for one deployment does not stop the others.
	var group errgroup.Group
	group.SetLimit(8)
	for _, user := range users {
		group.Go(func() error {
			_, err := s.FollowSets(ctx, user.Record)
			return err
		})
	}
	return time.Time{}, errors.Join(err, group.Wait())
}
