package proof

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/embedded"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Each folder in testdata has a release's store, the answers that it gave from it, and its OpenAPI document. A folder
// never changes. To add one: go test ./handler/e2e/proof -run Earlier -record NAME
var record = flag.String("record", "", "add a folder of this name to testdata")

var recordedAt = time.Date(2027, time.January, 5, 12, 0, 0, 0, time.UTC)

func openRecorded(t *testing.T, dir string) *fleet {
	db, err := embedded.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	f := newFleet(t, db.Store())
	f.clock.Set(recordedAt)
	return f
}

func releases(t *testing.T) []string {
	folders, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	return folders
}

func decode(t testing.TB, data []byte) (value object) {
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

func load(t *testing.T, folder, name string) object {
	data, err := os.ReadFile(filepath.Join(folder, name))
	require.NoError(t, err)
	return decode(t, data)
}

func fetch(p devtest.Person, path string) object {
	answer := string(devtest.Answer[json.RawMessage](p, "GET "+path, nil))
	// The service's address differs from run to run.
	return decode(p.T, []byte(strings.ReplaceAll(answer, strings.TrimPrefix(p.URL, "http://"), "plangate.test")))
}

func TestEveryEarlierStoreOpensWhole(t *testing.T) {
	if *record != "" {
		t.Run("record", func(t *testing.T) { recordRelease(t, filepath.Join("testdata", *record)) })
	}
	for _, folder := range releases(t) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(folder, "store"))))
		f := openRecorded(t, dir)
		author := f.as("main", "author")
		for path, then := range load(t, folder, "answers.json") {
			assert.Empty(t, lost(path, then, fetch(author, path)), folder)
		}

		// The approval that it holds is still good, so fingerprints are made as they were, and its secrets open.
		j := &journey{fleet: f, tenant: "main", name: "app", id: fmt.Sprint(fetch(author, "/deployments/app")["id"])}
		_, err := j.operate(operation.Request{Kind: protocol.Apply, Plan: 3}, operation.Applied)
		require.NoError(t, err)
		var credentials protocol.Credentials
		require.NoError(t,
			devtest.Key().Open(j.claimed.Credentials, j.ticket.Handle, protocol.PurposeCredentials, recordedAt, &credentials))
		assert.Equal(t, "a-long-token", credentials.Env["TOKEN"])

		f.clock.Advance(10 * 366 * 24 * time.Hour)
		assert.NoError(t, f.tick(), "its tasks run")
	}
}

// recordRelease writes a store that has one of everything.
func recordRelease(t *testing.T, folder string) {
	require.NoDirExists(t, folder)
	f := openRecorded(t, filepath.Join(folder, "store"))
	j := &journey{fleet: f, tenant: "main", name: "app"}
	require.NoError(t, f.furnish("main"))
	require.NoError(t, j.create())
	author := f.as("main", "author")
	author.Must("POST /guardrails",
		object{"name": "own", "level": "advise", "files": object{"a.rego": "package main\nwarn contains \"x\"\n"}})
	require.NoError(t, j.hurry())
	planned, err := j.operate(operation.Request{Kind: protocol.Plan}, operation.Planned)
	require.NoError(t, err)
	f.as("main", "reviewer").Approve(planned)

	const guid = "00000000-0000-0000-0000-000000000000"
	paths := strings.Fields(`/connections /environments /runners /users /tenant /evidence /evidence/keys /modules
		/modules/note/versions/1.0.0 /guardrails/own /guardrails/own/versions/1 /deployments /deployments/app
		/deployments/app/revisions/1 /deployments/app/evidence /deployments/app/operations /deployments/app/operations/3
		/deployments/app/operations/3/plan /deployments/app/operations/2/bundle /deployments/app/outputs`)
	for path, body := range map[string]object{
		"/git-accounts":       {"account": "git:github.com/1", "user": "user:author"},
		"/tokens":             {"description": "Its secret was not kept."},
		"/service-identities": {"name": "ci"},
		"/webhooks":           {"name": "hook", "kind": "github", "repository": "https://github.com/example"},

		"/grants":   {"principal": "group:ops", "role": "viewer", "scope": object{"kind": "deployment", "name": "app"}},
		"/waivers":  {"guardrail": "own", "address": "*", "reason": "Old.", "expires_at": recordedAt.AddDate(0, 1, 0)},
		"/channels": {"name": "c", "kind": "slack", "url": "https://hooks.example.com", "events": []string{"drifted"}},
		"/state-containers": {
			"name": "s", "subscription_id": guid, "resource_group": "rg", "storage_account": "abc", "container": "abc",
		},
	} {
		author.Must("POST "+path, body)
		paths = append(paths, path)
	}
	paths = append(paths, "/plans/"+devtest.Answer[struct{ ID string }](author, "POST /plans", devtest.Creating("a")).ID)
	answers := object{}
	for _, path := range paths {
		answers[path] = fetch(author, path)
	}
	for name, value := range map[string]object{"answers.json": answers, "openapi.json": fetch(author, "/openapi.json")} {
		data, err := json.Marshal(value)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), append(data, '\n'), 0o600))
	}
}

