package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// route is one operation of the OpenAPI document.
type route struct {
	Method, Path string
	ID           string `json:"operationId"`
	Security     []map[string][]string
}

// forPeople reports whether the route takes a person's token. The others are for runners and git hosts, which prove
// themselves in other ways.
func (r route) forPeople() bool {
	return slices.ContainsFunc(r.Security, func(schemes map[string][]string) bool { return schemes["bearer"] != nil })
}

func readDocument(w *devtest.World) []byte {
	var document bytes.Buffer
	require.NoError(w.T, w.As("admin").Try("GET /openapi.json", nil, &document))
	return document.Bytes()
}

func routesOf(t testing.TB, document []byte) (routes []route) {
	var parsed struct{ Paths map[string]map[string]route }
	require.NoError(t, json.Unmarshal(document, &parsed))
	for path, methods := range parsed.Paths {
		for method, r := range methods {
			r.Method, r.Path = strings.ToUpper(method), path
			routes = append(routes, r)
		}
	}
	require.NotEmpty(t, routes)
	slices.SortFunc(routes, func(a, b route) int { return strings.Compare(a.ID, b.ID) })
	return routes
}

// The strict set makes every warning an error. The project names no licence.
const lintRules = `
extends: [recommended-strict]
telemetry: off
rules:
  info-license: off
`

func TestTheOpenAPIDocumentPassesALinter(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "openapi.json", string(readDocument(devtest.New(t, devtest.Options{}))))
	write(t, dir, "redocly.yaml", lintRules)
	lint := exec.CommandContext(t.Context(), testenv.Tool(t, "redocly"), "lint", "--format", "stylish", "openapi.json")
	lint.Dir, lint.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir,
		"REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true",
	}
	output, err := lint.CombinedOutput()
	require.NoError(t, err, string(output))
	require.Contains(t, string(output), "is valid")
}

func write(t testing.TB, dir, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
