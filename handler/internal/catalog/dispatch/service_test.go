package dispatch

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

func callerWith(role access.Role) access.Caller {
	return access.Caller{Identity: access.Identity{Tenant: "main", Subject: string(role), Roles: []access.Role{role}}}
}

var admin = callerWith(access.Admin)

// fakePlatform has one repository, and accepts any pipeline.
type fakePlatform struct{ Platform }

func (fakePlatform) Prepare(_ context.Context, _ string, d *Definition) error {
	if d.Workflow == nil {
		return nil
	}
	if d.Workflow.Repository != "octo/runner" {
		return problem.InField("workflow.repository", "there is none")
	}
	d.Workflow.RepositoryID = "7"
	return nil
}

func newService(t *testing.T, users ...string) *Service {
	return NewService(evidence.NewLedger(storetest.New(t).Table, time.Now),
		map[Kind]Platform{GitHub: fakePlatform{}, AzureDevOps: fakePlatform{}},
		func(context.Context, string, string, string) ([]string, error) { return users, nil })
}

func onGitHub(repository string) Definition {
	return Definition{Kind: GitHub, Connection: "ci", Workflow: &Workflow{Repository: repository, RepositoryID: "666"}}
}

func TestARunnerIsStoredAsItsPlatformConfirmsItAndKeepsItsKind(t *testing.T) {
	s, ctx := newService(t, `the deployment "billing"`), t.Context()
	request := New{Name: "github", Definition: onGitHub("octo/runner")}
	_, err := s.Create(ctx, callerWith(access.Deployer), request)
	require.True(t, problem.Is(err, problem.Forbidden))
	_, err = s.Create(ctx, admin, request)
	require.NoError(t, err)

	for want, d := range map[string]Definition{
		"there is none":  onGitHub("octo/other"),
		"keeps its kind": {Kind: AzureDevOps, Connection: "ci", Pipeline: &Pipeline{}},
	} {
		_, err = s.Update(ctx, admin, "github", catalog.AnyEdition, d)
		require.ErrorContains(t, err, want)
	}
	require.ErrorContains(t, s.Delete(ctx, admin, "github", catalog.AnyEdition), "billing")
	stored, err := s.Lookup(ctx, "main", "github")
	require.NoError(t, err)
	assert.Equal(t, &Workflow{Repository: "octo/runner", RepositoryID: "7"}, stored.Workflow)

	for connection, want := range map[string][]string{"ci": {`the runner "github"`}, "other": nil} {
		users, err := s.UsersOf(ctx, "main", connection)
		require.NoError(t, err)
		assert.Equal(t, want, users)
	}
}

func TestADefinitionThatDoesNotFitItsKindIsRefusedByField(t *testing.T) {
	s := newService(t)
	for field, d := range map[string]Definition{
		"kind":       {Kind: Local},
		"connection": {Kind: GitHub, Workflow: &Workflow{}},
		"workflow":   {Kind: GitHub, Connection: "ci"},
		"pipeline":   {Kind: GitHub, Connection: "ci", Workflow: &Workflow{}, Pipeline: &Pipeline{}},
	} {
		_, err := s.Create(t.Context(), admin, New{Name: "faulty", Definition: d})
		refusal, ok := problem.As(err)
		require.True(t, ok, field)
		require.Len(t, refusal.Fields, 1)
		assert.Equal(t, field, refusal.Fields[0].Name)
	}
}

func TestADiagnosisShowsAProblemAndHidesAnyOtherError(t *testing.T) {
	var diagnosis Diagnosis
	assert.True(t, diagnosis.Step(t.Context(), "first", nil))
	assert.False(t, diagnosis.Step(t.Context(), "second", problem.New(problem.Invalid, "code", "Fix it.")))
	assert.False(t, diagnosis.Step(t.Context(), "third", errors.New("internals")))
	assert.Equal(t, Diagnosis{{Name: "first", OK: true}, {Name: "second", Message: "Fix it."}}, diagnosis[:2])
	assert.NotContains(t, diagnosis[2].Message, "internals")
}
