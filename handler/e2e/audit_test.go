package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/cli"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

// verify runs `plangate evidence verify` on a document as an editor on Windows would have saved it.
func verify(t *testing.T, keys json.RawMessage, document any) (string, error) {
	t.Helper()
	text, err := json.MarshalIndent(document, "", "  ")
	require.NoError(t, err)
	keyFile, documentFile := filepath.Join(t.TempDir(), "keys"), filepath.Join(t.TempDir(), "document")
	require.NoError(t, os.WriteFile(keyFile, keys, 0o600))
	require.NoError(t, os.WriteFile(documentFile, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
	var out bytes.Buffer
	command := cli.VerifyCommand()
	command.SetArgs([]string{"--keys", keyFile, documentFile})
	command.SetOut(&out)
	command.SilenceErrors, command.SilenceUsage = true, true
	err = command.Execute()
	return out.String(), err
}

func (s scene) keys() json.RawMessage {
	return devtest.Answer[json.RawMessage](s.deployer, "GET /evidence/keys", nil)
}

func TestAnApplysBundleVerifiesAndEveryTamperingIsNamed(t *testing.T) {
	s := newScene(t, "test")
	s.PlayApply(s.approved(), devtest.Creating("a"))
	s.edit(s.deployer, "<b> & é")
	planned := s.approver.Approve(s.PlayPlan("app", devtest.Creating("<reviewed>")))
	applied := s.PlayApply(planned, devtest.Creating("<reviewed>"))
	s.deployer.Refused("not_found", "GET "+devtest.At(planned, "bundle"), nil)
	bundle := func() audit.Document {
		return devtest.Answer[audit.Document](s.deployer, "GET "+devtest.At(applied, "bundle"), nil)
	}

	said, err := verify(t, s.keys(), bundle())
	require.NoError(t, err, said)
	assert.Contains(t, said, "Verified: the apply app #4, which is applied")
	assert.Contains(t, string(bundle().Parts["plan"]), "reviewed")
	entries := bundle().Entries
	assert.Equal(t, "deployment.revised", entries[1].Action, "it starts after the previous grant")
	granted := entries[len(entries)-2]
	assert.Contains(t, string(granted.Detail), `"approvers":[{"id":"approver"`)
	assert.Contains(t, string(granted.Detail), planned.Plan.Fingerprint)

	for want, tamper := range map[string]func(*audit.Document){
		"entry 13 (deployment.revised) was altered": func(d *audit.Document) { d.Entries[1].Actor.ID = "someone" },
		"entry 14 (operation.requested) was altered": func(d *audit.Document) {
			d.Entries[2].At = d.Entries[2].At.Add(time.Hour)
			d.Entries[2].Hash, _ = d.Entries[2].Digest()
		},
		"entry 15 was dropped":                   func(d *audit.Document) { d.Entries = slices.Delete(d.Entries, 3, 4) },
		"entry 24 was dropped":                   func(d *audit.Document) { d.Entries = d.Entries[:len(d.Entries)-1] },
		"entries were reordered: 13 comes after": func(d *audit.Document) { slices.Reverse(d.Entries[1:3]) },
		"entry 12 (operation.applied) was added": func(d *audit.Document) { d.Entries = append(d.Entries, d.Entries[0]) },
		`the part "plan" was altered`:            func(d *audit.Document) { d.Parts["plan"] = json.RawMessage(`{}`) },
		`the part "report" was dropped`:          func(d *audit.Document) { delete(d.Parts, "report") },
		"the statement that it signs, was altered": func(d *audit.Document) {
			d.Signature = strings.Replace(d.Signature, ".eyJ0", ".eyJ1", 1)
		},
	} {
		document := bundle()
		tamper(&document)
		said, err := verify(t, s.keys(), document)
		assert.Error(t, err, want)
		assert.Contains(t, said, want)
	}

	signed, err := json.Marshal(bundle())
	require.NoError(t, err)
	for _, twin := range []string{`"action":"forged","Action":`, `"action":"forged","action":`} {
		forged := json.RawMessage(strings.Replace(string(signed), `"action":`, twin, 1))
		assert.Error(t, errorOf(verify(t, s.keys(), forged)), twin)
	}

	theirs := devtest.Answer[json.RawMessage](s.As("other-admin"), "GET /evidence/keys", nil)
	said, _ = verify(t, theirs, bundle())
	assert.Contains(t, said, "not among the published keys")
}

func TestRotatingTheKeyKeepsEarlierEvidenceVerifiable(t *testing.T) {
	s := newScene(t, "test")
	export := func() audit.Document { return devtest.Answer[audit.Document](s.admin, "GET /evidence/export", nil) }
	before, oldKeys := export(), s.keys()
	s.deployer.Refused("forbidden", "POST /evidence/keys", nil)
	s.admin.Must("POST /evidence/keys", nil)

	assert.NoError(t, errorOf(verify(t, s.keys(), before)))
	assert.NoError(t, errorOf(verify(t, s.keys(), export())))
	assert.Error(t, errorOf(verify(t, oldKeys, export())))
}

func TestAnExportShowsWhatWasDoneToTheStore(t *testing.T) {
	s := newScene(t, "test")
	s.approved()
	partition := deployment.Partition("dev", s.app().ID)
	key := func(n int64) string { return store.Key("evidence", store.Ascending(n)) }
	forged, err := store.Load[evidence.Entry](t.Context(), s.Store.Table, partition, key(1))
	require.NoError(t, err)
	forged.Actor.ID = "someone"
	forged.Hash, _ = forged.Digest()
	require.NoError(t, store.Save(t.Context(), s.Store.Table, partition, key(1), forged))
	require.NoError(t, store.Remove(t.Context(), s.Store.Table, partition, key(6)))

	said, err := verify(t, s.keys(),
		devtest.Answer[audit.Document](s.deployer, "GET /evidence/export?deployment=app", nil))
	assert.Error(t, err)
	assert.Contains(t, said, "entry 1 had been rewritten in the store")
	assert.Contains(t, said, "entry 6 had been dropped from the store")
}

func TestEvidenceIsListedAndExportedByFilter(t *testing.T) {
	s := newScene(t, "test")
	s.Clock.Advance(time.Hour)
	since := s.Clock.Now().Format(time.RFC3339)
	s.PlayApply(s.approved(), devtest.Creating("a"))
	for query, want := range map[string][]string{
		"deployment=app&actor=approver":                   {"operation.approved"},
		"deployment=app&operation=2&action=operation.g":   {"operation.granted"},
		"deployment=app&until=" + since:                   {"deployment.created"},
		"deployment=app&action=deployment&since=" + since: {},
	} {
		listed := devtest.Answer[store.Page[evidence.Entry]](s.admin, "GET /evidence?"+query, nil).Items
		exported := devtest.Answer[audit.Document](s.admin, "GET /evidence/export?"+query, nil)
		assert.Equal(t, listed, exported.Entries, query)
		said, err := verify(t, s.keys(), exported)
		assert.NoError(t, err, query)
		assert.Regexp(t, "entries 1 to 12 of 12 in .*, only those with ", said)
		got := []string{}
		for _, entry := range listed {
			got = append(got, entry.Action)
		}
		assert.Equal(t, want, got, query)
	}
}

func TestEvidenceOutlivesPlansAndItsDeploymentUntilItsOwnRetention(t *testing.T) {
	t.Parallel()
	s := setScene(devtest.New(t, devtest.Options{Settings: map[string]string{"PLANGATE_EVIDENCE_RETENTION": "8760h"}}),
		"test")
	s.PlayApply(s.approved(), devtest.Creating("a"))
	id := s.app().ID
	s.Pass(100 * day)
	s.admin.Must("DELETE /deployments/app?abandon=true", nil)
	s.Pass(264 * day)
	bundle := "GET /evidence/deployments/" + id + "/bundles/2"
	assert.NoError(t, errorOf(verify(t, s.keys(), devtest.Answer[audit.Document](s.admin, bundle, nil))))

	s.Pass(day)
	s.admin.Refused("not_found", bundle, nil)
	assert.Contains(t, actions(s.admin, "/evidence/deployments/"+id), "deployment.abandoned")
	s.Pass(100 * day)
	assert.Empty(t, actions(s.admin, "/evidence/deployments/"+id))
	left, err := s.Store.Blobs.List(t.Context(), store.BlobName("dev", "deployments"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
