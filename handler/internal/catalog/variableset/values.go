package variableset

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
)

// Values holds the plain and secret values that a request gives to a variable set, a deployment or a Resource.
type Values struct {
	// Noun is the name of the request field that holds the plain values: "variables" or "inputs".
	Noun          string
	Plain, Secret map[string]json.RawMessage
}

// Keep returns the request's secret values, and adds null for each stored secret that the request neither replaces nor
// removes. Null means that the stored value stays. Nobody can read a secret back, so dropping one that was left out by
// accident would lose it for good.
func (v Values) Keep(
	stored map[string]secret.Ref, remove []string, faults *problem.Fields,
) map[string]json.RawMessage {
	field := "remove_secret_" + v.Noun
	names := slices.Sorted(maps.Keys(stored))
	secret.CheckRemovals(field, remove, names, func(name string) bool { return !IsNull(v.Secret[name]) }, faults)
	secrets := map[string]json.RawMessage{}
	maps.Copy(secrets, v.Secret)
	for _, name := range names {
		switch plain, isPlain := v.Plain[name]; {
		case slices.Contains(remove, name):
			delete(secrets, name)
		case !IsNull(secrets[name]):
			// The request replaces the secret.
		case !isPlain:
			secrets[name] = nil
		case IsNull(plain):
			faults.Add(v.Noun+"."+name, "this is a stored secret; leave it out to keep it, or name it in %s", field)
			delete(secrets, name)
		}
	}
	return secrets
}
