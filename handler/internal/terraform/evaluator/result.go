package evaluator

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// result is one complaint in the value of a check.
type result struct {
	message string
	address string
	level   rules.Level
	// undecided is set by a rule that has found the deciding value to be unknown.
	undecided bool
}

// results reads the value of a check. It takes what conftest takes, a set of strings or of objects with msg, and also
// every other value by which an author can have meant "no".
func (c check) results(value ast.Value) []result {
	if c.setting {
		return c.settingResults(value)
	}
	switch value := value.(type) {
	case ast.Null:
		return nil
	case ast.Boolean:
		if !value {
			return nil
		}
	case ast.Number:
		// A tally such as violation_count only looks like a check.
		if c.suffix != "" {
			return nil
		}
	case ast.String:
		if value == "" {
			return nil
		}
	case ast.Object:
		if field(value, "msg") == "" {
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

// settingResults takes only what conftest would.
func (c check) settingResults(value ast.Value) []result {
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

// keyedResults reads deny[msg] if { ... }, whose keys are the messages, and deny[key] := msg or deny.key contains msg.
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
		r = result{message: field(value, "msg"), address: field(value, "address"), level: rules.Level(field(value, "level"))}
		r.undecided = ast.BooleanTerm(true).Equal(value.Get(ast.InternedTerm("undecided")))
	}
	if r.message == "" {
		r.message = c.name + " is " + value.String()
	}
	return r
}

// weigh returns the level of a result. A result can lower its level and never raise it.
func (c check) weigh(r result, guardrail rules.Level) rules.Level {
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

func field(object ast.Object, name string) string {
	term := object.Get(ast.InternedTerm(name))
	if term == nil {
		return ""
	}
	text, _ := term.Value.(ast.String)
	return string(text)
}
