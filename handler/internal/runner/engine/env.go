package engine

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// The engine inherits only these variables from the runner. The rest of a CI job's environment may hold tokens.
var (
	inherited = []string{
		"PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_DIR",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	}
	// The engine runs in another directory, so the paths in these variables are made absolute.
	inheritedPaths = []string{
		"TMPDIR", "TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR",
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO",
	}
)

// Inherited returns the part of the runner's environment that the engine and steps get.
func Inherited(runnerEnv []string) map[string]string {
	env := map[string]string{"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1", "GIT_TERMINAL_PROMPT": "0"}
	for _, entry := range runnerEnv {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(inherited, name) {
			env[name] = value
		} else if slices.Contains(inheritedPaths, name) && value != "" {
			env[name] = value
			if absolute, err := filepath.Abs(value); err == nil {
				env[name] = absolute
			}
		}
	}
	return env
}

func environment(config Config) (map[string]string, error) {
	env := Inherited(config.RunnerEnv)
	env["HOME"] = config.Home
	for name, value := range config.Credentials {
		if err := protocol.CheckEnvName(name); err != nil {
			return nil, fmt.Errorf("credentials: %w", err)
		}
		env[name] = value
	}
	// A step cannot replace a connection's variable, because the fingerprint names the identities that are used.
	for name, value := range config.FromSteps {
		if _, isTaken := env[name]; isTaken {
			return nil, fmt.Errorf("a step sets %s, which a connection sets too. Remove it from one of them", name)
		}
		env[name] = value
	}
	maps.Copy(env, config.Variables)
	maps.Copy(env, config.Identity)
	for name, value := range env {
		if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("the value of %s holds a NUL, which an environment variable cannot", name)
		}
	}
	return env, nil
}

// Environ returns variables as the entries of a process's environment.
func Environ(env map[string]string) []string {
	entries := make([]string, 0, len(env))
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	return entries
}
