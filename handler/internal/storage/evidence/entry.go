// Package evidence keeps an append-only, hash-chained record of every change and decision.
//
// Each partition has its own chain. An entry is stored in the same batch as the change that it describes, so neither
// exists without the other.
package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
)

// Actor is who made a change.
type Actor struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	TokenMaker TokenMaker `json:"token_maker,omitzero" doc:"For a service identity: who made the token that it acted with."`
}

// TokenMaker is whoever made a service identity's token. They have seen it, and so can act as that identity.
type TokenMaker struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// MayBe reports whether one person could be behind both actors.
func (a Actor) MayBe(other Actor) bool {
	is := func(id string) bool { return id != "" && (id == other.ID || id == other.TokenMaker.ID) }
	return is(a.ID) || is(a.TokenMaker.ID)
}

// System is the actor of what the service does by itself, such as expiring a plan.
func System() Actor { return Actor{ID: "plangate:system", Name: "Plangate"} }

// Event is a change or a decision, before it has a place in a chain.
type Event struct {
	Actor Actor
	// Action is "noun.verb", such as "module.approved". Programs filter by it, so it is never renamed.
	Action string
	// Subject names what was acted on.
	Subject string
	// Operation is the number of the operation concerned, or 0.
	Operation int
	// Detail is marshalled as JSON. It holds no secret.
	Detail any
}

// Entry is an event in its chain.
type Entry struct {
	Sequence  int64           `json:"sequence"`
	At        time.Time       `json:"at"`
	Actor     Actor           `json:"actor"`
	Action    string          `json:"action"`
	Subject   string          `json:"subject"`
	Operation int             `json:"operation,omitempty"`
	Detail    json.RawMessage `json:"detail,omitempty"`
	Previous  string          `json:"previous" doc:"The hash of the entry before this one; empty for the first."`
	Hash      string          `json:"hash"`
}

// Digest returns what the entry's Hash must be: the SHA-256 of its JSON with an empty hash.
func (e Entry) Digest() (string, error) {
	e.Hash = ""
	data, err := json.Marshal(e)
	if err != nil {
		return "", fmt.Errorf("encoding evidence entry %d: %w", e.Sequence, err)
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), nil
}

// head is the end of a chain.
type head struct {
	Sequence int64  `json:"sequence"`
	Hash     string `json:"hash"`
}

func (h head) next(event Event, at time.Time) (Entry, error) {
	// A verifier hashes the fields that it knows, so an entry gains none. The token's maker is in the detail.
	event.Actor.TokenMaker = TokenMaker{}
	entry := Entry{
		Sequence: h.Sequence + 1, At: at, Previous: h.Hash,
		Actor: event.Actor, Action: event.Action, Subject: event.Subject, Operation: event.Operation,
	}
	var err error
	if event.Detail != nil {
		entry.Detail, err = json.Marshal(event.Detail)
		if err != nil {
			return Entry{}, fmt.Errorf("encoding the detail of %s: %w", event.Action, err)
		}
	}
	// The hash is taken of the entry as a reader will see it: decoding replaces invalid UTF-8.
	data, err := json.Marshal(entry)
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("encoding %s: %w", event.Action, err)
	}
	entry.Hash, err = entry.Digest()
	return entry, err
}
