package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Verify checks a document against a tenant's published keys. It returns what was signed, and a fault for everything
// that was altered, dropped, added or reordered since. The document is valid only if there are no faults.
func Verify(d Document, keys jose.JSONWebKeySet) (statement Statement, faults []string) {
	if d.Format != documentFormat {
		return statement, []string{fmt.Sprintf("its format is %d, and this release verifies %d", d.Format, documentFormat)}
	}
	signed, err := jose.ParseSignedCompact(d.Signature, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return statement, []string{"the signature was altered: it is not a JWS of Plangate's"}
	}
	id := signed.Signatures[0].Header.KeyID
	matching := keys.Key(id)
	if len(matching) == 0 {
		return statement, []string{fmt.Sprintf("it names the key %q, which is not among the published keys that you gave. "+
			"If the key has been rotated since you saved them, save them again", id)}
	}
	payload, err := signed.Verify(matching[0])
	if err != nil || json.Unmarshal(payload, &statement) != nil {
		return Statement{}, []string{"the signature, or the statement that it signs, was altered"}
	}
	return statement, slices.Concat(statement.checkEntries(d.Entries), statement.checkChain(d.Entries),
		statement.checkParts(d.Parts))
}

func (s Statement) checkEntries(entries []evidence.Entry) (faults []string) {
	unseen := make(map[int64]string, len(s.Entries))
	for _, listed := range s.Entries {
		unseen[listed.Sequence] = listed.Hash
	}
	var previous int64
	for _, entry := range entries {
		signed, listed := unseen[entry.Sequence]
		delete(unseen, entry.Sequence)
		sum, err := entry.Digest()
		switch {
		case !listed:
			faults = append(faults, fmt.Sprintf("entry %d (%s) was added", entry.Sequence, entry.Action))
			continue
		case err != nil || sum != signed || entry.Hash != signed:
			faults = append(faults, fmt.Sprintf("entry %d (%s) was altered", entry.Sequence, entry.Action))
		}
		if entry.Sequence < previous {
			faults = append(faults, fmt.Sprintf("entries were reordered: %d comes after %d", entry.Sequence, previous))
		}
		previous = entry.Sequence
	}
	for _, sequence := range slices.Sorted(maps.Keys(unseen)) {
		faults = append(faults, fmt.Sprintf("entry %d was dropped", sequence))
	}
	return faults
}

// checkChain finds entries that were dropped or rewritten in the store, before the document was signed.
func (s Statement) checkChain(entries []evidence.Entry) (faults []string) {
	hashes := make(map[int64]string, len(s.Entries))
	for _, listed := range s.Entries {
		hashes[listed.Sequence] = listed.Hash
	}
	for sequence := s.First; sequence > 0 && sequence <= s.Last; sequence++ {
		if _, listed := hashes[sequence]; !listed {
			faults = append(faults, fmt.Sprintf("entry %d had been dropped from the store", sequence))
		}
	}
	for _, entry := range entries {
		sum, _ := entry.Digest()
		if before, known := hashes[entry.Sequence-1]; known && sum == hashes[entry.Sequence] && entry.Previous != before {
			faults = append(faults,
				fmt.Sprintf("entry %d had been rewritten in the store: the next does not follow it", entry.Sequence-1))
		}
	}
	return faults
}

func (s Statement) checkParts(parts map[string]json.RawMessage) (faults []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Parts)) {
		if part, present := parts[name]; !present {
			faults = append(faults, fmt.Sprintf("the part %q was dropped", name))
		} else if digestOfPart(part) != s.Parts[name] {
			faults = append(faults, fmt.Sprintf("the part %q was altered", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if _, listed := s.Parts[name]; !listed {
			faults = append(faults, fmt.Sprintf("the part %q was added", name))
		}
	}
	return faults
}
