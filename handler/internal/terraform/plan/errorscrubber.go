package plan

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
)

// maxEmbedded is the length of the longest secret that is searched for inside a longer base64 text.
const maxEmbedded = 4 << 10

// ForErrors returns a scrubber for error messages. It also finds the values that code commonly derives from a secret:
// the fields of a secret that is JSON, and the base64 of a longer text that contains the secret. A plan marks such
// values as sensitive, but an error message quotes them with no mark.
//
// Do not use this scrubber on a plan. A harmless field, such as a project's name, would be removed everywhere.
func (s *Scrubber) ForErrors() *Scrubber {
	s.mu.Lock()
	wider := &Scrubber{forms: maps.Clone(s.forms), secrets: maps.Clone(s.secrets)}
	s.mu.Unlock()
	for secret := range maps.Clone(wider.secrets) {
		var decoded any
		if json.Unmarshal([]byte(secret), &decoded) == nil {
			anyLeaf(decoded, func(leaf any) bool {
				if field := asString(leaf); len(field) >= MinSecretLength {
					wider.Add(field)
				}
				return false
			})
		}
	}
	for _, secret := range slices.Collect(maps.Keys(wider.secrets)) {
		if len(secret) >= MinSecretLength && len(secret) <= maxEmbedded {
			wider.add(secret, embeddedInBase64(secret)...)
		}
	}
	return wider
}

// embeddedInBase64 returns the base64 digits that a secret turns into when it is part of a longer text. Base64 encodes
// three bytes at a time, so there are three possible alignments. The digits at either end are left out if they also
// depend on the neighbouring text.
func embeddedInBase64(secret string) (forms []string) {
	const bitsPerDigit = 6
	for before := range 3 {
		data := append(make([]byte, before), secret...)
		first, end := (8*before+bitsPerDigit-1)/bitsPerDigit, 8*len(data)/bitsPerDigit
		forms = append(forms, base64.RawStdEncoding.EncodeToString(data)[first:end],
			base64.RawURLEncoding.EncodeToString(data)[first:end])
	}
	return forms
}
