package secrets

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

// secretsInVault counts the secrets in the vault.
func (s scene) secretsInVault() int {
	s.T.Helper()
	names, err := s.Store.Blobs.List(s.T.Context(), store.BlobName(tenant, "secrets"))
	require.NoError(s.T, err)
	return len(names)
}

func TestConflictingEditsLeaveOnlyTheSecretsOfThoseThatWereMade(t *testing.T) {
	s := newScene(t, devtest.Options{})
	s.admin.Publish("db", files{"main.tf": twoSecrets})
	s.admin.Deploy("app", devtest.Definition("dev"), devtest.Resource("db", "db", nil))
	s.admin.Must("POST /connections", object{"name": "api", "kind": "env", "secrets": object{"A": "first"}})
	for name, edit := range map[string]func(value string) error{
		"edits": func(value string) error {
			return s.admin.Try("PUT /deployments/app/resources/db", devtest.Resource("db", "db", object{"second": value}), nil)
		},
		"rotations of one edition": func(value string) error {
			return s.admin.With("If-Match", `"1"`).
				Try("POST /connections/api/versions", object{"secrets": object{"A": value}}, nil)
		},
		"connections of one name": func(value string) error {
			return s.admin.Try("POST /connections", object{"name": "new", "kind": "env", "secrets": object{"A": value}}, nil)
		},
		"deployments of one name": func(string) error {
			return s.admin.Try("POST /deployments", with(devtest.Definition("dev"), "name", "new"), nil)
		},
	} {
		before := s.secretsInVault()
		var made atomic.Int64
		var group sync.WaitGroup
		for i := range 20 {
			group.Go(func() {
				if edit(fmt.Sprint("value-", i)) == nil {
					made.Add(1)
				}
			})
		}
		group.Wait()
		assert.Positive(t, made.Load(), name)
		assert.Equal(t, int(made.Load()), s.secretsInVault()-before, name)
	}
}

// crashingStore simulates an instance that dies after a number of writes. The last of those writes still takes effect.
type crashingStore struct{ writesLeft atomic.Int64 }

func (m *crashingStore) around(_ context.Context, call store.Call, do func() error) error {
	if m.writesLeft.Load() == 0 {
		return errors.New("the instance is gone")
	}
	if err := do(); !call.Changes || m.writesLeft.Add(-1) != 0 {
		return err
	}
	return errors.New("the instance is gone")
}

// step is one request that changes a record, with the number of secrets that the record has afterwards.
type step struct {
	call    string
	body    object
	secrets int
}

func TestACrashAtAnyWriteLeavesNoOrphanAndLosesNoSecret(t *testing.T) {
	channel := object{"url": "https://chat.test/x", "events": []string{"failed"}}
	for kind, steps := range map[string][]step{
		"/connections": {
			{"POST", object{"kind": "env", "secrets": object{"A": "a"}}, 1},
			{"POST /NAME/versions", object{"secrets": object{"A": "b"}}, 2},
			{"DELETE /NAME", nil, 0},
		},
		"/variable-sets": {
			{"POST", object{"secret_variables": object{"a": "a", "b": "b"}}, 2},
			{"PUT /NAME", object{"secret_variables": object{"a": "c", "b": nil, "c": "c"}}, 3},
			{"DELETE /NAME", nil, 0},
		},
		"/channels": {
			{"POST", object{"kind": "slack", "url": channel["url"], "events": channel["events"]}, 1},
			{"PUT /NAME", channel, 1},
			{"DELETE /NAME", nil, 0},
		},
		"/webhooks": {
			{"POST", object{"kind": "github", "repository": "https://git.test/example"}, 1},
			{"POST /NAME/secret", nil, 1},
			{"DELETE /NAME", nil, 0},
		},
		"/deployments": {
			{"POST", with(devtest.Definition("dev"), "resources", []object{
				devtest.Resource("db", "db", object{"second": "a"}),
			}), 2},
			{"PUT /NAME/resources/db", devtest.Resource("db", "db", object{"second": "b"}), 3},
			{"DELETE /NAME", nil, 0},
		},
	} {
		t.Run(kind, func(t *testing.T) {
			var instance crashingStore
			instance.writesLeft.Store(-1)
			s := newScene(t, devtest.Options{
				Store:    store.Intercept(storetest.New(t), instance.around),
				Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "chat.test"},
			})
			s.admin.Publish("db", files{"main.tf": twoSecrets})
			for writes, died := int64(1), true; died; writes++ {
				died = s.crashEachStep(&instance, writes, kind, steps)
			}
		})
	}
}

// crashEachStep runs the steps on a new record, and crashes the instance in each one after a number of writes. It
// reports whether any step made enough writes to crash.
func (s scene) crashEachStep(instance *crashingStore, writes int64, kind string, steps []step) (died bool) {
	name, had := fmt.Sprint("r", writes), 0
	for _, step := range steps {
		method, path, _ := strings.Cut(strings.ReplaceAll(step.call, "NAME", name), " ")
		var body any
		if step.body != nil {
			body = step.body
			if path == "" {
				body = with(step.body, "name", name)
			}
		}
		call := method + " " + kind + path
		before := s.edition(kind + "/" + name)
		instance.writesLeft.Store(writes)
		_ = s.admin.Try(call, body, nil) // Whether it took effect is read from the record.
		died = instance.writesLeft.Swap(-1) == 0 || died
		s.Pass(time.Hour)
		if s.edition(kind+"/"+name) == before {
			require.Equal(s.T, had, s.secretsInVault(), "%s did not happen, after %d writes", call, writes)
			s.admin.Must(call, body)
		}
		had = step.secrets
		require.Equal(s.T, had, s.secretsInVault(), "%s happened, after %d writes", call, writes)
	}
	return died
}

// edition returns a number that changes whenever a record does, or 0 if there is no such record.
func (s scene) edition(path string) int {
	var record struct {
		Edition  int
		Revision struct{ Number int }
	}
	if err := s.admin.Try(http.MethodGet+" "+path, nil, &record); err != nil {
		devtest.Refusal(s.T, "not_found", err)
	}
	return record.Edition + record.Revision.Number
}
