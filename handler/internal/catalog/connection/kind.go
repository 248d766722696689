package connection

import (
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Kind is what a connection is a credential for.
type Kind string

// The kinds of connection.
const (
	Env         Kind = "env"
	Azure       Kind = "azure"
	AWS         Kind = "aws"
	Google      Kind = "google"
	GitHub      Kind = "github"
	AzureDevOps Kind = "azure-devops"
	Git         Kind = "git"
)

// ForEngine reports whether the kind can be linked to a deployment. The others are for the service's own calls to a
// git host, and never reach a runner.
func (k Kind) ForEngine() bool { return k == Env || k == Azure || k == AWS || k == Google }

// format is what a setting or a secret must look like.
type format struct {
	valid func(string) bool
	hint  string
}

// schema lists the settings and secrets that one kind of connection takes.
type schema struct {
	formats map[string]format
	secrets []string
	// The required names must always be given, and the optional ones may be left out. In addition, the names of exactly
	// one of the sign-in methods must be given. Each method lists its names in sorted order.
	required, optional []string
	signInMethods      [][]string
}

var (
	guid = format{
		regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`).MatchString,
		"give a GUID, such as 00000000-0000-0000-0000-000000000000",
	}
	number = format{regexp.MustCompile(`^\d{1,18}$`).MatchString, "give the number alone"}
	// A token is sent in an HTTP header. A character that is invalid there would fail every call with an error that
	// looks like an outage.
	token   = format{regexp.MustCompile(`^[!-~]+$`).MatchString, "give the token alone, on one line and without spaces"}
	address = format{isHTTPS, "give an https:// address without a user name or a query"}
)

var schemas = map[Kind]schema{
	Azure: {
		required: []string{"tenant_id", "client_id", "subscription_id"},
		optional: []string{"service_connection_id"},
		secrets:  []string{"client_secret", "client_certificate", "client_certificate_password"},
		signInMethods: [][]string{
			{"client_secret"},
			{"client_certificate"},
			{"client_certificate", "client_certificate_password"},
			{},
		},
		formats: map[string]format{
			"tenant_id": guid, "client_id": guid, "subscription_id": guid, "service_connection_id": guid,
		},
	},
	AWS: {
		required: []string{"account_id", "access_key_id", "secret_access_key"},
		optional: []string{"session_token"},
		secrets:  []string{"access_key_id", "secret_access_key", "session_token"},
		formats: map[string]format{
			"account_id": {regexp.MustCompile(`^\d{12}$`).MatchString, "give the account's 12 digits"},
		},
	},
	Google: {
		required: []string{"project", "credentials"},
		optional: []string{"client_email"},
		secrets:  []string{"credentials"},
		formats: map[string]format{
			"credentials": {
				func(s string) bool { return serviceAccount(s) != "" },
				"give the text of a service account's JSON key file",
			},
		},
	},
	GitHub: {
		optional:      []string{"url"},
		secrets:       []string{"token", "private_key"},
		signInMethods: [][]string{{"token"}, {"app_id", "installation_id", "private_key"}},
		formats: map[string]format{
			"url": address, "token": token, "app_id": number, "installation_id": number,
			"private_key": {isPEM, "give the text of the App's .pem file"},
		},
	},
	AzureDevOps: {
		required:      []string{"url"},
		secrets:       []string{"token", "client_secret"},
		signInMethods: [][]string{{"token"}, {"client_id", "client_secret", "tenant_id"}},
		formats:       map[string]format{"url": address, "token": token, "tenant_id": guid, "client_id": guid},
	},
	Git: {
		required: []string{"url", "username", "password"},
		secrets:  []string{"password"},
		formats:  map[string]format{"url": address},
	},
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// normalize returns the material in the form in which it is stored. Pasted or piped values often have a byte order
// mark, Windows line endings or surrounding white space, and normalize removes those. The values of environment
// variables are left exactly as they are.
func (m Material) normalize(kind Kind) Material {
	if kind == Env {
		return m
	}
	trim := func(s string) string {
		return lineEnds.Replace(strings.TrimSpace(strings.TrimPrefix(s, "\ufeff")))
	}
	normalized := Material{Settings: map[string]string{}, Secrets: map[string]secret.Value{}, ExpiresAt: m.ExpiresAt}
	for name, value := range m.Settings {
		normalized.Settings[name] = trim(value)
	}
	for name, value := range m.Secrets {
		text := trim(value.Reveal())
		if name == "client_certificate" {
			text = strings.Join(strings.Fields(text), "")
		}
		normalized.Secrets[name] = secret.New(text)
	}
	if email := serviceAccount(normalized.Secrets["credentials"].Reveal()); kind == Google && email != "" {
		// A key for another service account is a different identity, so it must change the fingerprint of plans.
		normalized.Settings["client_email"] = email
	}
	return normalized
}

func (m Material) check(kind Kind, faults *problem.Fields) {
	if kind == Env {
		m.checkVariables(faults)
		return
	}
	schema, known := schemas[kind]
	if !known {
		faults.Add("kind", "choose env, azure, aws, google, github, azure-devops or git")
		return
	}
	var method []string
	m.each(func(field, name, value string, isSecret bool) {
		forEveryMethod := slices.Contains(schema.required, name) || slices.Contains(schema.optional, name)
		switch format, hasFormat := schema.formats[name]; {
		case !slices.Contains(schema.names(), name):
			faults.Add(field, "a connection of kind %s takes only %s", kind, strings.Join(schema.names(), ", "))
			return
		case isSecret != slices.Contains(schema.secrets, name):
			faults.Add(field, "move this to %s", schema.field(name))
		case value == "":
			faults.Add(field, "this is empty; give a value or leave it out")
		case hasFormat && !format.valid(value):
			faults.Add(field, "%s", format.hint)
		case name == "client_certificate":
			if _, _, err := OpenCertificate(value, m.Secrets["client_certificate_password"].Reveal()); err != nil {
				faults.Add(field, "%s", err)
			}
		}
		if !forEveryMethod {
			method = append(method, name)
		}
	})
	for _, name := range schema.required {
		if !m.has(name) {
			faults.Add(schema.field(name), "a connection of kind %s needs this", kind)
		}
	}
	slices.Sort(method)
	isGiven := func(known []string) bool { return slices.Equal(known, method) }
	if schema.signInMethods != nil && !slices.ContainsFunc(schema.signInMethods, isGiven) {
		faults.Add("secrets", "give exactly one of these: %s", schema.describeSignInMethods())
	}
}

func (m Material) checkVariables(faults *problem.Fields) {
	if len(m.Settings)+len(m.Secrets) == 0 {
		faults.Add("secrets", "give at least one environment variable, here or in settings")
	}
	m.each(func(field, name, value string, isSecret bool) {
		if err := protocol.CheckEnvName(name); err != nil {
			faults.Add(field, "%s", err)
		}
		if _, twice := m.Settings[name]; twice && isSecret {
			faults.Add(field, "this is in settings too; keep one of them")
		}
		if strings.ContainsRune(value, 0) {
			faults.Add(field, "an environment variable cannot hold a NUL character; encode the value in base64")
		}
	})
}

func (m Material) each(visit func(field, name, value string, isSecret bool)) {
	for _, name := range slices.Sorted(maps.Keys(m.Settings)) {
		visit("settings."+name, name, m.Settings[name], false)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Secrets)) {
		visit("secrets."+name, name, m.Secrets[name].Reveal(), true)
	}
}

func (m Material) has(name string) bool {
	_, isSetting := m.Settings[name]
	_, isSecret := m.Secrets[name]
	return isSetting || isSecret
}

func (s schema) names() []string {
	names := slices.Concat(s.required, s.optional, slices.Concat(s.signInMethods...))
	slices.Sort(names)
	return slices.Compact(names)
}

func (s schema) field(name string) string {
	if slices.Contains(s.secrets, name) {
		return "secrets." + name
	}
	return "settings." + name
}

func (s schema) describeSignInMethods() string {
	signInMethods := make([]string, len(s.signInMethods))
	for i, method := range s.signInMethods {
		signInMethods[i] = strings.Join(method, " with ")
		if len(method) == 0 {
			signInMethods[i] = "no secret, to sign in by OIDC"
		}
	}
	return strings.Join(signInMethods, "; ")
}

func isHTTPS(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

func isPEM(text string) bool {
	block, _ := pem.Decode([]byte(text))
	return block != nil
}

// serviceAccount returns the service account that a Google key file belongs to, or "" if the text is not such a file.
// Google's other kinds of credential file are not accepted, because they can name a program to run.
func serviceAccount(keyFile string) string {
	var key struct {
		Type  string `json:"type"`
		Email string `json:"client_email"`
	}
	if json.Unmarshal([]byte(keyFile), &key) != nil || key.Type != "service_account" {
		return ""
	}
	return key.Email
}
