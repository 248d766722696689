package stateless

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/stateless/octopus"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
	"github.com/plangate/plangate/handler/internal/stateless/sandbox"
)

const (
	envProfile            = "PLANGATE_STATELESS_PROFILE"
	envHosts              = "PLANGATE_OCTOPUS_HOSTS"
	envPort               = "SPACEBUILDER_FUNCTIONS_CUSTOMHANDLER_PORT"
	envEngine             = "SPACEBUILDER_TOFU_PATH"
	envMirror             = "SPACEBUILDER_TERRAFORM_PROVIDERS"
	envVersion            = "SPACEBUILDER_TERRAFORM_PROVIDER_VERSION"
	envPolicy             = "SPACEBUILDER_OPA_POLICY_PATH"
	envOPA                = "SPACEBUILDER_OPA_PATH"
	envMachineCLI         = "SPACEBUILDER_DISABLE_TERRAFORM_CLI_CONFIG"
	spaceBuilderPolicyDir = "functions/policy"
	maxTimeoutSecs        = 220 // The Functions host ends a request after 230 seconds.
)

// enablingSettings lists the settings that turn the stateless routes on.
var enablingSettings = []string{envProfile, envPort, envEngine, envMirror, envVersion, envPolicy, envOPA, envMachineCLI}

var (
	proxies = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}
	// inherited lists the only variables that the engine inherits from the service's environment.
	inherited = append([]string{"PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY", "no_proxy"}, proxies...)
)

// Settings configure the stateless routes.
type Settings struct {
	// Port is the port from SpaceBuilder's settings, which is used if the Functions host sets none. It is 0 if unset.
	Port int

	callers octopus.Checker
	sandbox sandbox.Config
	// egressEnv holds the variables that restrict the provider to the allowed Octopus hosts. It is empty if the
	// provider cannot be restricted.
	egressEnv []string
	// policyDir is empty for the built-in guardrails.
	policyDir          string
	detailedHosts      []string
	concurrency, queue int
	timeout            time.Duration
}

// ParseSettings reads the settings, and returns all the errors in them. The routes are enabled if a SPACEBUILDER_
// setting or a profile is given. Otherwise no other setting is read.
func ParseSettings(getenv func(string) string) (settings Settings, enabled bool, faults []error) {
	env := &environment{getenv: getenv}
	if !slices.ContainsFunc(enablingSettings, func(name string) bool { return env.text(name) != "" }) {
		return Settings{}, false, nil
	}
	settings = Settings{
		Port: env.number(envPort, 0, 1, 65535),
		callers: octopus.Checker{
			Hosts: readHosts(env), Router: readRouter(env), SkipValidation: env.flag("DISABLE_VALIDATION"),
		},
		sandbox: sandbox.Config{
			Program:        findEngine(env.text(envEngine)),
			Profile:        readProfile(env),
			Mirror:         locate(cmp.Or(env.text(envMirror), "provider")),
			Machine:        readMachine(env),
			MakeExecutable: !env.flag("DISABLE_BINARIES_EXECUTABLE"),
			Inherited:      env.entries(inherited...),
			MemoryLimit:    int64(env.number("PLANGATE_STATELESS_MEMORY_MIB", 1024, 128, 1<<20)) << 20,
		},
		policyDir:     readPolicyDir(env),
		detailedHosts: env.hosts("ENHANCED_LOGGING_INSTANCES"),
		concurrency:   env.number("PLANGATE_STATELESS_CONCURRENCY", 4, 1, 1000),
		queue:         env.number("PLANGATE_STATELESS_QUEUE", 16, 0, 1000),
		timeout: time.Second *
			time.Duration(env.number("PLANGATE_STATELESS_TIMEOUT_SECONDS", maxTimeoutSecs, 1, maxTimeoutSecs)),
	}
	// The restriction works by setting the proxy variables, so it cannot be combined with a real proxy. It also does
	// not suit other providers, which connect to hosts of their own.
	hasProxy := len(env.entries(proxies...)) > 0
	isOctopus := settings.sandbox.Profile.LocalName() == profile.Octopus().LocalName()
	if isOctopus && !hasProxy {
		settings.egressEnv = settings.callers.EgressEnv()
	}
	return settings, true, env.faults
}

