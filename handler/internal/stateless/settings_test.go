package stateless

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
)

func parsed(t *testing.T, values env) Settings {
	t.Helper()
	settings, enabled, faults := ParseSettings(values.get)
	require.True(t, enabled)
	require.Empty(t, faults)
	return settings
}

func TestTheRoutesAreOffWithoutASpaceBuilderSettingOrAProfile(t *testing.T) {
	_, enabled, faults := ParseSettings(env{"DISABLE_VALIDATION": "maybe", envHosts: "*"}.get)
	assert.False(t, enabled)
	assert.Empty(t, faults)

	for _, values := range []env{{envProfile: "octopus"}, {envOPA: "opa"}} {
		settings := parsed(t, values)
		assert.Equal(t, profile.Octopus(), settings.sandbox.Profile)
		assert.Equal(t, octopus.Checker{Hosts: octopus.Hosts{"*.octopus.app"}}, settings.callers)
		assert.Nil(t, settings.sandbox.Machine)
		assert.Less(t, settings.timeout, 230*time.Second)
	}
}

func TestEveryFaultySettingIsNamedAtOnce(t *testing.T) {
	values := env{
		envPort: "http", envHosts: "https://a.octopus.app", envVersion: "latest", envPolicy: "missing/policy",
		envProfile: `{"provider": "a/b", "release": "1.0.0"}`, envMachineCLI: "yes", "DISABLE_VALIDATION": "1",
		"ENHANCED_LOGGING_INSTANCES": "a.octopus.app", "PLANGATE_STATELESS_TIMEOUT_SECONDS": "300",
		"PLANGATE_STATELESS_CONCURRENCY": "0", "REDIRECTION_HOST": "https://router.invalid",
		"REDIRECTION_SERVICE_API_KEY": "", "REDIRECTION_BYPASS": "[1]",
	}
	_, enabled, faults := ParseSettings(func(name string) string {
		if name == "REDIRECTION_SERVICE_ENABLED" {
			return "True"
		}
		return values[name]
	})
	assert.True(t, enabled)
	assert.Len(t, faults, len(values))
	for name := range values {
		assert.ErrorContains(t, errors.Join(faults...), name+": ")
	}
}

func TestSpaceBuildersLayoutIsFoundWithoutSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := os.Getwd()
	require.NoError(t, err)
	assert.Empty(t, parsed(t, env{envPolicy: "./functions/policy/"}).policyDir, "absent, it means the built-in rules")

	for _, file := range []string{"binaries/tofu", "provider/a", "policy/a.rego", ".terraformrc"} {
		writeFile(t, filepath.Join("functions", file), "", 0o600)
	}
	home := filepath.Join(dir, "functions")
	settings := parsed(t, env{envPolicy: spaceBuilderPolicyDir, envMachineCLI: "TRUE", "HOME": home})
	assert.Equal(t, filepath.Join(home, "binaries", "tofu"), settings.sandbox.Program)
	assert.Equal(t, filepath.Join(home, "provider"), settings.sandbox.Mirror)
	assert.Equal(t, filepath.Join(home, "policy"), settings.policyDir)
	assert.Equal(t, filepath.Join(home, ".terraformrc"), settings.sandbox.Machine.CLIConfig)
}

func TestAProfileIsReadAsEditorsSaveItAndTheVersionSettingWins(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "profile.json"),
		"\ufeff{\r\n\"provider\": \"Acme/Widgets\",\r\n\"version\": \"1.0.0\"\r\n}\r\n", 0o600)
	assert.Equal(t, profile.Profile{Provider: "Acme/Widgets", Version: "2.0.1", TypePrefix: "widgets_"},
		parsed(t, env{envProfile: file, envVersion: "v2.0.1"}).sandbox.Profile)

	for given, fault := range map[string]string{
		"missing.json": "the path of a JSON file",
		`{"provider": "a/b\"", "version": "1.0.0"}`:                        "provider is",
		`{"provider": "a/b", "version": "1.0.0"} {}`:                       "something follows",
		`{"provider": "a/b", "version": "1.0.0", "type_prefix": "b"}`:      "type_prefix is",
		`{"provider": "a/b", "version": "1.0.0", "space_variable": "a=b"}`: "a variable's name",
	} {
		_, _, faults := ParseSettings(env{envProfile: given}.get)
		assert.ErrorContains(t, errors.Join(faults...), fault)
	}
}

func TestTheEgressRestrictionAllowsTheRouterAndIsOffWithAProxyOrAnotherProvider(t *testing.T) {
	assert.Contains(t, parsed(t, env{
		envProfile: "octopus", "REDIRECTION_SERVICE_ENABLED": "true", "REDIRECTION_HOST": "router.invalid:8443",
		"REDIRECTION_SERVICE_API_KEY": "key",
	}).egressEnv, "NO_PROXY=*.octopus.app,router.invalid")

	proxied := parsed(t, env{envProfile: "octopus", "https_proxy": "http://proxy.invalid", "NO_PROXY": "a.invalid"})
	assert.Empty(t, proxied.egressEnv)
	assert.ElementsMatch(t, []string{"https_proxy=http://proxy.invalid", "NO_PROXY=a.invalid"}, proxied.sandbox.Inherited)
	assert.Empty(t, parsed(t, env{envProfile: `{"provider": "acme/widgets", "version": "1.0.0"}`}).egressEnv)
}

func TestARequestDoesNotWaitInTheQueueUntilItsTimeIsGone(t *testing.T) {
	q := newQueue(1, 1, time.Millisecond)
	err := q.do(t.Context(), func(ctx context.Context) error {
		return q.do(ctx, func(context.Context) error { return nil })
	})
	assert.True(t, problem.Is(err, problem.Busy))
}
