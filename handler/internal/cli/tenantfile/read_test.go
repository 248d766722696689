package tenantfile

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func readText(text string) (*Files, error) {
	return Read("t.yaml", func(string) ([]byte, error) { return []byte(text), nil })
}

const entry = "deployments:\n  a:\n    environment: dev\n    runner: r\n    owner: o\n    project: p\n"

func TestAMistakeIsReportedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "t.yaml describes nothing",
		"- a":                                   `t.yaml:1: give lines of the form`,
		"deployment: {}":                        "t.yaml:1: deployment: there is no such field. Choose from: deployments, ",
		"grants: {role: admin}":                 "t.yaml:1: grants: give a list",
		"modules:\n\ta: 1":                      "t.yaml:2: this is not valid YAML",
		"modules:\n  a: {}":                     "t.yaml:2: modules.a: expected required property repository",
		"modules: &a {<<: *a}":                  "an alias refers to itself",
		entry + "    Owner: x":                  "t.yaml:7: deployments.a.Owner: there is no such field",
		entry + "    owner: x":                  "t.yaml:7: deployments.a.owner: this is at t.yaml:5 too",
		entry + "---\n" + entry:                 "t.yaml:9: deployments.a: this is at t.yaml:2 too",
		entry + "    drift: [1]":                "t.yaml:7: deployments.a.drift: expected object",
		entry + "    drift: {every_hours: 1.0}": "t.yaml:7: deployments.a.drift.every_hours: give a whole number",
		entry + "    drift:\n      every_hours: 0":       "t.yaml:8: deployments.a.drift.every_hours: expected number >= 1",
		entry + "    variables: {id: 007}":               "t.yaml:7: deployments.a.variables.id: YAML readers disagree",
		entry + "    variables: {id: !env ID}":           "tags are not supported",
		entry + "    variables: {id: &a [*a]}":           "an alias refers to itself",
		entry + "    secret_variables: {key: hunter2}":   "t.yaml:7: deployments.a.secret_variables.key: a file in git",
		entry + "    remove_secret_variables: [key]":     "there is no such field",
		entry + "    resources:\n      - {name: db}\n":   "t.yaml:8: deployments.a.resources[0]: expected required",
		entry + "    engine: {name: pulumi, version: 1}": "t.yaml:7: deployments.a.engine.name: expected value to be one of",
	} {
		_, err := readText(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestValuesStayAsTheyWereWritten(t *testing.T) {
	files, err := readText(entry + "    engine: {name: terraform, version: 1.10}\n    description:\n" +
		"    variables: {big: 12345678901234567890, no: no, day: 2027-01-02, on: True, none: ~}\n")
	require.NoError(t, err)
	d := files.Deployments["a"]
	assert.Equal(t, "1.10", d.Engine.Version)
	want := object{"big": json.Number("12345678901234567890"), "day": "2027-01-02", "no": "no", "none": nil, "on": true}
	assert.Empty(t, differences(want, d.Variables))
	assert.Nil(t, d.Resources)
	assert.Nil(t, files.Environments)
}

func TestAnyTextSurvivesBeingWrittenOutAndReadAgain(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"", " ", "\n", "\r", "\t", "a", "<<", "007", "1e3", "null", "~", "true", "#", ": ", "- ", "\u0085", "\u2028", "\x7f",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "")
		values := map[string]json.RawMessage{"v": encode(object{text: []any{text}}), "w": encode(text)}
		written, err := Marshal(object{"variable_sets": object{"s": object{"variables": values}}})
		require.NoError(t, err)
		files, err := readText(string(written))
		require.NoError(t, err, string(written))
		require.Empty(t, differences(values, files.VariableSets["s"].Variables), string(written))
	})
}

func TestADirectoryIsReadWithoutItsHiddenFiles(t *testing.T) {
	repo := testenv.NewRepo(t)
	grant := "grants: [{principal: \"user:a\", role: viewer, scope: {kind: tenant}}]\n"
	repo.Commit(map[string]string{
		"a.yaml": grant + entry, "team/b.YML": grant, ".github/ci.yml": "on: push", "README.md": "# Ours",
	})
	files, err := Read(repo.Dir, os.ReadFile)
	require.NoError(t, err)
	assert.Len(t, files.Deployments, 1)
	assert.Equal(t, place{filepath.Join(repo.Dir, "team", "b.YML"), 1}, files.places.of("grants[1].role"))
}

func TestTheSchemaAndTheReaderAgreeOnTheManualsExample(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/sync.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(encode(Schema())))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema := compiler.MustCompile("schema.json")

	for text, isValid := range map[string]bool{
		example: true,
		strings.Replace(example, "runner:", "runer:", 1):                       false,
		strings.Replace(example, "    variables:", "    secret_variables:", 1): false,
	} {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		assert.Equal(t, isValid, schema.Validate(value) == nil, text)
		_, err := readText(text)
		assert.Equal(t, isValid, err == nil, text)
	}
}

func TestARemoteIsNamedOverHTTPSWithoutCredentials(t *testing.T) {
	for remote, want := range map[string]string{
		"git@github.com:example/infra.git":                    "https://github.com/example/infra.git",
		"ssh://git@git.example.com:2222/example/infra":        "https://git.example.com/example/infra",
		"https://ci:hunter2@git.example.com:8443/infra?key=1": "https://git.example.com:8443/infra",
		"https://acme@dev.azure.com/acme/My%20Web/_git/infra": "https://dev.azure.com/acme/My%20Web/_git/infra",
		"git@ssh.dev.azure.com:v3/acme/My%20Web/infra":        "https://dev.azure.com/acme/My%20Web/_git/infra",
	} {
		assert.Equal(t, want, CloneURL(remote))
	}
}

func TestASettingOfANewerServiceIsNotReset(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items": [{"name": "dev"}], "news": 1, "gates": {"approvals": 0, "quiz": true}}`)
	}))
	defer service.Close()
	files, err := readText("environments: {dev: }")
	require.NoError(t, err)
	_, err = Compare(t.Context(), client.Client{URL: service.URL}, files, Options{})
	require.ErrorContains(t, err, "has the setting gates.quiz, which this program does not know")
}
