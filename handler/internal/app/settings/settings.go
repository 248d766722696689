// Package settings reads the service's settings from its environment, and reports every fault in them at once.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web"
	"github.com/plangate/plangate/handler/internal/stateless"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// The engine versions that are pinned unless a setting says otherwise.
const (
	DefaultOpenTofu  = "1.11.5"
	DefaultTerraform = "1.15.8"
)

// Common holds the settings that serve and dev share.
type Common struct {
	// Engines are the pinned engines. The first is the default.
	Engines []protocol.Engine
	// GitHosts lists the hosts from which the service may fetch over git's own protocol.
	GitHosts []string
	// NotifyHosts are the hosts that notifications may go to.
	NotifyHosts []string
	Console     web.Settings
	// Stateless is nil unless the stateless routes are on.
	Stateless *stateless.Settings
	Timing    operation.Timing
	// ReportRetention is how long the report of a submitted plan is kept.
	ReportRetention time.Duration
	// EvidenceRetention is how long evidence bundles, and the evidence of deleted deployments, are kept.
	EvidenceRetention time.Duration
	// RateLimit is how many requests per second one caller may send to one instance. Zero means no limit.
	RateLimit int
	LogLevel  slog.Level
}

// reader collects the faults of the settings that it reads.
type reader struct {
	getenv func(string) string
	faults []error
}

func (r *reader) text(name string) string { return strings.TrimSpace(r.getenv(name)) }

func (r *reader) fail(name, format string, args ...any) {
	r.faults = append(r.faults, fmt.Errorf("%s: %s", name, fmt.Sprintf(format, args...)))
}

// list reads a setting whose items are separated by commas, semicolons or white space.
func (r *reader) list(name string) []string {
	return strings.FieldsFunc(r.text(name), func(c rune) bool { return strings.ContainsRune(",; \t\r\n", c) })
}

func (r *reader) duration(name string, fallback, least time.Duration) time.Duration {
	text := r.text(name)
	if text == "" {
		return fallback
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < least {
		r.fail(name, "%q is not a duration of at least %s; write it as 90s, 30m or 720h", text, least)
		return fallback
	}
	return d
}

func (r *reader) count(name string, fallback int) int {
	n, err := strconv.Atoi(cmp.Or(r.text(name), strconv.Itoa(fallback)))
	if err != nil || n < 0 || n > 1_000_000 {
		r.fail(name, "give a whole number, or 0 for no limit")
	}
	return n
}

func (r *reader) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	lines := make([]string, len(r.faults))
	for i, fault := range r.faults {
		lines[i] = "\n  - " + fault.Error()
	}
	return errors.New("these settings must be fixed:" + strings.Join(lines, ""))
}

func (r *reader) common(heartbeat time.Duration, rateLimit int) Common {
	c := Common{
		Engines:     r.engines(),
		GitHosts:    r.list("PLANGATE_GIT_HOSTS"),
		NotifyHosts: r.list("PLANGATE_NOTIFY_HOSTS"),
		Console:     web.Settings{ClientID: r.text("PLANGATE_CONSOLE_CLIENT_ID"), Scopes: r.list("PLANGATE_CONSOLE_SCOPES")},
		Timing: operation.Timing{
			Heartbeat: r.duration("PLANGATE_HEARTBEAT", heartbeat, time.Second),
			Claim:     r.duration("PLANGATE_CLAIM_TIMEOUT", 30*time.Minute, time.Second),
			Silence:   r.duration("PLANGATE_SILENCE_TIMEOUT", 5*time.Minute, time.Second),
			Plan:      r.duration("PLANGATE_PLAN_TIMEOUT", 2*time.Hour, time.Second),
			Retention: r.duration("PLANGATE_PLAN_RETENTION", 90*24*time.Hour, 24*time.Hour),
		},
		EvidenceRetention: r.duration("PLANGATE_EVIDENCE_RETENTION", 7*366*24*time.Hour, time.Hour),
		RateLimit:         r.count("PLANGATE_RATE_LIMIT", rateLimit),
		ReportRetention:   r.duration("PLANGATE_REPORT_RETENTION", 7*24*time.Hour, time.Minute),
	}
	if c.Console.ClientID == "" && len(c.Console.Scopes) > 0 {
		r.fail("PLANGATE_CONSOLE_CLIENT_ID", "set this too, or remove PLANGATE_CONSOLE_SCOPES")
	}
	routes, enabled, faults := stateless.ParseSettings(r.getenv)
	r.faults = append(r.faults, faults...)
	if enabled {
		c.Stateless = &routes
	}
	if c.Timing.Silence < 3*c.Timing.Heartbeat {
		r.fail("PLANGATE_SILENCE_TIMEOUT", "make it at least three heartbeats, %s", 3*c.Timing.Heartbeat)
	}
	for _, host := range c.GitHosts {
		if strings.ContainsAny(host, "/@*") {
			r.fail("PLANGATE_GIT_HOSTS", "list host names alone, such as gitlab.example.com, with :PORT unless it is 443")
		}
	}
	if level := r.text("PLANGATE_LOG_LEVEL"); level != "" && c.LogLevel.UnmarshalText([]byte(level)) != nil {
		r.fail("PLANGATE_LOG_LEVEL", "choose debug, info, warn or error")
	}
	return c
}

func (r *reader) engines() []protocol.Engine {
	pin := func(name, setting, fallback string) protocol.Engine {
		version := strings.TrimPrefix(cmp.Or(r.text(setting), fallback), "v")
		if !tenant.IsVersion(version) {
			r.fail(setting, "%q is not an exact version such as %s", version, fallback)
		} else if err := rootmodule.CheckEngine(name, version); err != nil {
			r.fail(setting, "%s", err)
		}
		return protocol.Engine{Name: name, Version: version}
	}
	tofu := pin(protocol.OpenTofu, "PLANGATE_OPENTOFU_VERSION", DefaultOpenTofu)
	terraform := pin(protocol.Terraform, "PLANGATE_TERRAFORM_VERSION", DefaultTerraform)
	switch strings.ToLower(r.text("PLANGATE_ENGINE")) {
	case protocol.Terraform:
		return []protocol.Engine{terraform, tofu}
	case "", protocol.OpenTofu, "tofu":
	default:
		r.fail("PLANGATE_ENGINE", "choose opentofu or terraform")
	}
	return []protocol.Engine{tofu, terraform}
}
