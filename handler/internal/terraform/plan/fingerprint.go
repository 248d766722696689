package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// fingerprintVersion starts every fingerprint's input. A change to what is covered, or how, needs a new one.
const fingerprintVersion = "plangate fingerprint 1\n"

// Context is what decides an apply's effect but cannot be read from the plan.
type Context struct {
	// Facts holds the revision, the commit, the engine and so on, by names that a reviewer can read. They are shown
	// when they differ, so none is a secret.
	Facts map[string]string `json:"facts,omitempty"`
	// VolatileData holds patterns, as for [MatchAddress], of the data sources whose results are not covered.
	VolatileData []string `json:"volatile_data,omitempty"`
}

// Fingerprint returns, in hex, a digest of what applying the plan would do in the given context. It does not depend on
// order, on time stamps, or on attributes that stay the same. A plan that has not been redacted counts as if it had
// been without a key.
func (p *Plan) Fingerprint(c Context) string {
	var digests []clauseDigest
	var buffer []byte
	p.eachClause(c, func(cl clause) {
		buffer = cl.appendTo(buffer[:0])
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

// ChangesDigest returns a digest of what the plan does to objects, whatever revision, identity or data has led to that.
// Outputs count only if nothing else changes. In a generated root module it leaves out the keys of the Resources, which
// are new when one is removed and added again.
func (p *Plan) ChangesDigest(generated bool) string {
	var objects, outputs []clauseDigest
	p.eachClause(Context{VolatileData: []string{"*"}}, func(cl clause) {
		if rest, inModule := strings.CutPrefix(cl.subject, "module."); inModule && generated {
			_, cl.subject, _ = strings.Cut(rest, ".")
		}
		if digest := sha256.Sum256(cl.appendTo(nil)); cl.kind == outputClause {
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

// A clause is one thing that an approval agrees to. The fingerprint is a digest of a plan's clauses and [Compare]
// lists those that differ, so the two cannot disagree.
type clause struct {
	topic
	// address is the subject's address, if it has one.
	address    string
	terms      []term
	attributes []Attribute
}

// topic is what a clause is about. Two plans' clauses are compared if they have the same topic.
type topic struct {
	kind    clauseKind
	subject string
}

// clauseKind enters the fingerprint, so its values are fixed. They sort with causes before their effects.
type clauseKind string

const (
	factClause       clauseKind = "1 fact"
	dataClause       clauseKind = "2 data source"
	readClause       clauseKind = "3 read"
	changeClause     clauseKind = "4 change"
	deferredClause   clauseKind = "5 deferred change"
	invocationClause clauseKind = "6 invocation"
	outputClause     clauseKind = "7 output"
)

// term is a part of a clause that is not an attribute. Its name is shown to people.
type term struct {
	name  string
	value any
}

func (c clause) appendTo(out []byte) []byte {
	out = appendString(appendString(out, string(c.kind)), c.subject)
	for _, t := range c.terms {
		out = append(appendJSON(appendString(out, t.name), t.value), '\n')
	}
	for _, a := range c.attributes {
		out = appendAttribute(out, a)
	}
	return out
}

func appendAttribute(out []byte, a Attribute) []byte {
	out = appendString(append(out, a.Action...), a.Path)
	out = appendJSON(append(appendJSON(out, a.Before), '>'), a.After)
	if a.Unknown {
		out = append(out, '?')
	}
	return append(out, '\n')
}

// eachClause uses the memory of one clause's attributes again for the next.
func (p *Plan) eachClause(c Context, visit func(clause)) {
	if !p.IsRedacted() {
		p = &Plan{doc: p.doc}
		p.Redact(Redaction{})
	}
	for name, value := range c.Facts {
		visit(clause{topic: topic{factClause, name}, terms: []term{{"value", value}}})
	}
	inCheck := p.checkData()
	covers := func(dataAddress string) bool { return !c.exempts(dataAddress) && !inCheck[withoutKeys(dataAddress)] }
	for _, source := range asList(member(p.doc, recordMember, "data_sources")) {
		if address := asString(member(source, "address")); covers(address) {
			terms := []term{{"result", member(source, "digest")}}
			visit(clause{topic: topic{dataClause, address}, address: address, terms: terms})
		}
	}
	var attributes []Attribute
	visitResource := func(r resource, kind clauseKind) {
		cl := r.clause(kind)
		if r.action != Delete && r.action != Forget {
			attributes = r.diff(differ{found: attributes[:0]})
			cl.attributes = attributes
		}
		visit(cl)
	}
	for r := range p.resources("resource_changes") {
		switch {
		case r.isChange():
			visitResource(r, changeClause)
		case r.action == read && covers(r.address()):
			// A read at apply is no change, but what it will ask for decides values that are unknown now.
			visitResource(r, readClause)
		}
	}
	for _, deferred := range asList(p.doc["deferred_changes"]) {
		visitResource(newResource(member(deferred, "resource_change")), deferredClause)
	}
	for _, invocation := range asList(p.doc["action_invocations"]) {
		visit(clauseOfInvocation(asObject(invocation)))
	}
	for _, name := range p.changedOutputs() {
		visit(clauseOfOutput(name, asObject(member(p.doc, "output_changes", name))))
	}
}

func (c Context) exempts(address string) bool {
	return slices.ContainsFunc(c.VolatileData, func(pattern string) bool { return MatchAddress(pattern, address) })
}

func (r resource) clause(kind clauseKind) clause {
	return clause{topic: topic{kind, r.name()}, address: r.address(), terms: []term{
		{"action", r.verb()},
		{"type", r.entry["type"]},
		{"provider", r.entry["provider_name"]},
		{"import", r.change["importing"]},
		{"previous address", r.entry["previous_address"]},
		{"old object", r.oldObject()},
	}}
}

func (e effect) verb() string {
	if e.order != "" {
		return string(e.action) + " (" + string(e.order) + ")"
	}
	return string(e.action)
}

// oldObject identifies what a change deletes or lets go of: by its id, else by its identity, else by all its values.
func (r resource) oldObject() any {
	if r.action != Delete && r.action != Forget && r.action != Replace {
		return nil
	}
	for _, id := range []any{member(r.change, "before", "id"), r.change["before_identity"]} {
		if !isBlank(id) {
			return id
		}
	}
	return r.change["before"]
}

func clauseOfInvocation(entry object) clause {
	address := asString(entry["address"])
	return clause{
		topic:   topic{invocationClause, address},
		address: address,
		terms: []term{
			{"type", entry["type"]},
			{"provider", entry["provider_name"]},
			{"trigger", entry["lifecycle_action_trigger"]},
		},
		attributes: diffObjects(nil, entry["config_values"], entry["config_unknown"], nil),
	}
}

func clauseOfOutput(name string, change object) clause {
	e, _ := parseActions(change["actions"])
	value := func(key string) object { return object{"value": change[key]} }
	return clause{
		topic:      topic{outputClause, outputAddress(name)},
		address:    outputAddress(name),
		terms:      []term{{"action", e.verb()}},
		attributes: diffObjects(value("before"), value("after"), value("after_unknown"), nil),
	}
}
