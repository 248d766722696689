package tfconfig_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

func TestEveryFormOfAGitSourceIsTakenApart(t *testing.T) {
	for source, want := range map[string]string{
		"git::https://h.test/a/b.git//m/n/?depth=1&ref=x/y": "https://h.test/a/b.git|x/y|m/n",
		"git::ssh://git@h.test:22/a/b?ref=v1":               "ssh://git@h.test:22/a/b|v1|",
		"git::file:///a/b//m":                               "file:///a/b||m",
		"git@h.test:a/b.git//m?ref=v1":                      "git@h.test:a/b.git|v1|m",
		"git::git@h.test:v3/a/b//.":                         "git@h.test:v3/a/b||",
		"github.com/a/b/m":                                  "https://github.com/a/b.git||m",
		"git::github.com/a/b.git//m?ref=v1":                 "https://github.com/a/b.git|v1|m",
		"bitbucket.org/a/b":                                 "https://bitbucket.org/a/b.git||",
	} {
		call := tfconfig.Call{Source: source}
		address, ref, subdir, isGit := call.Git()
		assert.Equal(t, want, strings.Join([]string{address, ref, subdir}, "|"))
		assert.True(t, isGit && !call.IsRegistry() && subdir == call.Subdirectory(), source)
	}
	for source, isRegistry := range map[string]bool{
		"a/b/c//m": true, "h.test/a/b/c//m": true, "https://h.test/a.zip//m?x=a//b": false, "s3::https://h.test/a//m": false,
	} {
		call := tfconfig.Call{Source: source}
		_, _, _, isGit := call.Git()
		assert.Equal(t, []any{false, isRegistry, "m"}, []any{isGit, call.IsRegistry(), call.Subdirectory()}, source)
	}
}

func TestAPublicSourceKeepsNoCredential(t *testing.T) {
	for source, want := range map[string]string{
		"git::ssh://git@h.test/a?sshkey=secret&ref=v1": "git::ssh://git@h.test/a?ref=v1",
		"git::ssh://git:secret@h.test/a":               "git::ssh://git@h.test/a",
		"git::ssh://secret@h.test/a":                   "git::ssh://h.test/a",
		"git@h.test:a/b?ref=m@1":                       "git@h.test:a/b?ref=m@1",
		"git::secret@h.test:a/b":                       "git::h.test:a/b",
		"git::https://git:se@cret@h.test/a":            "git::https://h.test/a",
		"https://h.test/a.zip?sig=secret":              "https://h.test/a.zip",
	} {
		assert.Equal(t, want, tfconfig.Call{Source: source}.PublicSource())
	}
}

func TestACallTakesAPreReleaseOnlyByName(t *testing.T) {
	for constraint, want := range map[string][2]bool{
		"": {true, false}, "~> 1": {true, false}, "~> 1.1.0": {false, false}, ">= 1.2.0-rc.1": {true, false},
		"= v1.2.0-rc.1": {false, true}, "1.2.0-rc.1, >= 1.0": {false, false}, "new": {false, false},
	} {
		call := tfconfig.Call{Version: constraint}
		assert.Equal(t, want, [2]bool{call.Allows("1.2.0"), call.Allows("1.2.0-rc.1")}, constraint)
	}
}
