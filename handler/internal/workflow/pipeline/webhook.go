// Package pipeline connects git hosts to repository deployments. It receives pushes and pull requests from webhooks,
// starts the operations that they need, and reports back with commit statuses and comments.
package pipeline

import (
	"encoding/base64"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
)

// Noun names webhooks in keys, evidence and messages.
const Noun = "webhook"

// Settings are the parts of a webhook that an admin can change.
type Settings struct {
	Repository string `json:"repository" maxLength:"1000" example:"https://github.com/example" doc:"The URL of the repository for which the webhook accepts deliveries, or of an organization or project that holds several repositories."`
}

// New is a request for a webhook.
type New struct {
	Name string          `json:"name"`
	Kind connection.Kind `json:"kind" enum:"github,azure-devops"`
	Settings
}

// Webhook is an address to which a git host reports pushes and pull requests.
type Webhook struct {
	catalog.Meta
	Kind connection.Kind `json:"kind" enum:"github,azure-devops"`
	Settings
	Address string `json:"address,omitempty" doc:"The URL to enter at the git host."`
	Secret  string `json:"secret,omitempty" doc:"The secret to enter at GitHub, or the password of an Azure DevOps service hook. It is shown only when it is created or rotated."`
}

// record is a webhook as it is stored.
type record struct {
	catalog.Meta
	Kind connection.Kind `json:"kind"`
	Settings
	Key secret.Ref `json:"secret_ref"`
}

func (s Settings) check(faults *problem.Fields) {
	// Unlike a clone URL, a prefix may stop at the organization.
	if !strings.HasPrefix(s.Repository, "https://") || strings.ContainsAny(s.Repository, "?#*") ||
		hasPassword(s.Repository) || !strings.Contains(s.prefix(), "/") {
		faults.Add("repository", "give the HTTPS URL of a repository, an organization or a project, without a password, "+
			"such as https://github.com/example")
	}
}

func hasPassword(address string) bool {
	user, _, found := strings.Cut(strings.TrimPrefix(address, "https://"), "@")
	return found && strings.Contains(user, ":")
}

func (s Settings) prefix() string { return strings.TrimSuffix(source.Canonical(s.Repository), "/") }

// covers compares whole path segments, so that github.com/example does not cover github.com/example-two.
func (s Settings) covers(repositoryURL string) bool {
	return strings.HasPrefix(source.Canonical(repositoryURL)+"/", s.prefix()+"/")
}

// handleOf returns the part of a webhook's address that identifies it. A handle is not secret and authorizes nothing.
func handleOf(tenant, name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(tenant)) + "." + name
}

func parseHandle(handle string) (tenant, name string, ok bool) {
	encoded, name, _ := strings.Cut(handle, ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
	var faults problem.Fields
	catalog.CheckName("name", name, &faults)
	return string(decoded), name, len(decoded) > 0 && len(faults) == 0 && handleOf(string(decoded), name) == handle
}