func TestTheOpenAPIDocumentOnlyGrows(t *testing.T) {
	now := fetch(newFleet(t, storetest.New(t)).as("main", "author"), "/openapi.json")
	for _, folder := range releases(t) {
		then := load(t, folder, "openapi.json")
		assert.Empty(t, lost("", then, now), folder)
		// What a request must have is checked the other way round: that may not grow.
		demanded := demands(then)
		for place, required := range demands(now) {
			if before, existed := demanded[place]; existed {
				assert.Subset(t, before, required, place)
			}
		}
	}
}

// demands returns the required parameters of each route, and the required fields of each schema that a request uses.
func demands(document object) map[string][]any {
	found := map[string][]any{}
	var visit func(place string, value any, inRequest bool)
	visit = func(place string, value any, inRequest bool) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(place, item, inRequest)
			}
		case object:
			if ref, isRef := value["$ref"].(string); isRef && inRequest && found[ref] == nil {
				schema := member(member(member(document, "components"), "schemas"), filepath.Base(ref))
				required, _ := schema["required"].([]any)
				found[ref] = append([]any{}, required...)
				visit(ref, schema, true)
			}
			if id, isRoute := value["operationId"].(string); isRoute {
				place, found[id] = id, []any{}
			}
			if value["in"] != nil && value["required"] == true {
				found[place] = append(found[place], value["name"])
			}
			for name, inner := range value {
				visit(place, inner, inRequest || name == "requestBody")
			}
		}
	}
	visit("", document["paths"], false)
	return found
}

func member(of object, name string) object {
	inner, _ := of[name].(object)
	return inner
}

// wording names the members whose text is for people, and may be improved.
var wording = []string{"description", "summary", "message", "sentence", "waiting_for", "examples"}

// lost lists what an earlier document had and a later one lacks or says differently. An addition is no loss, and
// neither is a wider limit.
func lost(at string, then, now any) (losses []string) {
	name := at[strings.LastIndex(at, ".")+1:]
	switch then := then.(type) {
	case object:
		members, _ := now.(object)
		for name, value := range then {
			losses = append(losses, lost(at+"."+name, value, members[name])...)
		}
		return losses
	case []any:
		items, _ := now.([]any)
		for i, value := range then {
			if !slices.ContainsFunc(items, func(item any) bool { return len(lost(at, value, item)) == 0 }) {
				losses = append(losses, fmt.Sprintf("%s[%d] is gone or has changed: %v", at, i, value))
			}
		}
		return losses
	case float64:
		limit, has := now.(float64)
		if strings.HasPrefix(name, "max") && (!has || limit >= then) || strings.HasPrefix(name, "min") && limit <= then {
			return nil
		}
	case string:
		if slices.Contains(wording, name) {
			return nil
		}
	}
	if reflect.DeepEqual(then, now) {
		return nil
	}
	return []string{fmt.Sprintf("%s was %v and is %v", at, then, now)}
}

func TestALossIsToldFromAnAddition(t *testing.T) {
	then := decode(t, []byte(`{"enum": ["a", "b"], "maxLength": 5, "type": "string", "description": "Old."}`))
	for now, losses := range map[string]int{
		`{"enum": ["c", "b", "a"], "maxLength": 9, "type": "string", "description": "New.", "title": "x"}`: 0,
		`{"enum": ["a"], "maxLength": 4, "type": "integer"}`:                                               3,
	} {
		assert.Len(t, lost("", then, decode(t, []byte(now))), losses, now)
	}
}
