package protocol

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// These variables control which code runs, what it logs and where its traffic goes. Only the runner's owner may set
// them.
var (
	reservedEnvPrefixes = []string{
		"TF_", "TOFU_", "OPENTOFU_", "TERRAFORM_", "CHECKPOINT_", "PLUGIN_", "OTEL_", "PLANGATE_",
		"ACTIONS_", "LD_", "DYLD_", "GIT_", "XDG_", "SSL_CERT_", "BASH_",
	}
	reservedEnvNames = []string{
		"PATH", "HOME", "PWD", "SHELL", "ENV", "IFS", "SHELLOPTS", "PS4", "TMPDIR", "TMP", "TEMP",
		"GODEBUG", "GOTRACEBACK", "GCONV_PATH", "NODE_OPTIONS", "PYTHONPATH", "PYTHONHOME", "PERL5OPT", "RUBYOPT",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"SYSTEM_ACCESSTOKEN", "SYSTEM_OIDCREQUESTURI",
	}
)

// CheckEnvName returns an error unless credentials may set the environment variable called name.
func CheckEnvName(name string) error {
	if !envName.MatchString(name) {
		return fmt.Errorf("%.40q is not the name of an environment variable: use up to 128 letters, digits and "+
			"underscores, not starting with a digit", name)
	}
	upper := strings.ToUpper(name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(upper, prefix) }
	if slices.Contains(reservedEnvNames, upper) || slices.ContainsFunc(reservedEnvPrefixes, hasPrefix) {
		return fmt.Errorf("%s changes how the engine runs, so only the runner's owner can set it: keep only the "+
			"variables that providers read", name)
	}
	return nil
}