func readHosts(env *environment) octopus.Hosts {
	hosts, err := octopus.ParseHosts(cmp.Or(env.text(envHosts), octopus.DefaultHosts))
	if err != nil {
		env.fault(envHosts, "%w", err)
	}
	return hosts
}

func readRouter(env *environment) octopus.Router {
	if !env.flag("REDIRECTION_SERVICE_ENABLED") {
		return octopus.Router{}
	}
	router := octopus.Router{
		Host:   env.text("REDIRECTION_HOST"),
		Key:    secret.New(env.text("REDIRECTION_SERVICE_API_KEY")),
		Bypass: env.hosts("REDIRECTION_BYPASS"),
		Force:  env.flag("REDIRECTION_FORCE"),
	}
	if router.Host == "" || strings.ContainsAny(router.Host, "/@?# ") {
		env.fault("REDIRECTION_HOST", "the router is enabled, so give its host, such as router.example.com")
	}
	if router.Key.IsZero() {
		env.fault("REDIRECTION_SERVICE_API_KEY", "the router is enabled, so give its key")
	}
	return router
}

func readProfile(env *environment) profile.Profile {
	p, err := loadProfile(env.text(envProfile))
	if err != nil {
		env.fault(envProfile, "%w", err)
		p = profile.Octopus()
	}
	p.Version = cmp.Or(strings.TrimPrefix(env.text(envVersion), "v"), p.Version)
	if err := p.Check(); err != nil {
		env.fault(envVersion, "%w", err)
	}
	return p
}

// loadProfile takes the name of the built-in profile, JSON, or the path of a JSON file.
func loadProfile(given string) (profile.Profile, error) {
	switch {
	case given == "" || strings.EqualFold(given, "octopus"):
		return profile.Octopus(), nil
	case strings.HasPrefix(given, "{"):
		return profile.Parse([]byte(given))
	}
	text, err := os.ReadFile(given)
	if err != nil {
		return profile.Profile{}, fmt.Errorf(`give "octopus", a JSON object or the path of a JSON file: %w`, err)
	}
	return profile.Parse(text)
}

// readPolicyDir returns "" for the built-in guardrails. SpaceBuilder's own instructions set the path functions/policy,
// so that path may be missing without causing an error.
func readPolicyDir(env *environment) string {
	given := env.text(envPolicy)
	if given == "" {
		return ""
	}
	dir := locate(given)
	switch {
	case exists(dir):
		return dir
	case path.Clean(given) != spaceBuilderPolicyDir:
		env.fault(envPolicy, "there is no %s; name a directory of Rego, or unset it for the built-in guardrails", dir)
	}
	return ""
}

func readMachine(env *environment) *sandbox.Machine {
	if !env.flag(envMachineCLI) {
		return nil
	}
	machine := &sandbox.Machine{InstallEnv: env.entries("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TF_PLUGIN_CACHE_DIR")}
	if given := env.text("TF_CLI_CONFIG_FILE"); given != "" {
		machine.CLIConfig = locate(given)
		return machine
	}
	// The engine would normally look in these places itself, but it runs with a different home directory.
	places := [][2]string{{"HOME", ".tofurc"}, {"HOME", ".terraformrc"}, {"XDG_CONFIG_HOME", "opentofu/tofurc"}}
	for _, place := range places {
		if file := filepath.Join(env.text(place[0]), place[1]); filepath.IsAbs(file) && exists(file) {
			machine.CLIConfig = file
			break
		}
	}
	return machine
}

// findEngine prefers the engine that SpaceBuilder's package bundles to one on PATH.
func findEngine(given string) string {
	if bundled := locate("binaries/tofu"); given == "" && exists(bundled) {
		return bundled
	}
	name := cmp.Or(given, "tofu")
	if found, err := exec.LookPath(name); err == nil {
		name = found
	}
	return locate(name)
}

// locate makes a path absolute. Outside Azure, SpaceBuilder keeps its files under functions/, so that is tried too.
func locate(name string) string {
	if nested := filepath.Join("functions", name); !filepath.IsAbs(name) && !exists(name) && exists(nested) {
		name = nested
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
