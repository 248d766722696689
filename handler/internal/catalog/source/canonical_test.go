package source_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/catalog/source"
)

func TestEverySpellingOfARepositoryHasOneCanonicalForm(t *testing.T) {
	for canonical, spellings := range map[string][]string{
		"github.com/example/modules": {
			"https://github.com/example/modules", "HTTPS://GitHub.com:443/Example/Modules.git/",
			"https://someone@github.com/example/modules.git",
		},
		"github.com:8443/example/modules": {"https://github.com:8443/example/modules"},
		"dev.azure.com/org/my project/_git/infra": {
			"https://org@dev.azure.com/org/My%20Project/_git/infra", "https://org.visualstudio.com/My Project/_git/Infra",
			"https://org.visualstudio.com/DefaultCollection/My%20Project/_git/infra",
		},
		"dev.azure.com/org/infra/_git/infra": {"https://dev.azure.com/org/_git/infra"},
		"dev.azure.com/org":                  {"https://org.visualstudio.com/DefaultCollection/"},
		"/srv/Infra":                         {"/srv/Infra/", "file:///srv/Infra"},
		"":                                   {"", "example/modules", "https://%zz"},
	} {
		for _, spelling := range spellings {
			assert.Equal(t, canonical, source.Canonical(spelling), spelling)
			assert.Equal(t, canonical != "", source.Same(spelling, spellings[0]), spelling)
		}
	}
	assert.False(t, source.Same("https://github.com/example/modules", "https://github.com/example/modules-2"))
}
