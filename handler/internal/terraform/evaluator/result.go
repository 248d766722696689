package evaluator

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// result is one violation in the value of a check. It becomes a finding.
type result struct {
	message string
	address string
	level   rules.Level
	// undecided is true if the rule says that it cannot decide, because a value is unknown.
	undecided bool
}

// results reads the value of a check. Like conftest, it accepts a set of strings, or a set of objects with msg. It also
// accepts every other value by which an author may have meant to refuse the plan, such as true or a single string.
func (c check) results(value ast.Value) []result {
	if c.isConstant {
		return c.constantResults(value)
	}
	switch value := value.(type) {
	case ast.Null:
		return nil
	case ast.Boolean:
		if !value {
			return nil
		}
	case ast.Number:
		// A number such as violation_count has the name of a check, but is not a result.
		if c.suffix != "" {
			return nil
		}
	case ast.String:
		if value == "" {
			return nil
		}
	case ast.Object:
		if stringMember(value, "msg") == "" {
			return c.keyedResults(value)
		}
	case collection:
		var results []result
		value.Foreach(func(member *ast.Term) { results = append(results, c.result(member.Value)) })
		return results
	}
	return []result{c.result(value)}
}

// collection is a set or an array.
type collection interface{ Foreach(func(*ast.Term)) }

// constantResults reads the value of a constant that is named like a check. It reports only what conftest would report:
// the strings and objects in a set or an array.
func (c check) constantResults(value ast.Value) []result {
	var results []result
	if members, ok := value.(collection); ok {
		members.Foreach(func(member *ast.Term) {
			switch member.Value.(type) {
			case ast.String, ast.Object:
				results = append(results, c.result(member.Value))
			}
		})
	}
	return results
}

// keyedResults reads a check whose value is an object. In `deny[msg] if { ... }` the keys are the messages. In
// `deny[key] := msg` and `deny.key contains msg`, the values are.
func (c check) keyedResults(object ast.Object) []result {
	var results []result
	object.Foreach(func(key, value *ast.Term) {
		if _, isNumber := value.Value.(ast.Number); isNumber || value.Value.Compare(ast.Boolean(true)) == 0 {
			results = append(results, c.result(key.Value))
		} else {
			results = append(results, c.results(value.Value)...)
		}
	})
	return results
}

func (c check) result(value ast.Value) result {
	var r result
	switch value := value.(type) {
	case ast.String:
		r.message = string(value)
	case ast.Object:
		r.message = stringMember(value, "msg")
		r.address = stringMember(value, "address")
		r.level = rules.Level(stringMember(value, "level"))
		r.undecided = ast.BooleanTerm(true).Equal(value.Get(ast.InternedTerm("undecided")))
	}
	if r.message == "" {
		r.message = c.name + " is " + value.String()
	}
	return r
}

// levelOf returns the level of a result. A result can ask for a lower level than its guardrail's, but never for a
// higher one.
func (c check) levelOf(r result, guardrail rules.Level) rules.Level {
	switch {
	case c.advisory:
		return rules.Advise
	case r.level.Valid():
		return r.level.AtMost(guardrail)
	case r.undecided:
		return rules.Review.AtMost(guardrail)
	default:
		return guardrail
	}
}

func stringMember(object ast.Object, name string) string {
	term := object.Get(ast.InternedTerm(name))
	if term == nil {
		return ""
	}
	text, _ := term.Value.(ast.String)
	return string(text)
}
