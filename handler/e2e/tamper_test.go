package e2e

import (
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// meddler gets each of the service's answers before its caller does.
type meddler struct {
	atomic.Pointer[func(answer []byte)]
}

func (m *meddler) front(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, r)
		if meddle := m.Load(); meddle != nil {
			(*meddle)(answer.Body.Bytes())
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

// on calls meddle with the JWE of each answer that has one in a field, which it may change in place.
func (m *meddler) on(field string, meddle func(envelope []byte)) {
	m.Store(new(func(answer []byte) {
		if _, rest, found := bytes.Cut(answer, []byte(`"`+field+`":"ey`)); found {
			meddle(rest[:bytes.IndexByte(rest, '"')])
		}
	}))
}

func TestTheShippedRunnerAppliesNothingFromABadEnvelopeOrASwappedPlan(t *testing.T) {
	t.Parallel()
	var between meddler
	memory, program := t.TempDir(), filepath.Join(t.TempDir(), "plangate")
	require.NoError(t, os.WriteFile(program,
		[]byte("#!/bin/sh\nPLANGATE_MEMORY_DIR="+memory+" exec "+testenv.Binary(t)+` "$@"`), 0o700))
	options := devtest.Options{Engine: protocol.OpenTofu, Program: program, Front: between.front}
	s := setScene(devtest.New(t, options), "dev")
	planned := s.deployer.Plan("app")
	apply := func() operation.Detail { return s.deployer.Apply(planned, operation.Failed) }

	s.Clock.Advance(-11 * time.Minute)
	assert.Contains(t, apply().Message, "envelope was refused: it has expired")
	s.Clock.Advance(11 * time.Minute)

	between.on("input", func(envelope []byte) { copy(bytes.Split(envelope, []byte("."))[3], "AAAAAAAA") })
	assert.Contains(t, apply().Message, "the input envelope was refused: it was altered")

	between.on("grant", func([]byte) {
		saved, _ := filepath.Glob(filepath.Join(memory, "*", "saved.tfplan"))
		if assert.Len(t, saved, 1) {
			// The engine would still apply this file, since a zip may have bytes after its end.
			assert.NoError(t, os.WriteFile(saved[0], []byte(read(t, saved[0])+"other"), 0o600))
		}
	})
	swapped := apply()
	assert.Contains(t, swapped.Message, "the saved plan was changed")
	assert.NotZero(t, swapped.GrantedAt)
	require.Len(t, swapped.Changes, 1)
	assert.Equal(t, protocol.NotStarted, swapped.Changes[0].Progress)
	stored, _ := os.ReadFile(filepath.Join(s.Dir, "state", s.app().Definition.State.Key))
	assert.NotContains(t, string(stored), "terraform_data")
}
