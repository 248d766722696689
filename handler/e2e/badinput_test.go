package e2e

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

func TestBadInputNamesTheFieldAndTheFix(t *testing.T) {
	s := newScene(t, "test")
	const (
		definition = `"environment": "dev", "runner": "local", "owner": "a", "project": "b"`
		resource   = `"name": "new", "module": "note", "version": "1.0.0"`
	)
	cases := []struct{ call, body, field, fix string }{
		{"POST /deployments", `{"name": "Bad Name", ` + definition + `}`, "name", "lower-case"},
		{"POST /deployments", `{"name": "a", "environment": "dev", "owner": "a", "project": "b"}`, "runner", "required"},
		{"POST /deployments", `{"name": "a", "ownr": "x", ` + definition + `}`, "ownr", "check its spelling"},
		{"POST /deployments", `{"name": 7, ` + definition + `}`, "name", "expected string"},
		{"POST /deployments", `{"name": "a",`, "body", "send one JSON object"},
		{
			"PUT /deployments/app",
			`{"environment": "nowhere", "runner": "local", "owner": "a", "project": "b"}`,
			"environment",
			"Check the name",
		},
		{
			"PUT /deployments/app",
			`{"engine": {"name": "opentofu", "version": "1.2.3"}, ` + definition + `}`,
			"engine",
			"Choose one of",
		},
		{
			"PUT /deployments/app",
			`{"connections": {"a b": {"provider": "x"}}, ` + definition + `}`,
			"connections.a b",
			"starts with a letter",
		},
		{
			"PUT /deployments/app",
			`{"connections": {"a": {}}, ` + definition + `}`,
			"connections.a.provider",
			"name the provider",
		},
		{"PUT /deployments/app", `{"state": {"container": "none"}, ` + definition + `}`, "state.container", "Check the name"},
		{"POST " + resources, `{` + resource + `, "inputs": {"size": "big"}}`, "inputs.size", "number"},
		{"POST " + resources, `{` + resource + `, "inputs": {"txet": 1}}`, "inputs.txet", "text"},
		{"POST " + resources, `{` + resource + `, "inputs": {"tags": {"a": []}}}`, "inputs.tags.a", "string"},
		{"POST " + resources, `{` + resource + `, "secret_inputs": {"size": "SECRET"}}`, "secret_inputs.size", "number"},
		{"POST " + resources, `{` + resource + `, "secret_inputs": {"text": null}}`, "secret_inputs.text", "give a value"},
		{"POST " + resources, `{` + resource + `, "secret_inputs": ["SECRET"]}`, "secret_inputs", "expected object"},
		{"POST " + resources, `{` + resource + `, "aliases": {"aws": "main"}}`, "aliases.aws", "no such provider"},
		{"POST " + resources, `{"name": "new", "module": "note", "version": "9.9.9"}`, "version", "Check the number"},
		{"DELETE " + resources + "/first?mode=keep", "", "mode", "destroy, forget"},
		{operations, `{"kind": "destroy"}`, "kind", "plan, apply"},
		{operations, `{"kind": "apply"}`, "plan", "give the number"},
		{operations, `{"kind": "apply", "plan": 99}`, "plan", "no operation"},
		{operations, `{"kind": "plan", "replace": ["${x}"]}`, "replace[0]", "address"},
		{"GET /deployments/app/operations/one", "", "n", "integer"},
		{"GET /deployments?limit=0", "", "limit", "1"},
		{"GET /deployments?cursor=%21", "", "cursor", "next_cursor"},
		{"POST /connections", `{"name": "c", "kind": "env", "secrets": {"TF_LOG": "SECRET"}}`, "secrets.TF_LOG", "TF_LOG"},
		{"POST /connections", `{"name": "c", "kind": "env", "secrets": {"A": ["SECRET"]}}`, "secrets.A", "expected string"},
		{
			"POST /connections",
			`{"name": "c", "kind": "aws", "settings": {"secret_access_key": "SECRET"}}`,
			"settings.secret_access_key",
			"move this",
		},
		{"PUT /tenant/freeze", `{"reason": "x", "until": "2090-01-01T00:00:00+24:00"}`, "body", "write it as"},
		{"POST /environments", `{"name": "staging"}`, "preset", "choose dev, test or prod"},
		{"POST /grants", `{"principal": "ann", "role": "viewer", "scope": {"kind": "tenant"}}`, "principal", "user:ID"},
		{
			"POST /grants",
			`{"principal": "user:a", "role": "viewer", "scope": {"kind": "module", "name": "x"}}`,
			"scope.name",
			"Check the name",
		},
	}
	s.Unchanged(func() {
		for _, c := range cases {
			refusal, ok := problem.As(s.admin.Try(c.call, c.body, nil))
			require.True(t, ok, "%s %s was not refused", c.call, c.body)
			assert.Less(t, int(refusal.Kind), 500)
			assert.NotContains(t, refusal.Detail, "SECRET")
			messages := map[string]string{}
			for _, field := range refusal.Fields {
				messages[field.Name] += field.Message
			}
			assert.Contains(t, messages[c.field], c.fix, "%s %s: %s", c.call, c.body, refusal.Detail)
		}
		s.admin.Refused("too_large", "POST /deployments", strings.Repeat(" ", 2<<20))
		s.admin.Refused("no_route", "GET /deploymnts", nil)
		s.admin.Refused("method_not_allowed", "PATCH /deployments/app", nil)
		s.admin.With("If-Match", "latest").Refused("invalid_input", "DELETE /deployments/app", nil)
	})
}

func TestABodySavedByPowerShellReadsLikeACleanOne(t *testing.T) {
	s := newScene(t, "test")
	body := bytes.NewBufferString("\xff\xfe")
	const text = `{"name": "staging", "preset": "test", "description": "Tromsø"}` + "\r\n"
	for _, unit := range utf16.Encode([]rune(text)) {
		body.Write([]byte{byte(unit), byte(unit >> 8)}) //nolint:gosec // The two halves of a unit.
	}
	assert.Equal(t, "Tromsø", devtest.Answer[object](s.admin, "POST /environments", body)["description"])
}
