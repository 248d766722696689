package cli

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

// holder is someone with one role, or with none. Their scope is the strictest requirement that the role satisfies.
type holder struct {
	role  access.Role
	scope roleScope
}

// allows states the access rules again, independently of the code under test.
func (r rule) allows(h holder) bool {
	return r.scope == signedIn || h.role != "" && h.scope <= r.scope &&
		slices.ContainsFunc(r.roles, func(needed access.Role) bool {
			return needed == access.Viewer || h.role == needed || h.role == access.Admin
		})
}

// outcome is what a request did.
type outcome struct {
	// refusal is 0 for success.
	refusal problem.Kind
	answer  string
	wrote   []string
}

var parameter = regexp.MustCompile(`\{\w+\}`)

type matrix struct {
	tenant
	journal *journal
	routes  []route
}

// each sends every route's request as one caller, and undoes the writes of each.
func (m matrix) each(t *testing.T, as client.Client, check func(id string, e expectation, got outcome)) {
	// The first request records the sign-in. That write must not be attributed to a route.
	_ = as.Do(t.Context(), "GET", "/me", nil, nil)
	defer revert(t, m.journal.checkpoint())
	for _, r := range m.routes {
		e := expectations[r.ID]
		values := strings.Fields(m.fill(e.values))
		require.Len(t, values, strings.Count(r.Path, "{"), r.ID)
		path := parameter.ReplaceAllStringFunc(strings.TrimPrefix(r.Path, "/api"), func(string) (value string) {
			value, values = values[0], values[1:]
			return value
		})
		var answer bytes.Buffer
		var got outcome
		if err := as.Do(t.Context(), r.Method, path, strings.NewReader(m.fill(e.body)), &answer); err != nil {
			refusal, ok := problem.As(err)
			require.True(t, ok, "%s: %v", r.ID, err)
			got.refusal = refusal.Kind
			answer.WriteString(refusal.Detail)
		}
		got.answer, got.wrote = answer.String(), revert(t, m.journal.checkpoint())
		if got.refusal != 0 {
			assert.Empty(t, got.wrote, "%s wrote, and then refused: %s", r.ID, got.answer)
		}
		check(r.ID, e, got)
	}
}

func (m matrix) tryAs(t *testing.T, h holder, environments ...string) {
	for _, environment := range environments {
		m.grant("newcomer", string(h.role), environment)
	}
	m.each(t, m.Client("newcomer"), func(id string, e expectation, got outcome) {
		switch allowed := e.allows(h); {
		case e.filters && h.role != "":
			assert.Zero(t, got.refusal, "%s: %s", id, got.answer)
			// Everyone sees their own grant, which may name one of our environments.
			sees := strings.Contains(got.answer, "ours") &&
				(id != "list-grants" || strings.Contains(got.answer, m.values["$GRANT"]))
			assert.Equal(t, allowed, sees, "whether %s shows our records: %s", id, got.answer)
		case allowed:
			assert.Zero(t, got.refusal, "%s is refused: %s", id, got.answer)
		default:
			assert.Contains(t, []problem.Kind{problem.Forbidden, problem.NotFound}, got.refusal, "%s: %.300s", id, got.answer)
		}
	})
}

func (m matrix) tryAsOtherTenant(t *testing.T) {
	ourPlace := regexp.MustCompile(`(^|[|/])dev([|/]|$)`)
	require.Regexp(t, ourPlace, catalog.Partition("dev"))
	m.each(t, m.Client("other-admin"), func(id string, e expectation, got outcome) {
		assert.False(t, slices.ContainsFunc(got.wrote, ourPlace.MatchString), "%s wrote to %v", id, got.wrote)
		switch {
		case e.values != "":
			assert.Equal(t, problem.NotFound, got.refusal, "%s: %.300s", id, got.answer)
		case strings.Contains(e.body, "ours"):
			assert.Contains(t, []problem.Kind{problem.NotFound, problem.Invalid}, got.refusal, "%s: %.300s", id, got.answer)
		default:
			assert.Zero(t, got.refusal, "%s is refused in the caller's own tenant: %s", id, got.answer)
			assert.NotRegexp(t, `\bours\b`, got.answer, id)
		}
	})
}

func TestEveryRouteAllowsExactlyItsRolesAndItsTenant(t *testing.T) {
	t.Parallel()
	j := &journal{under: storetest.New(t)}
	m := matrix{tenant: newTenant(t, j.store()), journal: j}
	var people, machines []string
	for _, r := range routesOf(t, readDocument(m.World)) {
		if r.forPeople() {
			m.routes, people = append(m.routes, r), append(people, r.ID)
		} else {
			machines = append(machines, r.ID)
		}
	}
	require.Equal(t, slices.Sorted(maps.Keys(expectations)), people, "every route needs an expectation")
	require.ElementsMatch(t, forMachines, machines)
	j.checkpoint()

	t.Run("no token", func(t *testing.T) {
		m.each(t, client.Client{URL: m.URL}, func(id string, _ expectation, got outcome) {
			assert.Equal(t, problem.Unauthenticated, got.refusal, id)
		})
	})
	t.Run("no role", func(t *testing.T) { m.tryAs(t, holder{}) })
	t.Run("admin of another tenant", m.tryAsOtherTenant)
	for _, role := range access.Roles() {
		t.Run(string(role)+" on the tenant", func(t *testing.T) { m.tryAs(t, holder{role, onTenant}, "") })
		t.Run(string(role)+" on the records' environments", func(t *testing.T) {
			m.tryAs(t, holder{role, onEnvironment}, ourEnvironments...)
		})
		t.Run(string(role)+" on another environment", func(t *testing.T) { m.tryAs(t, holder{role, anywhere}, "prod") })
	}
}
