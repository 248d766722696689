package plan

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
)

// maxEmbedded is the longest secret that is looked for inside a longer text in base64.
const maxEmbedded = 4 << 10

// ForErrors returns a scrubber that also finds what code commonly makes of a secret: the fields of one that is JSON,
// and base64 of a longer text around it. A plan marks those itself, but an error quotes them bare. It is not for plans,
// where a field such as a project's name would disappear everywhere.
func (s *Scrubber) ForErrors() *Scrubber {
	s.mu.Lock()
	wider := &Scrubber{forms: maps.Clone(s.forms), digested: maps.Clone(s.digested)}
	s.mu.Unlock()
	for secret := range maps.Clone(wider.digested) {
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
	for _, secret := range slices.Collect(maps.Keys(wider.digested)) {
		if len(secret) >= MinSecretLength && len(secret) <= maxEmbedded {
			wider.add(secret, embeddedInBase64(secret)...)
		}
	}
	return wider
}

// embeddedInBase64 returns the digits that depend on a secret alone, wherever it stands in an encoded text.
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
