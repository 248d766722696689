package rootmodule

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

var (
	sourceShape  = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*(:[0-9]+)?/[a-z0-9][a-z0-9_-]*/[a-z0-9][a-z0-9-]*$`)
	versionShape = regexp.MustCompile(`^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)
	hashShape    = regexp.MustCompile(`^[a-z0-9]+:[A-Za-z0-9+/=]+$`)
)

// lock checks and names the providers, and returns their lock file.
func (r *renderer) lock() []byte {
	providers := slices.SortedFunc(slices.Values(r.spec.Providers), func(a, b Provider) int {
		return cmp.Compare(a.Source, b.Source)
	})
	r.localNames = localNames(providers)
	var file strings.Builder
	for i, provider := range providers {
		field := fmt.Sprintf("providers[%q]", provider.Source)
		switch {
		case !sourceShape.MatchString(provider.Source):
			r.faults.Add(field, "is not a full address in lower case, such as registry.opentofu.org/hashicorp/random")
		case i > 0 && providers[i-1].Source == provider.Source:
			r.faults.Add(field, "is locked twice")
		case !versionShape.MatchString(provider.Version):
			r.faults.Add(field, "%.40q is not an exact version", provider.Version)
		}
		lines := []string{"version = " + quote(provider.Version), "hashes = ["}
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(provider.Hashes))) {
			if !hashShape.MatchString(hash) {
				r.faults.Add(field, "%.80q is not a checksum", hash)
			}
			lines = append(lines, quote(hash)+",")
		}
		writeBlock(&file, "provider "+quote(provider.Source), append(lines, "]")...)
	}
	return hclwrite.Format([]byte(file.String()))
}

// localNames chooses each provider's local name. The name is the provider's type, as people and policies expect. If two
// providers have the same type, their names include the namespace.
func localNames(providers []Provider) map[string]string {
	// The built-in provider has the name terraform.
	types, taken := names{"terraform": 1}, names{}
	for _, provider := range providers {
		types.take(path.Base(provider.Source))
	}
	local := make(map[string]string, len(providers))
	for _, provider := range providers {
		name := path.Base(provider.Source)
		if types[name] > 1 {
			name = strings.ReplaceAll(path.Base(path.Dir(provider.Source)), "_", "-") + "-" + name
		}
		if !isIdentifier(name) {
			name = "provider-" + name
		}
		local[provider.Source] = taken.unique(name, "-")
	}
	return local
}
