package source_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/catalog/source"
)

func TestAnAddressInAnyFormHasItsHTTPSCloneURL(t *testing.T) {
	for want, addresses := range map[string][]string{
		"https://github.com/org/repo.git": {
			"https://me:word@GitHub.com:443/org/repo.git/?ref=v1#top", "git@github.com:org/repo.git?ref=v1",
			"git@github.com:/org/repo.git", "github.com:org/repo.git", "ssh://git@github.com/org/repo.git",
			"ssh://git@github.com:22/org/repo.git", "ssh://git@ssh.github.com:443/org/repo.git",
		},
		"https://git.example.test:8443/repo": {"https://git.example.test:8443/repo"},
		"https://intranet/repo":              {"git@intranet:repo", "ssh://intranet:2222/repo"},
		"https://dev.azure.com/org/My%20Project/_git/repo": {
			"https://org@dev.azure.com/org/My%20Project/_git/repo", "git@ssh.dev.azure.com:v3/org/My%20Project/repo",
			"ssh://git@ssh.dev.azure.com/v3/org/My Project/repo", "org@vs-ssh.visualstudio.com:v3/org/My%20Project/repo",
			"ssh://org@vs-ssh.visualstudio.com:22/DefaultCollection/My%20Project/_ssh/repo",
		},
		"": {
			"", "/srv/repo", "../repo", "file:///srv/repo", "file:/srv/repo", `C:\repo`, "C:/repo", "github.com/org/repo",
			"http://github.com/org/repo", "git://github.com/org/repo", "git::https://github.com/org/repo", "ext::sh",
			"https://github.com", "https:///repo", "https://%zz/repo", "git@ssh.dev.azure.com:v3/org/repo",
		},
	} {
		for _, address := range addresses {
			got, ok := source.HTTPS(address)
			assert.Equal(t, want, got, address)
			assert.Equal(t, want != "", ok, address)
		}
	}
}

func TestASiblingIsOnTheSameHostOrInTheSameOrganization(t *testing.T) {
	for own, siblings := range map[string]map[string]string{
		"https://github.com/org/root": {
			"git@github.com:other/repo.git": "https://github.com/other/repo.git",
			"https://github.com:8443/org/a": "", "https://github.com.example.test/org/a": "",
			"https://github.com@example.test/org/a": "", "/srv/repo": "", "file:///srv/repo": "",
		},
		"https://git.example.test:8443/root": {
			"ssh://git@git.example.test:2222/a": "https://git.example.test:8443/a", "https://git.example.test/a": "",
		},
		"https://dev.azure.com/Org/p/_git/root": {
			"git@ssh.dev.azure.com:v3/org/q/a":                        "https://dev.azure.com/Org/q/_git/a",
			"https://org.visualstudio.com/DefaultCollection/q/_git/a": "https://dev.azure.com/Org/q/_git/a",
			"git@ssh.dev.azure.com:v3/other/p/a":                      "",
			"https://dev.azure.com/org/../other/p/_git/a":             "",
		},
		"https://org.visualstudio.com/DefaultCollection/p/_git/root": {
			"git@ssh.dev.azure.com:v3/org/q/a":        "https://org.visualstudio.com/DefaultCollection/q/_git/a",
			"https://other.visualstudio.com/p/_git/a": "",
		},
		"/srv/root":        {"/srv/a": "/srv/a", "file:///srv/a": "file:///srv/a", "https://github.com/org/a": ""},
		"file:///srv/root": {"/srv/a": "/srv/a", "a": ""},
	} {
		for address, want := range siblings {
			got, ok := source.Repository{URL: own, Connection: "ci"}.Sibling(address)
			assert.Equal(t, want != "", ok, "%s of %s", address, own)
			if ok {
				assert.Equal(t, source.Repository{URL: want, Connection: "ci"}, got)
			}
		}
	}
}
