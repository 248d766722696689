package secrets

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestNoPlanOutlivesItsRetentionHoweverItEnds(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.admin.Publish("note", files{"main.tf": `resource "terraform_data" "this" {}`})
	s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("first", "note", nil))
	plans := func() int {
		names, err := s.Store.Blobs.List(t.Context(), tenant)
		require.NoError(t, err)
		return len(slices.DeleteFunc(names, func(name string) bool {
			name, _ = url.PathUnescape(name)
			return !strings.HasSuffix(name, "gz") && !strings.HasSuffix(name, "/report")
		}))
	}
	submit := func(request operation.Request, meanwhile func(operation.Detail), want operation.Status) {
		op := s.admin.Start("app", request)
		runner := s.NextRunner().Claimed()
		meanwhile(op)
		runner.Submit(devtest.Creating("a"))
		require.Equal(t, want, s.admin.Reread(op).Status)
	}
	cancel := func(op operation.Detail) { s.admin.Must("POST "+devtest.At(op, "cancel"), nil) }

	submit(aPlan, cancel, operation.Canceled)
	submit(aPlan, func(operation.Detail) { s.Clock.Advance(3 * time.Hour) }, operation.Failed)
	submit(aPlan, func(operation.Detail) {}, operation.Planned)
	submit(operation.Request{Kind: protocol.Apply, Plan: 3}, cancel, operation.Canceled)
	s.Pass(time.Hour)
	require.Equal(t, 8, plans())

	s.Pass(400 * 24 * time.Hour)
	assert.Zero(t, plans())
}
