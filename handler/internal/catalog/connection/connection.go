// Package connection keeps named, versioned, write-only credentials.
package connection

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Noun names connections in keys, evidence and messages.
const Noun = "connection"

// expiryWarning is how long before its expiry a connection starts to warn.
const expiryWarning = 30 * 24 * time.Hour

// Policy says who may use a connection, and where. Changing it makes no new version.
type Policy struct {
	Description    string          `json:"description,omitempty" maxLength:"1000"`
	UsableBy       access.Audience `json:"usable_by,omitempty" maxItems:"200" doc:"user:ID, group:ID or everyone. Admins always may."`
	Environments   []string        `json:"environments,omitempty" maxItems:"200" doc:"Where it may be used; anywhere if absent."`
	ResourceGroups []string        `json:"resource_groups,omitempty" maxItems:"200" doc:"For Azure: a plan that reaches outside these groups is blocked."`
	Disabled       bool            `json:"disabled,omitempty" doc:"No operation can start or be claimed with a disabled connection."`
}

// Material is one version of a credential, as it is handed in.
type Material struct {
	Settings  map[string]string       `json:"settings,omitempty" doc:"What is not secret, such as ids. It is shown, and changing it changes the fingerprint of plans."`
	Secrets   map[string]secret.Value `json:"secrets,omitempty" writeOnly:"true" doc:"Kept in the vault and never returned. A new version keeps those that it leaves out."`
	ExpiresAt time.Time               `json:"expires_at,omitzero" doc:"When the secret stops working. Plangate warns 30 days ahead. If absent, a version that keeps a secret keeps this too."`

	RemoveSecrets []string `json:"remove_secrets,omitempty" maxItems:"200" writeOnly:"true" doc:"The stored secrets that the new version is not to have."`
}

// Connection is a credential without its secrets.
type Connection struct {
	catalog.Meta
	Policy
	ID          string            `json:"id"`
	Kind        Kind              `json:"kind"`
	Version     int               `json:"version" doc:"The version that new operations pin."`
	Settings    map[string]string `json:"settings,omitempty"`
	SecretNames []string          `json:"secret_names,omitempty"`
	ExpiresAt   time.Time         `json:"expires_at,omitzero"`
	Warning     string            `json:"warning,omitempty"`

	SettingsVersion int `json:"settings_version,omitempty" doc:"The latest version that changed more than the values of secrets."`
}

// Audience implements [access.Guarded].
func (c Connection) Audience() access.Audience { return c.UsableBy }

// Pin is the version of a connection that an operation uses from start to end.
type Pin struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Version int    `json:"version"`
}

// Pin returns the connection's current version.
func (c Connection) Pin() Pin { return Pin{Name: c.Name, ID: c.ID, Version: c.Version} }

// Identity is a digest of whom the connection acts as. Rotating only its secrets leaves it the same.
func (c Connection) Identity() string {
	var variables []string
	if c.Kind == Env {
		// Which variables are set decides what providers do, whereas a cloud's secret only proves who they are.
		variables = c.SecretNames
	}
	// Maps of strings always marshal, and do so in key order.
	data, _ := json.Marshal([]any{c.ID, c.Kind, c.Settings, variables}) //nolint:errchkjson // See above.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (c Connection) enabled() error {
	if c.Disabled {
		return problem.New(problem.Conflict, "connection_disabled",
			"The connection %q is disabled. Link another, or ask an admin to enable it.", c.Name)
	}
	return nil
}

// at returns the connection with the warning that holds at a time.
func (c Connection) at(now time.Time) Connection {
	if left := c.ExpiresAt.Sub(now); !c.ExpiresAt.IsZero() && left < expiryWarning {
		verb := "expires"
		if left <= 0 {
			verb = "expired"
		}
		c.Warning = fmt.Sprintf("The connection %q %s on %s. Add a version with a new secret.",
			c.Name, verb, c.ExpiresAt.Format(time.DateOnly))
	}
	return c
}

var resourceGroupPattern = regexp.MustCompile(`^[-\p{L}\p{N}_.()]+$`)

func (p Policy) check(kind Kind, faults *problem.Fields) {
	p.UsableBy.Check("usable_by", faults)
	for i, name := range p.Environments {
		catalog.CheckName(fmt.Sprintf("environments[%d]", i), name, faults)
	}
	if len(p.ResourceGroups) > 0 && kind != Azure {
		faults.Add("resource_groups", "only an azure connection has resource groups; leave this out")
	}
	for i, name := range p.ResourceGroups {
		if !resourceGroupPattern.MatchString(name) {
			faults.Add(fmt.Sprintf("resource_groups[%d]", i), "give the group's name alone, such as rg-billing, not its id")
		}
	}
}
