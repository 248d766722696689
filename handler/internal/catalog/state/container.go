// Package state records where deployments keep their Terraform state. Plangate never reads the state itself.
package state

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Noun names state containers in keys, evidence and messages.
const Noun = "state-container"

const (
	keyPrefix    = "plangate/"
	maxKeyLength = 512
)

// Location is a Blob container in the customer's subscription.
type Location struct {
	SubscriptionID string `json:"subscription_id"`
	ResourceGroup  string `json:"resource_group"`
	Account        string `json:"storage_account"`
	Container      string `json:"container"`
}

// Policy says who may keep state in a container.
type Policy struct {
	Description string          `json:"description,omitempty" maxLength:"1000"`
	UsableBy    access.Audience `json:"usable_by,omitempty" maxItems:"200" doc:"Who may keep state in the container: user:ID, group:ID or everyone. Admins always may."`
}

// Container is a registered location. The location cannot be changed, because the state would not move with it.
type Container struct {
	catalog.Meta
	Location
	Policy
}

// Audience implements [access.Guarded].
func (c Container) Audience() access.Audience { return c.UsableBy }

// Backend returns the azurerm backend for the state at the given key. The backend signs in with Entra ID.
func (l Location) Backend(key string) protocol.Backend {
	return protocol.Backend{Type: "azurerm", Settings: map[string]string{
		"storage_account_name": l.Account, "container_name": l.Container, "key": key, "use_azuread_auth": "true",
	}}
}

// Key returns the key of a deployment's own state.
func Key(tenant, deploymentID string) string {
	return keyPrefix + tenant + "/" + deploymentID + ".tfstate"
}

var keyPattern = regexp.MustCompile(`^[\p{L}\p{N}_][-\p{L}\p{N}_.:@+= /]*$`)

// CheckAdoptedKey adds a fault unless key is a valid name for an existing state that the tenant may adopt.
func CheckAdoptedKey(field, tenant, key string, faults *problem.Fields) {
	switch {
	case len(key) > maxKeyLength || !keyPattern.MatchString(key) ||
		path.Clean(key) != key || strings.TrimRight(key, ". ") != key:
		faults.Add(field, "give the blob's name as the old backend block has it, such as network/prod.tfstate")
	case strings.HasPrefix(key, keyPrefix) && !strings.HasPrefix(key, keyPrefix+tenant+"/"):
		faults.Add(field, "keys under %s belong to the tenant that is named in the key", keyPrefix)
	}
}

func (l Location) check(faults *problem.Fields) {
	for _, part := range []struct{ field, value, pattern, hint string }{
		{"subscription_id", l.SubscriptionID, `[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}`, "a GUID"},
		{"resource_group", l.ResourceGroup, `[-\p{L}\p{N}_.()]{0,89}[-\p{L}\p{N}_()]`, "the group's name alone"},
		{"storage_account", l.Account, `[a-z0-9]{3,24}`, "the account's name: 3 to 24 lower-case letters and digits"},
		{"container", l.Container, `[a-z0-9][a-z0-9-]{1,61}[a-z0-9]`, "the container's name, such as tfstate"},
	} {
		matches := regexp.MustCompile("^" + part.pattern + "$").MatchString(part.value)
		hasDoubleHyphen := part.field == "container" && strings.Contains(part.value, "--")
		if !matches || hasDoubleHyphen {
			faults.Add(part.field, "give %s", part.hint)
		}
	}
}

// Gap is a protection that a container lacks.
type Gap struct {
	Protection string `json:"protection"`
	Message    string `json:"message"`
	Fix        string `json:"fix" doc:"The az command that fixes it."`
}

// Unprotected returns the error for a container that lacks protections. The error includes the fix for each.
func Unprotected(name string, gaps []Gap) error {
	refusal := problem.New(problem.Invalid, "state_unprotected",
		"State holds secrets and cannot be rebuilt, and the container %q does not protect it:", name)
	for _, gap := range gaps {
		refusal.Detail += fmt.Sprintf("\n- %s\n  %s", gap.Message, gap.Fix)
		refusal.Fields = append(refusal.Fields,
			problem.Field{Name: "state.container", Message: gap.Message + " Run: " + gap.Fix})
	}
	return refusal
}
