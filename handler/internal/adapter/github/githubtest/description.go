package githubtest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const descriptionTool = "github-openapi.json"

// description is the part of GitHub's OpenAPI description that the routes use.
type description struct{ *openapi3.T }

var loaded struct {
	sync.Once
	description
	err error
}

// loadDescription extracts the needed part of GitHub's OpenAPI description. That takes seconds, so the result is cached
// in .tools.
func loadDescription(t testing.TB) description {
	t.Helper()
	whole, version := testenv.Tool(t, descriptionTool), testenv.Version(t, descriptionTool)
	dir := filepath.Join(testenv.Root(t), ".tools", "cache")
	loaded.Do(func() {
		key := sha256.New()
		for _, r := range routes {
			key.Write([]byte(r.pattern))
		}
		part := filepath.Join(dir, fmt.Sprintf("github-openapi-%s-%.6x.json", version, key.Sum(nil)))
		data, err := os.ReadFile(part)
		if err != nil {
			data, err = extractRoutes(whole)
			if err == nil {
				err = writeAtomically(part, data)
			}
		}
		loaded.err = err
		if err == nil {
			loaded.T, loaded.err = openapi3.NewLoader().LoadFromData(data)
		}
	})
	require.NoError(t, loaded.err)
	return loaded.description
}

func splitPattern(pattern string) (method, path string) {
	method, path, _ = strings.Cut(strings.ReplaceAll(pattern, "...", ""), " ")
	return method, path
}

func (d description) operation(pattern string) operation {
	method, path := splitPattern(pattern)
	item := d.Paths.Value(path)
	return operation{&routers.Route{
		Spec: d.T, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method),
	}}
}

var referencePattern = regexp.MustCompile(`"#/components/([\w-]+)/([\w.-]+)"`)

// extractRoutes keeps only the operations of the double's routes, and the components that they refer to.
func extractRoutes(path string) ([]byte, error) {
	type section = map[string]map[string]json.RawMessage
	type document struct {
		OpenAPI    string          `json:"openapi"`
		Info       json.RawMessage `json:"info"`
		Paths      section         `json:"paths"`
		Components section         `json:"components"`
	}
	var whole document
	data, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(data, &whole)); err != nil {
		return nil, err
	}
	part := document{whole.OpenAPI, whole.Info, section{}, section{}}
	var keep func(from, to section, outer, inner string)
	keep = func(from, to section, outer, inner string) {
		if to[outer] == nil {
			to[outer] = map[string]json.RawMessage{}
		}
		if to[outer][inner] == nil {
			to[outer][inner] = from[outer][inner]
			for _, match := range referencePattern.FindAllSubmatch(from[outer][inner], -1) {
				keep(whole.Components, part.Components, string(match[1]), string(match[2]))
			}
		}
	}
	for _, r := range routes {
		method, path := splitPattern(r.pattern)
		if whole.Paths[path][strings.ToLower(method)] == nil {
			return nil, fmt.Errorf("GitHub's description has no %s", r.pattern)
		}
		keep(whole.Paths, part.Paths, path, strings.ToLower(method))
	}
	return json.Marshal(part)
}

// writeAtomically never leaves a partial file, because the tests of another package could be reading it.
func writeAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	temp := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(temp, data, 0o600); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
