package tenant

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Engine is an engine version that an admin has reviewed. A runner that does not have the version downloads it, and
// verifies the download against these checksums.
type Engine struct {
	Name      string            `json:"name" enum:"opentofu,terraform"`
	Version   string            `json:"version" example:"1.11.5"`
	Checksums map[string]string `json:"checksums" doc:"The SHA-256 of the release's zip file for each platform, such as linux_amd64."`
	Mirror    string            `json:"mirror,omitempty" doc:"The HTTPS address of a folder with the zip files, to use instead of the engine's official download site."`
}

// Engines lists every engine version that a revision may pick. The first is the default.
func (s Settings) Engines() []protocol.Engine {
	engines := slices.Clone(s.Pinned)
	for _, e := range s.Rules.Engines {
		if engine := (protocol.Engine{Name: e.Name, Version: e.Version}); !slices.Contains(engines, engine) {
			engines = append(engines, engine)
		}
	}
	return engines
}

// Pick returns the first allowed engine that matches the choice. An empty name or version matches any. If none matches,
// the error lists the allowed engines.
func (s Settings) Pick(choice protocol.Engine) (protocol.Engine, error) {
	var offered []string
	for _, engine := range s.Engines() {
		if (choice.Name == "" || choice.Name == engine.Name) && (choice.Version == "" || choice.Version == engine.Version) {
			return engine, nil
		}
		offered = append(offered, engine.Name+" "+engine.Version)
	}
	return protocol.Engine{}, problem.InField("engine",
		"%s %s is not a reviewed engine version. Choose one of %s, or ask an admin to add it to the tenant's engines",
		choice.Name, choice.Version, strings.Join(offered, ", "))
}

// Reviewed returns the admin's entry for an engine version, if there is one.
func (s Settings) Reviewed(engine protocol.Engine) (Engine, bool) {
	for _, e := range s.Rules.Engines {
		if e.Name == engine.Name && e.Version == engine.Version {
			return e, true
		}
	}
	return Engine{}, false
}

var (
	versionPattern  = regexp.MustCompile(`^\d+\.\d+\.\d+(-[a-z0-9.]+)?$`)
	platformPattern = regexp.MustCompile(`^[a-z]+_[a-z0-9]+$`)
	checksumPattern = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
)

// IsVersion reports whether text is an exact engine version.
func IsVersion(text string) bool { return versionPattern.MatchString(text) }

func checkEngines(engines []Engine) problem.Fields {
	var faults problem.Fields
	seen := map[string]bool{}
	for i, e := range engines {
		field := fmt.Sprintf("engines[%d]", i)
		if e.Name != protocol.OpenTofu && e.Name != protocol.Terraform {
			faults.Add(field+".name", "choose opentofu or terraform")
		}
		if !IsVersion(e.Version) {
			faults.Add(field+".version", "give an exact version without a leading v, such as 1.11.5")
		}
		if seen[e.Name+e.Version] {
			faults.Add(field, "this version is listed twice; keep one entry")
		}
		seen[e.Name+e.Version] = true
		if len(e.Checksums) == 0 {
			faults.Add(field+".checksums", `copy a line from the release's SHA256SUMS, as {"linux_amd64": "…"}`)
		}
		for _, platform := range slices.Sorted(maps.Keys(e.Checksums)) {
			if !platformPattern.MatchString(platform) || !checksumPattern.MatchString(e.Checksums[platform]) {
				faults.Add(field+".checksums."+platform, "give a platform such as linux_amd64, and 64 hex digits")
			}
		}
		u, err := url.Parse(e.Mirror)
		if e.Mirror != "" && (err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil) {
			faults.Add(field+".mirror", "give an https:// address without a user name")
		}
	}
	return faults
}
