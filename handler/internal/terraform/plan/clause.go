package plan

import (
	"slices"
)

// A clause is one thing that an approver agrees to, such as the change to one resource or the result of one data
// source. The fingerprint is a digest of a plan's clauses, and [Compare] lists the clauses that differ. So two plans
// have different fingerprints exactly when Compare finds a difference.
type clause struct {
	topic
	// address is the subject's address, if it has one.
	address    string
	properties []property
	attributes []Attribute
}

// topic is what a clause is about. Two plans' clauses are compared if they have the same topic.
type topic struct {
	kind    clauseKind
	subject string
}

// clauseKind is hashed into the fingerprint, so its values must never change. The numbers make causes sort before their
// effects.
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

// property is a part of a clause other than an attribute, such as the action. Its name is hashed, and shown to people.
type property struct {
	name  string
	value any
}

func (c clause) appendTo(out []byte) []byte {
	out = appendString(appendString(out, string(c.kind)), c.subject)
	for _, t := range c.properties {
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

// eachClause calls visit for each clause of the plan. The next call reuses the slice of attributes, so visit must copy
// that slice to keep it.
func (p *Plan) eachClause(context Context, visit func(clause)) {
	if !p.IsRedacted() {
		p = &Plan{doc: p.doc}
		p.Redact(Redaction{})
	}
	for name, value := range context.Facts {
		visit(clause{topic: topic{factClause, name}, properties: []property{{"value", value}}})
	}
	inCheck := p.checkDataSources()
	covers := func(dataAddress string) bool {
		return !context.exempts(dataAddress) && !inCheck[withoutKeys(dataAddress)]
	}
	for _, source := range asList(member(p.doc, redactionMember, "data_sources")) {
		if address := asString(member(source, "address")); covers(address) {
			terms := []property{{"result", member(source, "digest")}}
			visit(clause{topic: topic{dataClause, address}, address: address, properties: terms})
		}
	}
	var attributes []Attribute
	visitResource := func(r resource, kind clauseKind) {
		c := r.clause(kind)
		if r.action != Delete && r.action != Forget {
			attributes = r.diff(differ{found: attributes[:0]})
			c.attributes = attributes
		}
		visit(c)
	}
	for r := range p.resources("resource_changes") {
		switch {
		case r.isChange():
			visitResource(r, changeClause)
		case r.action == readAction && covers(r.address()):
			// A data source that is read during the apply changes nothing itself. But its arguments decide values that
			// are unknown now, so the approval covers them.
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
	return clause{topic: topic{kind, r.name()}, address: r.address(), properties: []property{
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

// oldObject identifies the object that a change deletes or forgets. It returns the object's id if there is one, or else
// its resource identity, or else all its values.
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
		properties: []property{
			{"type", entry["type"]},
			{"provider", entry["provider_name"]},
			{"trigger", entry["lifecycle_action_trigger"]},
		},
		attributes: diffObjects(nil, entry["config_values"], entry["config_unknown"], nil),
	}
}

func clauseOfOutput(name string, change object) clause {
	parsed, _ := parseActions(change["actions"])
	value := func(key string) object { return object{"value": change[key]} }
	return clause{
		topic:      topic{outputClause, outputAddress(name)},
		address:    outputAddress(name),
		properties: []property{{"action", parsed.verb()}},
		attributes: diffObjects(value("before"), value("after"), value("after_unknown"), nil),
	}
}
