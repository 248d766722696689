package tenantfile

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// tenant holds the records that the caller can see, and the means to read more of them.
type tenant struct {
	api    client.Client
	caller access.Caller

	environments map[string]environment.Environment
	steps        map[string]step.Step
	sets         map[string]variableset.Set
	modules      map[string]module.Module
	guardrails   map[string]guardrail.Guardrail
	deployments  map[string]deployment.Summary
	grants       map[string]access.Grant
}

func readTenant(ctx context.Context, api client.Client) (*tenant, error) {
	t := &tenant{api: api}
	if err := api.DoUnlessBusy(ctx, http.MethodGet, "/me", nil, &t.caller); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, read := range []func(context.Context, client.Client) error{
		listInto(&t.environments, "/environments", func(e environment.Environment) string { return e.Name }),
		listInto(&t.steps, "/steps", func(s step.Step) string { return s.Name }),
		listInto(&t.sets, "/variable-sets", func(s variableset.Set) string { return s.Name }),
		listInto(&t.modules, "/modules", func(m module.Module) string { return m.Name }),
		listInto(&t.guardrails, "/guardrails", func(g guardrail.Guardrail) string { return g.Name }),
		listInto(&t.deployments, "/deployments", func(d deployment.Summary) string { return d.Name }),
		listInto(&t.grants, "/grants", grantName),
	} {
		group.Go(func() error { return read(ctx, api) })
	}
	return t, group.Wait()
}

// listInto returns a function that reads a whole list into a map by name.
func listInto[T any](into *map[string]T, path string, name func(T) string) func(context.Context, client.Client) error {
	return func(ctx context.Context, api client.Client) error {
		items, err := client.List[T](ctx, api, path)
		*into = make(map[string]T, len(items))
		for _, item := range items {
			(*into)[name(item)] = item
		}
		return err
	}
}

func (t *tenant) get(ctx context.Context, out any, segments ...any) error {
	return t.api.DoUnlessBusy(ctx, http.MethodGet, client.Path(segments...), nil, out)
}

// getWhole reads a record that is to be replaced. It refuses one whose part, such as "gates", has a setting that this
// program does not know, because replacing the record would reset that setting unseen.
func getWhole[T any](ctx context.Context, t *tenant, k collection, name, part string) (record T, _ error) {
	var answer json.RawMessage
	if err := t.get(ctx, &answer, k.route, name); err != nil {
		return record, err
	}
	if err := json.Unmarshal(answer, &record); err != nil {
		return record, err
	}
	for _, field := range differences(answer, record) {
		if field.After == nil && strings.HasPrefix(field.Path, part+".") {
			return record, fmt.Errorf("the %s %s has the setting %s, which this program does not know. "+
				"Use the same version of plangate as the service", k.kind, name, field.Path)
		}
	}
	return record, nil
}

// request is one call that changes a record.
type request struct {
	method, path string
	// ifMatch is the edition that was compared with the files, so a change that someone has made since is not lost.
	ifMatch catalog.Edition
	body    any
}

func (r request) send(ctx context.Context, api client.Client, out any) error {
	if r.ifMatch != catalog.AnyEdition {
		api = api.With("If-Match", fmt.Sprintf(`"%d"`, r.ifMatch))
	}
	return api.DoUnlessBusy(ctx, r.method, r.path, r.body, out)
}

func (r request) do(ctx context.Context, api client.Client) error { return r.send(ctx, api, nil) }

// sorted iterates over a map in the order of its keys.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func has[V any](m map[string]V, key string) bool {
	_, found := m[key]
	return found
}
