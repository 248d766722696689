package variableset

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Values are the plain and the secret values that a request gives to a set, a deployment or a Resource.
type Values struct {
	// Noun is the request's field of the plain values: "variables" or "inputs".
	Noun          string
	Plain, Secret map[string]json.RawMessage
}

// Keep returns the secret values, with null for each stored one that the request neither replaces nor removes. Nobody
// can read a secret back, so one that was dropped by an oversight would be lost.
func (v Values) Keep(
	stored map[string]secret.Ref, remove []string, faults *problem.Fields,
) map[string]json.RawMessage {
	field, names := "remove_secret_"+v.Noun, slices.Sorted(maps.Keys(stored))
	secret.CheckRemovals(field, remove, names, func(name string) bool { return !IsNull(v.Secret[name]) }, faults)
	secrets := map[string]json.RawMessage{}
	maps.Copy(secrets, v.Secret)
	for _, name := range names {
		switch plain, isPlain := v.Plain[name]; {
		case slices.Contains(remove, name):
			delete(secrets, name)
		case !IsNull(secrets[name]):
		case !isPlain:
			secrets[name] = nil
		case IsNull(plain):
			faults.Add(v.Noun+"."+name, "this is a stored secret; leave it out to keep it, or name it in %s", field)
			delete(secrets, name)
		}
	}
	return secrets
}
