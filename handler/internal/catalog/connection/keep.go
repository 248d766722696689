package connection

import (
	"context"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

// nextMaterial checks a request for a connection's next version, and completes it from the current one.
func (s *Service) nextMaterial(ctx context.Context, tenant string, c Connection, m Material) (Material, error) {
	if m.Settings == nil {
		m.Settings = c.Settings
	}
	var faults problem.Fields
	m.checkRemovals(c.SecretNames, &faults)
	kept := slices.DeleteFunc(slices.Clone(c.SecretNames), func(name string) bool {
		return m.has(name) || slices.Contains(m.RemoveSecrets, name) || m.displaces(c.Kind, name)
	})
	given := m.tidy(c.Kind)
	if len(kept) > 0 {
		if m.ExpiresAt.IsZero() {
			m.ExpiresAt, given.ExpiresAt = c.ExpiresAt, c.ExpiresAt
		}
		given.checkKept(c, kept, &faults)
		current, err := s.open(ctx, tenant, c, c.Version)
		if err != nil {
			return Material{}, err
		}
		m.Secrets = map[string]secret.Value{}
		maps.Copy(m.Secrets, given.Secrets)
		for _, name := range kept {
			m.Secrets[name] = current.Secrets[name]
		}
	}
	m = m.tidy(c.Kind)
	if len(given.Secrets) == 0 && len(kept) > 0 && len(kept) == len(c.SecretNames) &&
		maps.Equal(m.Settings, c.Settings) && m.ExpiresAt.Equal(c.ExpiresAt) {
		faults.Add("secrets", "this would change nothing, since a secret that is left out stays; "+
			"give a new value, or name what is to go in remove_secrets")
	}
	m.check(c.Kind, &faults)
	return m, faults.Err()
}

func (m Material) checkRemovals(stored []string, faults *problem.Fields) {
	secret.CheckRemovals("remove_secrets", m.RemoveSecrets, stored, func(name string) bool {
		_, isGiven := m.Secrets[name]
		return isGiven
	}, faults)
}

// displaces reports whether the material gives a secret for another way to sign in than the stored secret of a name.
// A connection has one way, so the new secret replaces that one.
func (m Material) displaces(kind Kind, stored string) bool {
	ways := shapes[kind].ways
	together := func(a, b string) bool {
		return slices.ContainsFunc(ways, func(way []string) bool {
			return slices.Contains(way, a) && slices.Contains(way, b)
		})
	}
	for given := range m.Secrets {
		// A certificate's password is no way to sign in by itself.
		if given != "client_certificate_password" && together(given, given) && !together(given, stored) {
			return true
		}
	}
	return false
}

// checkKept refuses to keep a secret that was not given for what the material now names.
func (m Material) checkKept(c Connection, kept []string, faults *problem.Fields) {
	for _, name := range kept {
		switch {
		case c.Kind == Env:
		case m.Settings["url"] != c.Settings["url"]:
			faults.Add("secrets."+name, "a stored secret is not sent to another address; give it again with the new url")
		case c.Kind == AWS && m.has("access_key_id"):
			faults.Add("secrets."+name,
				"the stored one belongs to the old access key; give a new one, or name it in remove_secrets")
		}
	}
}
