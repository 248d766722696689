package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// fingerprintVersion is hashed at the start of every fingerprint. Any change to what a fingerprint covers, or to how
// that is encoded, needs a new version.
const fingerprintVersion = "plangate fingerprint 1\n"

// Context holds what affects an apply but cannot be read from the plan.
type Context struct {
	// Facts holds the revision, the commit, the engine and so on, under names that a reviewer can read. A fact is shown
	// when it differs between two plans, so it must not be a secret.
	Facts map[string]string `json:"facts,omitempty"`
	// VolatileData holds address patterns, as for [MatchAddress]. The fingerprint ignores the results of the data
	// sources that match.
	VolatileData []string `json:"volatile_data,omitempty"`
}

// Fingerprint returns a digest, in hex, of what applying the plan would do in the given context. It does not depend on
// the order of resources, on timestamps, or on attributes that do not change. If the plan is not redacted yet, the
// fingerprint is that of a copy redacted without a key.
func (p *Plan) Fingerprint(context Context) string {
	var digests []clauseDigest
	var buffer []byte
	p.eachClause(context, func(c clause) {
		buffer = c.appendTo(buffer[:0])
		digests = append(digests, sha256.Sum256(buffer))
	})
	return digestOfAll(digests)
}

func digestOfAll(digests []clauseDigest) string {
	slices.SortFunc(digests, func(a, b clauseDigest) int { return bytes.Compare(a[:], b[:]) })
	h := sha256.New()
	h.Write([]byte(fingerprintVersion))
	for i := range digests {
		h.Write(digests[i][:])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// ChangesDigest returns a digest of what the plan does to resources. Unlike the fingerprint, it ignores the context and
// the data sources. Outputs count only if nothing else changes.
//
// If the root module is generated, the digest also ignores the name of each Resource's module call. That name comes
// from the Resource's key, which changes when a Resource is removed and added again.
func (p *Plan) ChangesDigest(generated bool) string {
	var objects, outputs []clauseDigest
	p.eachClause(Context{VolatileData: []string{"*"}}, func(c clause) {
		if rest, inModule := strings.CutPrefix(c.subject, "module."); inModule && generated {
			_, c.subject, _ = strings.Cut(rest, ".")
		}
		if digest := sha256.Sum256(c.appendTo(nil)); c.kind == outputClause {
			outputs = append(outputs, digest)
		} else {
			objects = append(objects, digest)
		}
	})
	if len(objects) == 0 {
		return digestOfAll(outputs)
	}
	return digestOfAll(objects)
}

type clauseDigest = [sha256.Size]byte
