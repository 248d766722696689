package source_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/catalog/source"
)

func TestALinkShowsTheDirectoryAtTheCommit(t *testing.T) {
	for url, want := range map[string]string{
		"https://github.com/o/r.git":       "https://github.com/o/r/tree/abc/my%20modules/a%23b",
		"https://gitlab.example.test/o/r/": "https://gitlab.example.test/o/r/-/tree/abc/my%20modules/a%23b",
		"https://bitbucket.org/o/r":        "https://bitbucket.org/o/r/src/abc/my%20modules/a%23b",
		"https://dev.azure.com/o/p/_git/r": "https://dev.azure.com/o/p/_git/r?path=%2Fmy+modules%2Fa%23b&version=GCabc",
		"https://git.example.test/r.git":   "https://git.example.test/r",
		"/srv/modules":                     "",
		"javascript:alert(1)":              "",
	} {
		assert.Equal(t, want, source.Repository{URL: url}.Link("abc", "my modules/a#b"), url)
	}
}
